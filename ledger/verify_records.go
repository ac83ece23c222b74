package ledger

import (
	"context"
	"database/sql"
	"slices"

	"github.com/debitonce/debitonce/internal/database"
)

// recordPage is small, since a record may have thousands of legs.
const recordPage = 200

const selectReservesWhere = `SELECT hold, account, amount, expires_at FROM debitonce_reserves WHERE hold = `

var (
	selectHoldIDs     = &database.Statement{Postgres: `SELECT id FROM debitonce_holds WHERE id > $1 ORDER BY id LIMIT $2`}
	selectRefundedIDs = &database.Statement{Postgres: `SELECT DISTINCT refund_of FROM debitonce_journal WHERE refund_of > $1 ORDER BY refund_of LIMIT $2`}
	selectReserves    = &database.Statement{Postgres: selectReservesWhere + anyOfFirst, SQLite: selectReservesWhere + `$1`}
	selectStrays      = &database.Statement{Postgres: `SELECT hold, account FROM debitonce_reserves r
		WHERE NOT EXISTS (SELECT 1 FROM debitonce_holds h WHERE h.id = r.hold)`}
)

// eachPage loads the records whose ids the statement lists, a page at a time.
func (a *audit) eachPage(ctx context.Context, list *database.Statement, check func(b *book, ids []string) error) error {
	for after := ""; ; {
		ids, err := readIDs(ctx, a.read, list, after, recordPage)
		if err != nil || len(ids) == 0 {
			return err
		}
		b := newBook(0)
		if err := b.loadRecords(ctx, a.read, slices.Clone(ids)); err != nil {
			return err
		}
		if err := check(b, ids); err != nil {
			return err
		}
		after = ids[len(ids)-1]
	}
}

func (a *audit) holds(ctx context.Context) error {
	err := a.eachPage(ctx, selectHoldIDs, func(b *book, ids []string) error {
		reserves := map[string][]newReserve{}
		err := a.read(ctx, selectReserves, func(rows *sql.Rows) error {
			var r newReserve
			err := rows.Scan(&r.hold, &r.account, &r.amount, &r.expiresAt)
			reserves[r.hold] = append(reserves[r.hold], r)
			return err
		}, ids)
		if err != nil {
			return err
		}
		for _, id := range ids {
			a.checkHold(b, id, reserves[id])
		}
		return nil
	})
	if err != nil {
		return err
	}
	return a.read(ctx, selectStrays, func(rows *sql.Rows) error {
		var stray reserve
		err := rows.Scan(&stray.hold, &stray.account)
		a.fault(stray.account, "account %q has units set aside for hold %q, which does not exist", stray.account, stray.hold)
		return err
	})
}

func (a *audit) checkHold(b *book, id string, reserves []newReserve) {
	a.Holds++
	h, paid := b.holds[id], b.payments[id]
	if h == nil || len(h.legs) == 0 {
		a.fault("", "hold %q has no legs, or is missing from the journal", id)
		return
	}
	payer, owed := h.legs[0].From, h.reserves()
	for _, r := range reserves {
		if h.state == Captured || h.state == Released || r.amount != owed[r.account] || r.expiresAt != h.expiresAt {
			a.fault(r.account, "account %q has %d set aside for hold %q, which is %s and for %d", r.account, r.amount, id, h.state, owed[r.account])
		}
	}
	switch {
	case h.state == Held && b.now < h.expiresAt && (h.swept || paid != nil):
		a.fault(payer, "hold %q on account %q is open, but its units are not set aside", id, payer)
	case h.state == Captured && (paid == nil || !slices.Equal(paid.legs, h.capturedLegs(h.captured)) || h.captured > h.legs[0].Amount):
		a.fault(payer, "hold %q on account %q is captured, but the journal does not show that payment", id, payer)
	}
}

func (a *audit) refunds(ctx context.Context) error {
	return a.eachPage(ctx, selectRefundedIDs, func(b *book, ids []string) error {
		if err := b.loadRefunded(ctx, a.read, ids); err != nil {
			return err
		}
		for _, id := range ids {
			a.Refunded++
			original := b.payments[id]
			if original == nil {
				a.fault("", "transfer %q has refunds, but does not exist", id)
				continue
			}
			for paid, left := range original.refundable() {
				if left < 0 {
					a.fault(paid.from, "account %q was refunded %d more than it paid to %q in transfer %q", paid.from, -left, paid.to, id)
				}
			}
		}
		return nil
	})
}
