package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/debitonce/debitonce/internal/database"
)

const (
	selectLinesWhere = `SELECT id, at, coalesce(from_account, ''), coalesce(to_account, ''), coalesce(amount, 0),
		coalesce(from_balance, 0), coalesce(to_balance, 0), coalesce(refund_of, ''), coalesce(metadata, '')
		FROM debitonce_journal WHERE id = `
	holdColumns = `id, state, at, ttl, expires_at, captured, legs, metadata,
		(SELECT count(*) FROM debitonce_reserves r WHERE r.hold = h.id)`
	selectRefundedWhere = `SELECT refund_of, to_account, from_account, sum(amount) FROM debitonce_journal WHERE refund_of = `
)

var (
	selectLines = &database.Statement{
		Postgres: selectLinesWhere + anyOfFirst + ` ORDER BY id, line`,
		SQLite:   selectLinesWhere + `$1 ORDER BY line`,
	}
	selectHolds = &database.Statement{
		Postgres: `SELECT ` + holdColumns + `, ` + database.PostgresNow + ` FROM debitonce_holds h WHERE id = ` + anyOfFirst,
		SQLite:   `SELECT ` + holdColumns + `, ` + database.SQLiteNow + ` FROM debitonce_holds h WHERE id = $1`,
	}
	selectRefunded = &database.Statement{
		Postgres: selectRefundedWhere + anyOfFirst + ` GROUP BY 1, 2, 3`,
		SQLite:   selectRefundedWhere + `$1 GROUP BY 1, 2, 3`,
	}
)

// loadRecords loads what is stored under the ids. A payment that the book has
// already, or a hold that it has changed, is left as it is.
func (b *book) loadRecords(ctx context.Context, read reader, ids []string) error {
	ids = slices.DeleteFunc(sortedSet(ids), func(id string) bool {
		h := b.holds[id]
		return b.payments[id] != nil || h != nil && (!h.stored || h.state != Held)
	})
	var holdIDs []string
	err := read(ctx, selectLines, func(rows *sql.Rows) error {
		var (
			row                    payment
			leg                    Leg
			fromBalance, toBalance int64
		)
		err := rows.Scan(&row.id, &row.at, &leg.From, &leg.To, &leg.Amount, &fromBalance, &toBalance, &row.refundOf, &row.metadata)
		if err != nil || leg.Amount == 0 {
			holdIDs = append(holdIDs, row.id)
			return err
		}
		p := b.payments[row.id]
		if p == nil {
			p = &row
			b.payments[p.id] = p
		}
		p.legs, p.at = append(p.legs, leg), row.at
		switch p.legs[0].From {
		case leg.From:
			p.balance = fromBalance
		case leg.To:
			p.balance = toBalance
		}
		return nil
	}, ids)
	if err != nil {
		return err
	}
	return b.loadHolds(ctx, read, holdIDs)
}

func (b *book) loadHolds(ctx context.Context, read reader, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	return read(ctx, selectHolds, func(rows *sql.Rows) error {
		h := &hold{stored: true}
		var (
			legs     []byte
			reserves int
			now      int64
		)
		if err := rows.Scan(&h.id, &h.state, &h.at, &h.ttl, &h.expiresAt, &h.captured, &legs, &h.metadata, &reserves, &now); err != nil {
			return err
		}
		if err := json.Unmarshal(legs, &h.legs); err != nil {
			return fmt.Errorf("the legs of hold %q: %w", h.id, err)
		}
		h.swept = reserves < len(h.reserves())
		b.holds[h.id], b.now = h, max(b.now, now)
		return nil
	}, ids)
}

// loadRefunded adds up the refunds of the loaded payments with these ids.
func (b *book) loadRefunded(ctx context.Context, read reader, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	return read(ctx, selectRefunded, func(rows *sql.Rows) error {
		var (
			id     string
			paid   route
			amount int64
		)
		err := rows.Scan(&id, &paid.from, &paid.to, &amount)
		if original := b.payments[id]; err == nil && original != nil {
			original.addRefunded(paid, amount)
		}
		return err
	}, sortedSet(ids))
}
