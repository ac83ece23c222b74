package storage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// This file has the operations of a payment: lock the accounts, load the records, apply the changes.
// All times in the package are microseconds since 1970.

// LockedAccount is an account as LockAccounts found it.
type LockedAccount struct {
	Account
	Locked bool
	// Now is the database's clock, read after the lock was taken.
	Now int64
	// IDUsed says that the journal had the id before the wait for the lock.
	IDUsed bool
}

// LockAccounts locks the accounts in lock, in that order, and reads those in read.
// It returns those that exist. A database with one writer reports them all as locked.
func (t *Tx) LockAccounts(ctx context.Context, lock, read []string, id string) ([]LockedAccount, error) {
	if err := t.requireDurableCommit(ctx); err != nil {
		return nil, err
	}
	t.noteLocks(lock)
	locks := append(slices.Repeat([]bool{true}, len(lock)), make([]bool, len(read))...)
	return t.list(ctx, "lock_accounts", func(a *LockedAccount) []any {
		return append(accountFields(&a.Account), &a.Locked, &a.Now, &a.IDUsed)
	}, slices.Concat(lock, read), locks, id)
}

// BusyAccounts returns the version of each of these accounts that another transaction has locked.
func (t *Tx) BusyAccounts(ctx context.Context, ids []string) (map[string]int64, error) {
	busy, err := t.list(ctx, "select_busy_accounts", func(a *Account) []any { return []any{&a.ID, &a.Version} }, ids)
	versions := make(map[string]int64, len(busy))
	for _, a := range busy {
		versions[a.ID] = a.Version
	}
	return versions, err
}

// Line is a row of the journal. One with no Amount only claims its id: for a hold, a refusal or an order.
type Line struct {
	ID, From, To, RefundOf, Metadata   string
	At, Amount, FromBalance, ToBalance int64
	// These are set on lines 0 and 1. Order is that of the id, or of the transfer that it refunds, if that has a row as an attempt.
	Order      string
	HasRefunds bool
}

// EachLine calls take for each line under the ids, in order within each id.
func (r Reader) EachLine(ctx context.Context, ids []string, take func(*Line)) error {
	var l Line
	dest := []any{&l.ID, &l.At, &l.From, &l.To, &l.Amount, &l.FromBalance, &l.ToBalance, &l.RefundOf, &l.Metadata, &l.Order, &l.HasRefunds}
	return r.run(ctx, "select_lines", func(row Row) error {
		err := row.Scan(dest...)
		if err == nil {
			take(&l)
		}
		return err
	}, ids)
}

// Refunded is how much has been given back of what one transfer moved between two accounts.
type Refunded struct {
	Transfer, From, To string
	Amount             int64
}

// Refunded adds up the refunds of the transfers.
func (r Reader) Refunded(ctx context.Context, ids []string) ([]Refunded, error) {
	return r.list(ctx, "select_refunded", func(f *Refunded) []any { return []any{&f.Transfer, &f.From, &f.To, &f.Amount} }, ids)
}

// Changes is all that one write does to the books.
type Changes struct {
	// Accounts are sorted by id, which is the order of their locks.
	Accounts []AccountChange
	Lines    []NewLine
	Events   []Event
	// ReceiptTime, if set, is the time that receipts have already been given. Otherwise they get the booking time.
	ReceiptTime int64

	Attempts []Attempt
	HoldChanges
}

// AccountChange is relative, so it stays right for an account that is not yet locked.
type AccountChange struct {
	ID                      string
	Balance, Held, Versions int64
	// LastTick is that of its last line, or -1 if it has none.
	LastTick int64
}

// NewLine is a row for the journal.
type NewLine struct {
	ID, RefundOf, Metadata string
	Number, Amount         int64
	// Tick is how many microseconds after the write's booking time its transfer is booked.
	Tick     int64
	From, To Side
}

// Side is one account's part in a NewLine. It is zero in a line that moves nothing.
type Side struct {
	Account string
	// Position is the account's place in Changes.Accounts, counted from 1.
	Position int64
	// Sum is the change in its balance up to and including this line.
	Sum int64
}

// Booking is what ApplyChanges found.
type Booking struct {
	// At is the booking time. It was read with every account locked, and is later than all their earlier entries.
	At int64
	// Now is the clock at that moment. It is earlier than At if the clock has stepped back.
	Now int64
	// Before has the changed accounts as they were.
	Before []Account
}

// ApplyChanges locks the changed accounts and writes. It returns ErrRaced, and the transaction must then
// roll back, if an account is missing or would fall below its floor, or if an id or an order has just been taken.
func (t *Tx) ApplyChanges(ctx context.Context, changes *Changes) (booking Booking, err error) {
	t.wakeServers()
	t.noteLocks(column(changes.Accounts, func(c *AccountChange) string { return c.ID }))
	t.db.dialect.writeHoldsLater(t, &changes.HoldChanges) // They go first, to stay out of the time that a payee is locked.
	if len(changes.Accounts) == 0 && len(changes.Lines) == 0 && len(changes.Events) == 0 {
		err = t.send(ctx)
	} else {
		booking, err = t.db.dialect.applyChanges(ctx, t, changes)
	}
	if err == nil {
		err = t.insertAttempts(ctx, changes.Attempts)
	}
	const outOfRange = "22003"
	if UniqueViolation(err) || SQLState(err) == outOfRange {
		return Booking{}, NotDone(fmt.Errorf("%w: %s", ErrRaced, err.Error()))
	}
	if err == nil && len(booking.Before) < len(changes.Accounts) {
		return Booking{}, NotDone(ErrRaced)
	}
	return booking, err
}

func (c *Changes) accountColumns() []any {
	return []any{
		column(c.Accounts, func(a *AccountChange) string { return a.ID }),
		column(c.Accounts, func(a *AccountChange) int64 { return a.Balance }),
		column(c.Accounts, func(a *AccountChange) int64 { return a.Held }),
		column(c.Accounts, func(a *AccountChange) int64 { return a.Versions }),
		column(c.Accounts, func(a *AccountChange) int64 { return a.LastTick }),
	}
}

// lineColumns returns those that do not depend on an account.
func (c *Changes) lineColumns() []any {
	return []any{
		column(c.Lines, func(l *NewLine) string { return l.ID }),
		column(c.Lines, func(l *NewLine) int64 { return l.Number }),
		column(c.Lines, func(l *NewLine) int64 { return l.Tick }),
		column(c.Lines, func(l *NewLine) int64 { return l.Amount }),
		column(c.Lines, func(l *NewLine) string { return l.RefundOf }),
		column(c.Lines, func(l *NewLine) string { return l.Metadata }),
	}
}

// sideColumns returns those of the payers, and then those of the payees.
func (c *Changes) sideColumns() []any {
	return []any{
		column(c.Lines, func(l *NewLine) string { return l.From.Account }),
		column(c.Lines, func(l *NewLine) int64 { return l.From.Position }),
		column(c.Lines, func(l *NewLine) int64 { return l.From.Sum }),
		column(c.Lines, func(l *NewLine) string { return l.To.Account }),
		column(c.Lines, func(l *NewLine) int64 { return l.To.Position }),
		column(c.Lines, func(l *NewLine) int64 { return l.To.Sum }),
	}
}

func (postgres) applyChanges(ctx context.Context, tx *Tx, c *Changes) (b Booking, err error) {
	if tx.db.onCitus() {
		return tx.applyChangesOnWorker(ctx, c)
	}
	args := slices.Concat(c.accountColumns(), []any{len(c.Accounts), c.ReceiptTime}, c.lineColumns(), c.sideColumns(), []any{encodeEvents(c.Events)})
	b.Before = make([]Account, 0, len(c.Accounts))
	err = tx.run(ctx, "apply_changes", appendTo(&b.Before, func(a *Account) []any { return append(accountFields(a), &b.At, &b.Now) }), args...)
	return b, err
}

// On SQLite the time is this machine's, since SQLite's own has only milliseconds.
func (d sqlite) applyChanges(ctx context.Context, tx *Tx, c *Changes) (b Booking, err error) {
	var last int64
	ids := column(c.Accounts, func(a *AccountChange) string { return a.ID })
	if err := tx.run(ctx, "select_last_booking", into(&last), d.set(ids)); err != nil {
		return b, err
	}
	b.Now = time.Now().UnixMicro()
	b.At = max(b.Now, last+1)
	b.Before, err = tx.list(ctx, "change_account", accountFields, append(c.accountColumns(), b.At)...)
	if err != nil || len(b.Before) < len(c.Accounts) {
		return b, err
	}
	if err := tx.RecordEvents(ctx, c.Events); err != nil {
		return b, err
	}
	balance := func(s Side) int64 {
		if s.Position == 0 {
			return 0
		}
		return b.Before[s.Position-1].Balance + s.Sum
	}
	return b, tx.run(ctx, "insert_line", nil, slices.Concat([]any{cmp.Or(c.ReceiptTime, b.At), b.At}, c.lineColumns(), []any{
		column(c.Lines, func(l *NewLine) string { return l.From.Account }),
		column(c.Lines, func(l *NewLine) int64 { return balance(l.From) }),
		column(c.Lines, func(l *NewLine) string { return l.To.Account }),
		column(c.Lines, func(l *NewLine) int64 { return balance(l.To) }),
	})...)
}
