package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/debitonce/debitonce/internal/lib/storage"
)

// loadAndDecide locks the requests' accounts, loads the records under their ids, and runs the rules.
// Payees are only read unless lockPayees is set. findAccounts must have run first.
func (b *book) loadAndDecide(ctx context.Context, tx *storage.Tx, requests []*request, lockPayees bool) error {
	payers, payees := accountsOf(requests)
	if lockPayees {
		payers, payees = sortedSet(append(payers, payees...)), nil
	}
	idUsed, err := b.lock(ctx, tx, payers, payees, requests[0].id)
	if err != nil {
		return err
	}
	holding := slices.DeleteFunc(payers, func(id string) bool { return b.accounts[id] == nil || b.accounts[id].Held == 0 })

	// The lock statement saw the journal as it was before waiting for its locks.
	// That will do for a success, which the unique index confirms when it is
	// written. It will not do for a refusal: a twin may just have paid.
	if len(requests) == 1 && requests[0].standsAlone() && !lockPayees && !idUsed && len(holding) == 0 {
		if b.decide(requests); requests[0].Err == nil {
			return nil
		}
	}
	if err := b.loadRecords(ctx, tx.Reader, recordIDs(requests)); err != nil {
		return err
	}
	if b.findMoves(requests) {
		return storage.ErrRaced
	}
	lapsed, err := b.loadAttempted(ctx, tx, requests)
	if err != nil {
		return err
	}
	if err := b.freeExpired(ctx, tx, sortedSet(append(b.withOtherReserves(holding, requests), lapsed...))); err != nil {
		return err
	}
	b.decide(requests)
	return nil
}

// standsAlone reports whether the request's own id is all that it needs free, and a refusal of it writes nothing.
func (r *request) standsAlone() bool { return r.id == r.order && !r.final && r.shortfallFrom == "" }

// loadAttempted loads the orders that the requests would try anew. Where the attempt before
// has lapsed, it locks that one's payer, so that no capture can overtake the new attempt.
// It returns those payers, whose holds are to be freed.
func (b *book) loadAttempted(ctx context.Context, tx *storage.Tx, requests []*request) (payers []string, err error) {
	var orders []string
	for _, r := range requests {
		if repeats := b.payments[r.id] != nil || r.verb == verbHold && b.holds[r.id] != nil; !r.refersBack() && !repeats && b.used(r.order) {
			orders = append(orders, r.order)
		}
	}
	for {
		if err := b.loadOrders(ctx, tx.Reader, orders); err != nil {
			return nil, err
		}
		var unlocked []string
		for _, order := range orders {
			h := b.holds[b.standingOf(order).latest]
			if !b.lapsed(h) || slices.Contains(payers, h.legs[0].From) {
				continue
			}
			payer := h.legs[0].From
			if payers = append(payers, payer); b.accounts[payer] == nil || !b.accounts[payer].locked {
				unlocked = append(unlocked, payer)
			}
		}
		if len(unlocked) == 0 {
			return payers, nil
		}
		if _, err := b.lock(ctx, tx, sortedSet(unlocked), nil, ""); err != nil {
			return nil, err
		}
	}
}

// loadOrders loads the standing and the latest attempt of each order. The records under their names must be loaded.
func (b *book) loadOrders(ctx context.Context, r storage.Reader, orders []string) error {
	orders = slices.DeleteFunc(slices.Clone(orders), func(order string) bool { return !b.used(order) })
	if orders = sortedSet(orders); len(orders) == 0 {
		return nil
	}
	last, err := r.Attempts(ctx, orders, 1)
	if err != nil {
		return err
	}
	for _, row := range last {
		if _, loaded := b.orders[row.Order]; !loaded {
			b.orders[row.Order] = standing{rows: row.Number, accepted: row.Accepted, latest: row.Latest}
		}
	}
	// The names are read again, since a row just seen may be that of an attempt under the order's own name.
	return b.loadRecords(ctx, r, append(orders, mapped(orders, func(order string) string { return b.standingOf(order).latest })...))
}

func (b *book) lock(ctx context.Context, tx *storage.Tx, lock, read []string, id string) (idUsed bool, err error) {
	rows, err := tx.LockAccounts(ctx, lock, read, id)
	for _, row := range rows {
		a := b.setStored(row.Account)
		a.locked = a.locked || row.Locked
		b.now, idUsed = max(b.now, row.Now), row.IDUsed
	}
	return idUsed, err
}

// withOtherReserves returns those of the accounts that have more set aside than by the open holds that the
// requests name. Nothing can have expired in the rest, which spares most captures a round trip.
func (b *book) withOtherReserves(accounts []string, requests []*request) []string {
	if len(accounts) == 0 {
		return nil
	}
	open := map[string]int64{}
	for _, id := range sortedSet(mapped(requests, func(r *request) string { return r.id })) {
		if h := b.holds[id]; h != nil && b.stateOf(h) == Held {
			for _, leg := range h.legs {
				open[leg.From] += leg.Amount
			}
		}
	}
	return slices.DeleteFunc(accounts, func(id string) bool { return b.accounts[id].Held == open[id] })
}

// freeExpired is why holds need no sweeper: whoever locks an account frees
// what has expired in it, before the rules look.
func (b *book) freeExpired(ctx context.Context, tx *storage.Tx, locked []string) error {
	if len(locked) == 0 {
		return nil
	}
	expired, err := tx.ExpiredReserves(ctx, locked, b.now)
	if err != nil {
		return err
	}
	expired = slices.DeleteFunc(expired, func(r storage.Reserve) bool {
		_, done := b.freed[reserve{hold: r.Hold, account: r.Account}]
		return done
	})
	for _, r := range expired {
		b.free(reserve{hold: r.Hold, account: r.Account}, r.Amount)
	}
	return b.recordExpiries(ctx, tx.Reader, expired)
}

// loadRecords loads what is stored under the ids. A payment or a refusal that the book
// has already, or a hold that it has changed, is left as it is.
func (b *book) loadRecords(ctx context.Context, r storage.Reader, ids []string) error {
	ids = slices.DeleteFunc(sortedSet(ids), func(id string) bool {
		h := b.holds[id]
		return id == "" || b.payments[id] != nil || b.refusals[id] != nil || h != nil && (!h.stored || h.state != Held)
	})
	claims, err := b.loadPayments(ctx, r, ids)
	if err != nil || len(claims) == 0 {
		return err
	}
	if err := b.loadHolds(ctx, r, claims); err != nil {
		return err
	}
	var justCaptured, others []string
	for id := range claims {
		switch h := b.holds[id]; {
		case b.payments[id] != nil:
		case h == nil:
			others = append(others, id)
		case h.state == Captured:
			justCaptured = append(justCaptured, id)
		}
	}
	if _, err := b.loadPayments(ctx, r, justCaptured); err != nil || len(others) == 0 {
		return err
	}
	refusals, err := r.Refusals(ctx, others)
	for i := range refusals {
		b.refusals[refusals[i].ID] = &refusals[i]
	}
	return err
}

// loadPayments reads the journal. It returns the order of each id whose first line moves nothing.
func (b *book) loadPayments(ctx context.Context, r storage.Reader, ids []string) (claims map[string]string, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	var refunded []string
	claims = map[string]string{}
	err = r.EachLine(ctx, ids, func(l *storage.Line) {
		order := cmp.Or(l.Order, l.RefundOf, l.ID)
		if l.Amount == 0 {
			claims[l.ID], b.claimed[l.ID] = order, true
			return
		}
		p := b.payments[l.ID]
		if p == nil {
			p = &payment{id: l.ID, order: order, refundOf: l.RefundOf, metadata: l.Metadata, stored: true}
			if b.payments[p.id] = p; l.HasRefunds {
				refunded = append(refunded, p.id)
			}
		}
		p.legs, p.at = append(p.legs, Leg{From: l.From, To: l.To, Amount: l.Amount}), l.At
		switch p.legs[0].From {
		case l.From:
			p.balance = l.FromBalance
		case l.To:
			p.balance = l.ToBalance
		}
	})
	if err != nil {
		return nil, err
	}
	return claims, b.loadRefunded(ctx, r, refunded)
}

func (b *book) loadHolds(ctx context.Context, r storage.Reader, orders map[string]string) error {
	rows, err := r.Holds(ctx, slices.Collect(maps.Keys(orders)))
	for _, row := range rows {
		h := &hold{
			id: row.ID, order: orders[row.ID], metadata: row.Metadata, state: State(row.State), stored: true,
			at: row.At, ttl: row.TTL, expiresAt: row.ExpiresAt, captured: row.Captured,
		}
		if err := json.Unmarshal([]byte(row.Legs), &h.legs); err != nil {
			return storage.NotDone(fmt.Errorf("the legs of hold %q: %w", h.id, err))
		}
		h.swept = row.Reserves < len(h.reserves())
		b.holds[h.id], b.now = h, max(b.now, row.Now)
	}
	return err
}

// loadRefunded adds up the refunds of the loaded payments with these ids.
func (b *book) loadRefunded(ctx context.Context, r storage.Reader, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	rows, err := r.Refunded(ctx, sortedSet(ids))
	for _, row := range rows {
		if original := b.payments[row.Transfer]; original != nil {
			original.addRefunded(route{from: row.From, to: row.To}, row.Amount)
		}
	}
	return err
}

// findAccounts reads the earlier records that requests act on, since only those
// can tell which accounts to lock.
func findAccounts(ctx context.Context, tx *storage.Tx, requests []*request) error {
	requests = slices.DeleteFunc(slices.Clone(requests), func(r *request) bool { return !r.refersBack() })
	if len(requests) == 0 {
		return nil
	}
	preview := newBook(len(requests))
	var refunded []string
	holds := map[string]string{} // Their orders are not needed yet.
	for _, r := range requests {
		if r.verb == verbRefund {
			refunded = append(refunded, r.of)
		} else {
			holds[r.id] = ""
		}
	}
	err := preview.loadRecords(ctx, tx.Reader, refunded)
	if err == nil && len(holds) > 0 {
		err = preview.loadHolds(ctx, tx.Reader, holds)
	}
	if err != nil {
		return err
	}
	for _, r := range requests {
		if r.outgrows(len(preview.legsActedOn(r))) {
			err = storage.ErrRaced
		}
	}
	if err == nil {
		preview.findMoves(requests)
	}
	return err
}

// findMoves sets the moves of the requests that act on a stored record, and
// reports whether any differ from those set before. A record made earlier in
// the same batch needs none: its own request has the accounts locked.
func (b *book) findMoves(requests []*request) (changed bool) {
	for _, r := range requests {
		if !r.refersBack() {
			continue
		}
		moves := b.legsActedOn(r)
		if r.verb == verbRefund {
			moves = mapped(moves, func(leg Leg) Leg { return Leg{From: leg.To, To: leg.From} })
		}
		before := r.moves
		r.setMoves(moves)
		changed = changed || !slices.Equal(before, r.moves)
	}
	return changed
}

// legsActedOn returns the legs of the earlier record that r acts on. For a refund that may be
// a hold, which is captured earlier in the same batch.
func (b *book) legsActedOn(r *request) []Leg {
	if original := b.payments[r.of]; original != nil {
		return original.legs
	}
	if h := b.holds[cmp.Or(r.of, r.id)]; h != nil {
		return h.legs
	}
	return nil
}

// accountsOf returns the accounts debited, and those only credited, each sorted.
func accountsOf(requests []*request) (payers, payees []string) {
	for _, r := range requests {
		for _, leg := range r.moves {
			payers, payees = append(payers, leg.From), append(payees, leg.To)
		}
	}
	payers = sortedSet(payers)
	return payers, slices.DeleteFunc(sortedSet(payees), func(id string) bool {
		_, pays := slices.BinarySearch(payers, id)
		return pays
	})
}

func recordIDs(requests []*request) []string {
	ids := make([]string, 0, len(requests))
	for _, r := range requests {
		if ids = append(ids, r.id); r.order != r.id || r.of != "" {
			ids = append(ids, r.order, r.of)
		}
		if r.shortfallFrom != "" {
			ids = append(ids, shortfallID(r.id))
		}
	}
	return ids
}
