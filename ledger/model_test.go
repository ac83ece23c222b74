package ledger_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/debitonce/debitonce/ledger"
)

// model is the ledger as its documentation describes it, one operation at a
// time. It shares no code with the rules.
type model struct {
	accounts map[string]ledger.Account // Held and Available are not kept
	paid     map[string]modelPayment
	holds    map[string]modelHold
}

type modelPayment struct {
	legs     []ledger.Leg
	refundOf string
	balance  int64
}

type modelHold struct {
	legs     []ledger.Leg
	state    ledger.HoldState
	captured int64
	// unnoticed marks an expired hold that nobody has released yet.
	unnoticed bool
}

// change is UpdateAccount as a step of a history.
type change struct {
	id string
	ledger.AccountChange
}

// step is a ledger.Op, or else a change.
type step struct {
	op     ledger.Op
	change change
}

func (m model) clone() model {
	return model{maps.Clone(m.accounts), maps.Clone(m.paid), maps.Clone(m.holds)}
}

func (m model) held(id string) (sum int64) {
	for _, h := range m.holds {
		for _, leg := range h.legs {
			if h.state == ledger.Held && leg.From == id {
				sum += leg.Amount
			}
		}
	}
	return sum
}

func (m model) sound(id string) bool {
	a := m.accounts[id]
	return a.External || a.Balance-m.held(id)+a.Overdraft >= 0
}

// run returns the model after the step, and the answer in the form of describe.
func (m model) run(s step) (model, string) {
	next := m.clone()
	var answer string
	switch op := s.op.(type) {
	case ledger.Transfer:
		answer = next.transfer(op)
	case ledger.Hold:
		answer = next.hold(op)
	case ledger.Capture:
		answer = next.capture(op)
	case ledger.Release:
		answer = next.release(op)
	case ledger.Refund:
		answer = next.refund(op)
	default:
		answer = next.update(s.change)
	}
	if len(answer) < 4 || answer[:4] != "done" {
		return m, answer
	}
	return next, answer
}

func describe(result ledger.Result) string {
	if r := result.Receipt; result.Err == nil && r.ID != "" {
		return fmt.Sprint(outcome(result), r.Legs, r.Balance, r.State, r.Captured)
	}
	return outcome(result)
}

func (p modelPayment) answer(outcome string) string {
	return fmt.Sprint(outcome, p.legs, p.balance, ledger.HoldState(""), 0)
}

func (h modelHold) answer(outcome string) string {
	return fmt.Sprint(outcome, h.legs, 0, h.state, h.captured)
}

func malformed(legs []ledger.Leg) bool {
	return slices.ContainsFunc(legs, func(leg ledger.Leg) bool { return leg.Amount <= 0 || leg.From == leg.To })
}

func (m model) unfit(legs []ledger.Leg, ifVersion *int64) string {
	for _, leg := range legs {
		for _, id := range []string{leg.From, leg.To} {
			if a, exists := m.accounts[id]; !exists {
				return "not_found"
			} else if a.Frozen {
				return "frozen"
			}
		}
		if m.accounts[leg.From].Unit != m.accounts[leg.To].Unit {
			return "unit_mismatch"
		}
	}
	if ifVersion != nil && *ifVersion != m.accounts[legs[0].From].Version {
		return "version_changed"
	}
	return ""
}

func (m model) add(id string, amount, versions int64) {
	a := m.accounts[id]
	a.Balance += amount
	a.Version += versions
	m.accounts[id] = a
}

func (m model) bump(legs []ledger.Leg, payeesToo bool) {
	for id := range m.accounts {
		if slices.ContainsFunc(legs, func(leg ledger.Leg) bool { return leg.From == id || payeesToo && leg.To == id }) {
			m.add(id, 0, 1)
		}
	}
}

// pay returns a refusal, or "".
func (m model) pay(id, refundOf string, legs []ledger.Leg, ifVersion *int64) string {
	if refusal := m.unfit(legs, ifVersion); refusal != "" {
		return refusal
	}
	for _, leg := range legs {
		m.add(leg.From, -leg.Amount, 0)
		m.add(leg.To, leg.Amount, 0)
		if !m.sound(leg.From) {
			return "insufficient_funds"
		}
	}
	m.bump(legs, true)
	m.paid[id] = modelPayment{legs, refundOf, m.accounts[legs[0].From].Balance}
	return ""
}

func (m model) transfer(t ledger.Transfer) string {
	earlier, paid := m.paid[t.ID]
	switch {
	case malformed(t.Legs):
		return "invalid"
	case paid && earlier.refundOf == "" && slices.Equal(earlier.legs, t.Legs):
		return earlier.answer("replayed")
	case paid || m.holds[t.ID].state == ledger.Held:
		return "mismatch"
	case !t.NotAfter.IsZero():
		return "token_invalid"
	}
	return cmp.Or(m.pay(t.ID, "", t.Legs, t.IfVersion), m.paid[t.ID].answer("done"))
}

func (m model) hold(h ledger.Hold) string {
	earlier, exists := m.holds[h.ID]
	switch {
	case malformed(h.Legs):
		return "invalid"
	case exists && slices.Equal(earlier.legs, h.Legs):
		return earlier.answer("replayed")
	case exists || m.paid[h.ID].legs != nil:
		return "mismatch"
	}
	if refusal := m.unfit(h.Legs, h.IfVersion); refusal != "" {
		return refusal
	}
	m.holds[h.ID] = modelHold{legs: h.Legs, state: ledger.Held}
	if slices.ContainsFunc(h.Legs, func(leg ledger.Leg) bool { return !m.sound(leg.From) }) {
		return "insufficient_funds"
	}
	m.bump(h.Legs, false)
	return m.holds[h.ID].answer("done")
}

func (m model) capture(c ledger.Capture) string {
	h, exists := m.holds[c.ID]
	if !exists {
		return "not_found"
	}
	legs, amount := slices.Clone(h.legs), c.Amount
	if len(legs) == 1 {
		amount = cmp.Or(amount, legs[0].Amount)
		legs[0].Amount = amount
	}
	switch {
	case h.state == ledger.Captured && amount == h.captured:
		return h.answer("replayed")
	case h.state == ledger.Captured:
		return "mismatch"
	case h.state != ledger.Held:
		return "hold_closed"
	case amount > h.legs[0].Amount || amount > 0 && len(legs) > 1:
		return "invalid"
	}
	h.state, h.captured = ledger.Captured, amount
	m.holds[c.ID] = h
	return cmp.Or(m.pay(c.ID, "", legs, nil), h.answer("done"))
}

func (m model) release(r ledger.Release) string {
	h, exists := m.holds[r.ID]
	switch {
	case !exists:
		return "not_found"
	case h.state == ledger.Captured:
		return "hold_closed"
	case h.state == ledger.Held:
		h.state = ledger.Released
		m.bump(h.legs, false)
	case !h.unnoticed:
		return h.answer("replayed")
	}
	h.unnoticed = false
	m.holds[r.ID] = h
	return h.answer("done")
}

// left returns what can still go back along the leg, in a refund of id.
func (m model) left(id string, back ledger.Leg) (sum int64) {
	for paymentID, p := range m.paid {
		for _, leg := range p.legs {
			if paymentID == id && leg.From == back.To && leg.To == back.From {
				sum += leg.Amount
			} else if p.refundOf == id && leg.From == back.From && leg.To == back.To {
				sum -= leg.Amount
			}
		}
	}
	return sum
}

// asked returns the legs that a refund asks for; ok is false if an amount is ambiguous.
func (m model) asked(r ledger.Refund) (legs []ledger.Leg, ok bool) {
	var routes []ledger.Leg
	for _, leg := range m.paid[r.Of].legs {
		if back := (ledger.Leg{From: leg.To, To: leg.From}); !slices.Contains(routes, back) {
			routes = append(routes, back)
		}
	}
	for _, leg := range r.Legs {
		if slices.Contains(routes, ledger.Leg{From: leg.To, To: leg.From}) {
			leg.From, leg.To = leg.To, leg.From
		}
		legs = append(legs, leg)
	}
	for _, back := range routes {
		if back.Amount = cmp.Or(r.Amount, m.left(r.Of, back)); r.Legs == nil && back.Amount > 0 {
			legs = append(legs, back)
		}
	}
	return legs, r.Amount == 0 || len(routes) == 1
}

func (m model) refund(r ledger.Refund) string {
	legs, ok := m.asked(r)
	earlier, paid := m.paid[r.ID]
	original, exists := m.paid[r.Of]
	whole := r.Amount == 0 && r.Legs == nil
	switch {
	case malformed(r.Legs):
		return "invalid"
	case paid && earlier.refundOf == r.Of && ok && (whole && legs == nil || !whole && slices.Equal(legs, earlier.legs)):
		return earlier.answer("replayed")
	case paid || m.holds[r.ID].legs != nil:
		return "mismatch"
	case !exists:
		return "not_found"
	case original.refundOf != "" || !ok:
		return "invalid"
	}
	after := m.clone()
	after.paid[r.ID] = modelPayment{legs: legs, refundOf: r.Of}
	if legs == nil || slices.ContainsFunc(legs, func(leg ledger.Leg) bool { return after.left(r.Of, leg) < 0 }) {
		return "refund_exceeds"
	}
	if whole && m.clone().pay(r.ID, r.Of, legs, nil) == "insufficient_funds" {
		slices.Reverse(legs)
	}
	return cmp.Or(m.pay(r.ID, r.Of, legs, nil), m.paid[r.ID].answer("done"))
}

func (m model) update(c change) string {
	before, exists := m.accounts[c.id]
	if !exists {
		return "not_found"
	}
	a := before
	a.Frozen, a.Overdraft = *cmp.Or(c.Frozen, &a.Frozen), *cmp.Or(c.Overdraft, &a.Overdraft)
	if a != before {
		a.Version++
	}
	if m.accounts[c.id] = a; !m.sound(c.id) {
		return "insufficient_funds"
	}
	return "done"
}
