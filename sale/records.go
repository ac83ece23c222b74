package sale

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"

	"github.com/debitonce/debitonce/internal/database"
	"github.com/debitonce/debitonce/ledger"
)

// An order has no row of its own. It is read from the ledger, so it stays right
// when the ledger's own calls capture, release or refund it.
//
// These take the order's id as k.id, its hold as h, and the stock account as $2.
const (
	// The account is tested in the sum, to keep the planner off its index.
	returnedUnits = `(SELECT coalesce(sum(CASE WHEN r.to_account = $2 THEN r.amount END), 0) FROM debitonce_journal r WHERE r.refund_of = k.id)`
	// When the hold's reserve of stock runs out, or 0 if it is gone.
	reservedUntil = `coalesce((SELECT r.expires_at FROM debitonce_reserves r WHERE r.hold = k.id AND r.account = $2), 0)`
)

// $3 is the line that moves an order's units.
const recordColumns = `k.id, coalesce(h.metadata, k.metadata, ''), coalesce(h.state, ''), coalesce(h.legs, '[]'), coalesce(h.expires_at, 0), coalesce(h.captured, 0),
	coalesce(h.at, units.at, 0), coalesce(units.from_account, ''), coalesce(units.amount, 0), ` + returnedUnits + `, ` + reservedUntil + `
	FROM debitonce_journal k
	LEFT JOIN debitonce_holds h ON h.id = k.id
	LEFT JOIN debitonce_journal units ON units.id = k.id AND units.line = $3
	WHERE k.line = 0 AND k.id = `

var selectRecords = &database.Statement{
	Postgres: `SELECT ` + recordColumns + `ANY((SELECT $1::text[])::text[])`,
	SQLite:   `SELECT ` + recordColumns + `$1`,
}

// record is what the ledger has under an id. Its Order is zero if that is no order of this sale.
type record struct {
	Order
	// lapsing says that its hold's time is up, but a capture made just in time may
	// still be committing. That cannot be while the reader has the stock locked.
	lapsing bool
}

type recordRow struct {
	id, metadata, legs      string
	state                   ledger.HoldState
	at, expiresAt, captured int64
	units                   ledger.Leg
	returned, reservedUntil int64
}

func (s *shop) readRecords(ctx context.Context, read reader, ids []string, now int64) (map[string]record, error) {
	unitsLine := 0
	if s.terms.Price > 0 {
		unitsLine = 1
	}
	records := map[string]record{}
	err := read(ctx, selectRecords, func(rows *sql.Rows) error {
		var r recordRow
		err := rows.Scan(&r.id, &r.metadata, &r.state, &r.legs, &r.expiresAt, &r.captured, &r.at, &r.units.From, &r.units.Amount, &r.returned, &r.reservedUntil)
		records[r.id] = s.recordOf(r, now)
		return err
	}, distinct(ids), s.names.stock, unitsLine)
	return records, err
}

func (s *shop) recordOf(r recordRow, now int64) record {
	var (
		mark label
		legs []ledger.Leg
	)
	isHold := r.state != ""
	if json.Unmarshal([]byte(r.legs), &legs) == nil && len(legs) > 0 {
		r.units = legs[len(legs)-1]
	}
	if json.Unmarshal([]byte(r.metadata), &mark) != nil || mark.Sale != s.terms.ID || r.units.From != s.names.stock || isHold != (s.terms.Hold > 0) {
		return record{}
	}
	found := record{Order: s.order(Purchase{ID: r.id, Buyer: mark.Buyer, Quantity: r.units.Amount}, stateOf(r.state))}
	found.At, found.ExpiresAt = timeOf(r.at), timeOf(r.expiresAt)
	switch {
	case found.State == Held && r.reservedUntil <= now:
		found.State, found.lapsing = Expired, r.reservedUntil > 0
	case found.State == Confirmed && r.returned >= found.Quantity, r.captured > 0 && r.returned >= r.captured:
		found.State = Cancelled
	}
	return found
}

// settled returns the record's order, once no capture of it can be under way.
func (s *shop) settled(ctx context.Context, r record) (Order, error) {
	if !r.lapsing {
		return r.Order, nil
	}
	hold, err := s.books.HoldStatus(ctx, r.ID)
	if err != nil {
		return Order{}, err
	}
	r.State = stateOf(hold.State)
	return r.Order, nil
}

func distinct(ids []string) []string { return slices.Compact(slices.Sorted(slices.Values(ids))) }
