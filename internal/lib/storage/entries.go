package storage

import (
	"context"
	"slices"
	"time"

	"github.com/debitonce/debitonce/problem"
)

// Position orders the entries of an account: by booking time, and within a transfer by line.
type Position struct{ At, Line int64 }

// Entry is one side of one line.
type Entry struct {
	Position
	Account, Transfer, Counterparty, RefundOf string
	Amount, Balance                           int64
}

// Entries returns up to limit of the account's entries that lie strictly between two positions.
func (r Reader) Entries(ctx context.Context, account string, after, before Position, newestFirst bool, limit int) ([]Entry, error) {
	name := "select_oldest_entries"
	if newestFirst {
		name = "select_newest_entries"
	}
	return r.list(ctx, name, func(e *Entry) []any {
		return []any{&e.Transfer, &e.Amount, &e.Balance, &e.At, &e.Line, &e.Counterparty, &e.RefundOf}
	}, account, after.At, after.Line, before.At, before.Line, limit)
}

// AwaitBookings returns once no further entry of the account can be dated before a time, so that
// what is read next will never change. The account "" stands for all. A time to come is not waited for.
func (r Reader) AwaitBookings(ctx context.Context, account string, before int64) error {
	if before <= r.db.finalBefore.Load() {
		return nil
	}
	return r.db.dialect.awaitBookings(ctx, r, account, before)
}

var errStillBooking = problem.New(problem.Unavailable, "a transaction that booked a transfer before that time is still open, so the answer is not final; retry")

var errOnStandby = problem.New(problem.Unavailable, "this database is a standby, which cannot tell whether transfers before that time are still to arrive; ask the primary")

func (postgres) awaitBookings(ctx context.Context, r Reader, account string, before int64) error {
	var now, lastBooking int64
	// Times rise within an account, so one that has a later entry can get no earlier one.
	if err := r.run(ctx, "select_clock_and_last_booking", into(&now, &lastBooking), account); err != nil || before > now+1 || lastBooking >= before {
		return err
	}
	var onStandby bool
	if err := r.run(ctx, "select_is_standby", into(&onStandby)); err != nil {
		return err
	} else if onStandby {
		return errOnStandby
	}
	ended, err := r.awaitTransactions(ctx, account, "select_booking_transactions", before)
	if ended && r.db.onCitus() { // In this order, since a transaction leaves the first list for the second.
		ended, err = r.awaitTransactions(ctx, account, "select_prepared_transactions")
	}
	if ended && r.tx == nil { // The caller's own transaction was left out.
		r.db.finalBefore.Store(before)
	}
	return err
}

// awaitTransactions waits until those that the named statement lists have ended, or until none of them can concern the account.
func (r Reader) awaitTransactions(ctx context.Context, account, name string, args ...any) (ended bool, err error) {
	open, err := r.list(ctx, name, text, args...)
	for attempt, giveUp := 1, time.Now().Add(patience); err == nil && len(open) > 0; attempt++ {
		if time.Now().After(giveUp) {
			return false, errStillBooking
		}
		// Most end within a few tries. One that lasts may have nothing to do with this account.
		if attempt%4 == 0 && account != "" && r.isUnlocked(ctx, account) {
			return false, nil
		}
		Backoff(attempt)
		var still []string
		still, err = r.list(ctx, name, text, args...)
		open = slices.DeleteFunc(open, func(tx string) bool { return !slices.Contains(still, tx) })
	}
	return err == nil, err
}

// isUnlocked reports that no other transaction has the account locked. It cannot tell for a role that may only read.
func (r Reader) isUnlocked(ctx context.Context, account string) bool {
	tx := r.tx
	if tx == nil {
		probe, end, err := r.db.begin(ctx, Batch)
		if err != nil {
			return false
		}
		defer end()
		tx = probe
	}
	busy, err := tx.BusyAccounts(ctx, []string{account})
	return err == nil && len(busy) == 0
}

// On SQLite it is enough to have been the one writer at some moment since.
func (sqlite) awaitBookings(ctx context.Context, r Reader, account string, before int64) error {
	now := time.Now().UnixMicro()
	if before > now+1 || r.tx != nil || InTx(ctx) {
		return nil
	}
	var lastBooking int64
	if err := r.run(ctx, "select_last_booking_of", into(&lastBooking), account); err != nil || lastBooking >= before {
		return err
	}
	err := r.db.Write(ctx, Batch, func(tx *Tx) error { return tx.run(ctx, "take_write_lock", nil) })
	if err == nil {
		r.db.finalBefore.Store(now)
	} else if sqliteCode(err)&0xff == sqliteReadOnly {
		return nil
	}
	return err
}
