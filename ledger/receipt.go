package ledger

import (
	"encoding/json"
	"math"
	"slices"
	"time"
)

// HoldState is where a hold stands. All but Held are final.
type HoldState string

// The states of a hold.
const (
	Held     HoldState = "held"
	Captured HoldState = "captured"
	Released HoldState = "released"
	Expired  HoldState = "expired"
)

// Receipt describes a transfer, a refund or a hold.
type Receipt struct {
	ID string
	// From, To and Amount are set if there is one leg.
	From   string
	To     string
	Amount int64
	// Legs is always set. A refund's legs run the way its units moved.
	Legs     []Leg
	Metadata json.RawMessage
	At       time.Time
	// Balance is the payer's, just after. A hold has none.
	Balance int64
	// RefundOf is set on a refund.
	RefundOf string

	// State is set on a hold, and is current even in a replay.
	State HoldState
	// ExpiresAt is zero if the hold never expires.
	ExpiresAt time.Time
	// Captured is the amount paid from a hold of one leg.
	Captured int64

	// Replayed says that an earlier call did this.
	Replayed bool
}

// Result is the outcome of one operation.
type Result struct {
	Receipt Receipt
	Err     error
}

const never = math.MaxInt64

func timeOf(micros int64) time.Time {
	if micros == never {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

func newReceipt(id string, legs []Leg, metadata string, at int64) Receipt {
	r := Receipt{ID: id, Legs: slices.Clone(legs), At: timeOf(at)}
	if len(legs) == 1 {
		r.From, r.To, r.Amount = legs[0].From, legs[0].To, legs[0].Amount
	}
	if metadata != "" {
		r.Metadata = json.RawMessage(metadata)
	}
	return r
}

func (p *payment) receipt() Receipt {
	r := newReceipt(p.id, p.legs, p.metadata, p.at)
	r.Balance, r.RefundOf = p.balance, p.refundOf
	return r
}

func (b *book) holdReceipt(h *hold) Receipt {
	r := newReceipt(h.id, h.legs, h.metadata, h.at)
	r.State, r.ExpiresAt, r.Captured = b.stateOf(h), timeOf(h.expiresAt), h.captured
	return r
}

func replayed(r Receipt) (Receipt, error) {
	r.Replayed = true
	return r, nil
}
