package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/debitonce/debitonce/internal/lib/blocked"
	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/problem"
)

// applyInTx runs the requests in the caller's transaction.
func (l *Ledger) applyInTx(ctx context.Context, requests []*request) {
	err := l.tx.Exclusive(func() error {
		if storage.IsBatch(ctx) {
			err := l.committer.attemptIn(ctx, l.tx, requests)
			l.tx.Fail(err)
			return err
		}
		err := l.decideInTx(ctx, requests)
		if err == nil && slices.ContainsFunc(requests, (*request).tellsOfEarlier) {
			err = l.tx.ConfirmReads(ctx) // The caller will roll back, and so commit nothing that waits for a standby.
		}
		if storage.LockTimeout(err) && l.tx.IsHandlers() {
			l.committer.blocked.TimedOut(l.tx, allAccountsOf(requests...))
		}
		l.tx.Fail(err)
		if err == nil {
			l.keepRefusals(requests)
			l.noteHolds(requests)
		}
		return err
	})
	if err != nil {
		failAll(requests, storage.NotDone(err))
	}
	for _, r := range requests {
		if r.Receipt.Replayed && r.round != 0 && r.Receipt.State == Refunded { // A duplicate would read as paid.
			r.Result = Result{Err: errRoundOver(r.order)}
		} else if r.Receipt.Replayed {
			r.Err = ErrAlreadyDone
		}
	}
}

// noteHolds tells the transaction's owner which holds it has opened and not closed.
func (l *Ledger) noteHolds(requests []*request) {
	for _, r := range requests {
		if r.Err == nil && !r.Receipt.Replayed && (r.verb == verbHold || r.verb == verbCapture || r.verb == verbRelease) {
			l.tx.NoteHold(r.id, r.verb == verbHold)
		}
	}
}

// keepRefusals has the new final refusals recorded even if the handler's transaction rolls back, as it
// usually does. If a twin has used one of the ids by then, the refusal must not be sent, so the handler runs again.
func (l *Ledger) keepRefusals(requests []*request) {
	var refused []*request
	for _, r := range requests {
		if r.refusalIsNew {
			again := *r
			again.refusal = r.Err
			refused = append(refused, &again)
		}
	}
	if len(refused) == 0 {
		return
	}
	l.tx.AfterRollback(func() error {
		l.committer.submit(context.Background(), refused, func(*request) {})
		for _, r := range refused {
			if code := problem.CodeOf(r.Err); code == problem.Unavailable || code == problem.OutcomeUnknown {
				return problem.New(problem.Unavailable, "the refusal of %q could not be recorded; nothing was done, so retry", r.id)
			} else if !lasts(r.Err) {
				return storage.NotDone(storage.ErrRaced)
			}
		}
		return nil
	})
}

func (l *Ledger) decideInTx(ctx context.Context, requests []*request) error {
	if l.tx.CanDefer() {
		ctx = context.WithoutCancel(ctx) // A lock timeout bounds the wait. A context that can end costs each statement a goroutine.
	}
	p, _ := l.tx.Deferred().(*pending)
	// An operation on an earlier record reads it afresh, under its own locks.
	if p == nil || slices.ContainsFunc(requests, (*request).refersBack) {
		if err := l.tx.Flush(); err != nil {
			return err
		}
		p = &pending{book: newBook(len(requests)), deadlocks: l.deadlocks, blocked: l.committer.blocked}
	}
	if err := findAccounts(ctx, l.tx, requests); err != nil {
		return err
	}
	if l.tx.IsHandlers() && !p.blocked.Empty() {
		if err := p.blocked.Check(ctx, l.tx, allAccountsOf(requests...)); err != nil {
			return err
		}
	}
	lockPayees := !l.tx.CanDefer() || l.deadlocks.include(requests)
	if err := p.loadAndDecide(ctx, l.tx, requests, lockPayees); err != nil {
		return err
	}
	if p.unlockedPayee() == "" {
		l.tx.Defer(nil)
		// Cut short between its statements, it would leave half a write in a usable transaction.
		return p.write(context.WithoutCancel(ctx), l.tx, requests)
	}
	l.tx.Defer(p)
	p.receiptTime = cmp.Or(p.receiptTime, p.now)
	p.dateReceipts(requests)
	return nil
}

// pending is a handler's book between its ledger calls and its next statement or its commit.
// The payers are locked and the debits decided. The payees are locked only by the write,
// so that a busy biller is not held while the handler works.
type pending struct {
	*book
	deadlocks *deadlocks
	blocked   *blocked.Accounts
}

// unlockedPayee returns the first account that the write will have to lock, or "".
func (p *pending) unlockedPayee() (first string) {
	for _, l := range p.lines {
		if l.to != nil && !l.to.locked && (first == "" || l.to.ID < first) {
			first = l.to.ID
		}
	}
	return first
}

// Write implements storage.Deferred.
func (p *pending) Write(tx *storage.Tx) error {
	if p.deadlocks.await(p.lines) {
		return storage.ErrRaced
	}
	tx.QueueFor(p.unlockedPayee())
	err := p.write(context.Background(), tx, nil)
	if storage.LockTimeout(err) {
		p.blocked.TimedOut(tx, slices.Collect(maps.Keys(p.accounts)))
	}
	if storage.Deadlock(err) || storage.LockTimeout(err) { // The timeout is shorter than PostgreSQL's search for a deadlock.
		p.deadlocks.add(p.lines)
	}
	return err
}

const (
	deadlockMemory = 10 * time.Second
	maxDeadlocks   = 4096
)

// deadlocks remembers the pairs of accounts that lately deadlocked by paying each other,
// each transaction holding its payer. For a while they are locked together.
type deadlocks struct {
	mu    sync.RWMutex
	until map[route]time.Time
}

func (c *deadlocks) add(lines []line) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.until == nil {
		c.until = map[route]time.Time{}
	}
	now := time.Now()
	maps.DeleteFunc(c.until, func(_ route, until time.Time) bool { return now.After(until) })
	for _, l := range lines {
		if l.from != nil && len(c.until) < maxDeadlocks {
			c.until[unordered(l.from.ID, l.to.ID)] = now.Add(deadlockMemory)
		}
	}
}

func unordered(a, b string) route { return route{from: min(a, b), to: max(a, b)} }

func (c *deadlocks) between(a, b string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	until, found := c.until[unordered(a, b)]
	return found && time.Now().Before(until)
}

// include reports whether any of the requests pays between such a pair.
func (c *deadlocks) include(requests []*request) bool {
	return slices.ContainsFunc(requests, func(r *request) bool {
		return slices.ContainsFunc(r.moves, func(leg Leg) bool { return c.between(leg.From, leg.To) })
	})
}

// await reports whether writing the lines would walk into a known deadlock.
func (c *deadlocks) await(lines []line) bool {
	return slices.ContainsFunc(lines, func(l line) bool {
		return l.from != nil && !l.to.locked && c.between(l.from.ID, l.to.ID)
	})
}
