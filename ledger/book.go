package ledger

import "slices"

// book is the part of the ledger that one transaction has loaded, with the
// changes that the rules have made to it and that are not yet written.
type book struct {
	accounts map[string]*account
	payments map[string]*payment
	holds    map[string]*hold

	// now is the database's clock, read after the locks were taken. It decides expiry.
	now int64
	// stamp is the time of the first new line. Each further line is 1 µs later.
	stamp int64
	// assumed makes every account exist and have no floor; see guess.
	assumed bool

	lines        []line
	changedHolds []*hold
	freed        map[reserve]struct{}
	// applied counts the operations that changed something.
	applied int64
	// tooWide says that the changes of several operations together overflowed.
	tooWide bool
}

func newBook(size int) *book {
	return &book{
		accounts: make(map[string]*account, 2*size),
		payments: make(map[string]*payment, size),
		holds:    map[string]*hold{},
		freed:    map[reserve]struct{}{},
		lines:    make([]line, 0, size),
	}
}

// account holds current values: those stored, plus change.
type account struct {
	Account
	change change
	locked bool
}

// change is relative, so it stays right for a payee that is not yet locked.
type change struct {
	balance, held, version int64
	// first and last are its first and last line, counted from 1.
	first, last int64
	// lastOp is the value of book.applied when version last rose.
	lastOp int64
	// position is its place among the accounts being written, counted from 1.
	position int64
}

// line is a new journal row. The sums are each account's change up to and including it.
type line struct {
	id, refundOf, metadata string
	number, amount         int64
	from, to               *account // nil in the line that claims a hold's id
	fromSum, toSum         int64
}

// payment is what moved under one id: a transfer, a refund or a capture.
type payment struct {
	id, refundOf, metadata string
	legs                   []Leg
	at, balance            int64
	refunded               map[route]int64
}

type route struct{ from, to string }

type hold struct {
	id, metadata                 string
	legs                         []Leg
	state                        HoldState
	at, ttl, expiresAt, captured int64
	// swept says that a write has already freed part of it as expired.
	swept  bool
	stored bool
}

type reserve struct{ hold, account string }

// reserves returns what the hold sets aside in each account.
func (h *hold) reserves() map[string]int64 {
	amounts := make(map[string]int64, 1)
	for _, leg := range h.legs {
		amounts[leg.From] += leg.Amount
	}
	return amounts
}

// stateOf never revives a hold, even if the clock steps back.
func (b *book) stateOf(h *hold) HoldState {
	if h.state == Held && (b.now >= h.expiresAt || h.swept || b.payments[h.id] != nil) {
		return Expired
	}
	return h.state
}

// setStored takes an account's row, and keeps the changes made so far on top of it.
func (b *book) setStored(stored Account) *account {
	a := b.accounts[stored.ID]
	if a == nil {
		a = &account{}
		b.accounts[stored.ID] = a
	}
	a.Account = stored
	a.Balance += a.change.balance
	a.Held += a.change.held
	a.Version += a.change.version
	return a
}

func (a *account) addHeld(amount int64) {
	a.Held += amount
	a.change.held += amount
}

// touch raises the account's version, once for each operation.
func (b *book) touch(a *account) {
	if a.change.lastOp != b.applied {
		a.change.lastOp = b.applied
		a.change.version++
		a.Version++
	}
}

// free gives a reserve back to its account, once.
func (b *book) free(r reserve, amount int64) {
	if _, done := b.freed[r]; !done {
		b.freed[r] = struct{}{}
		b.accounts[r.account].addHeld(-amount)
	}
}

func sortedSet(ids []string) []string {
	slices.Sort(ids)
	return slices.Compact(ids)
}
