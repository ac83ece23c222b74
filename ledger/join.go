package ledger

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/debitonce/debitonce/internal/database"
)

// pending is a transaction's book between the ledger calls and the commit. The
// payers are locked and the debits decided; the payees are locked only by
// Flush, so a biller is not held while a handler works.
type pending struct {
	*book
	crossings *crossings
}

func (l *Ledger) applyInTx(ctx context.Context, requests []*request) {
	if err := l.decideInTx(ctx, requests); err != nil {
		l.tx.Fail(err)
		failAll(requests, database.NotDone(err))
		return
	}
	for _, r := range requests {
		if r.Receipt.Replayed {
			r.Err = ErrAlreadyDone
		}
	}
}

func (l *Ledger) decideInTx(ctx context.Context, requests []*request) error {
	p, _ := l.tx.Deferred().(*pending)
	// What acts on an earlier record reads it afresh, under its own locks.
	if p == nil || slices.ContainsFunc(requests, (*request).refersBack) {
		if err := l.tx.Flush(); err != nil {
			return err
		}
		p = &pending{book: newBook(len(requests)), crossings: l.crossings}
	}
	deferred := l.tx.Defer(p)
	if err := findAccounts(ctx, l.tx, requests); err != nil {
		return err
	}
	// A batch works on no handler's time, and locks in one order like every other.
	lockPayees := !deferred || l.tx.Kind() == database.Batch || l.crossings.has(requests)
	err := p.apply(ctx, l.tx, requests, lockPayees)
	if err == nil && !deferred {
		// Cut short between its statements, it would leave half a write in a usable transaction.
		return p.write(context.WithoutCancel(ctx), l.tx)
	}
	return err
}

// Flush implements database.Deferred.
func (p *pending) Flush(tx *database.Tx) error {
	if p.crossings.awaits(p.lines) {
		return database.ErrRaced
	}
	if i := slices.IndexFunc(p.lines, func(l line) bool { return l.to != nil && !l.to.locked }); i >= 0 {
		tx.Queue(p.lines[i].to.ID)
	}
	err := p.write(context.Background(), tx)
	if database.Deadlock(err) {
		p.crossings.add(p.lines)
	}
	return err
}

const (
	crossingMemory = 10 * time.Second
	maxCrossings   = 4096
)

// crossings are pairs of accounts that lately deadlocked by paying each other,
// each transaction holding its payer. For a while they are locked together.
type crossings struct {
	mu    sync.RWMutex
	until map[route]time.Time
}

func (c *crossings) add(lines []line) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.until == nil {
		c.until = map[route]time.Time{}
	}
	now := time.Now()
	maps.DeleteFunc(c.until, func(_ route, until time.Time) bool { return now.After(until) })
	for _, l := range lines {
		if l.from != nil && len(c.until) < maxCrossings {
			c.until[unordered(l.from.ID, l.to.ID)] = now.Add(crossingMemory)
		}
	}
}

func unordered(a, b string) route { return route{from: min(a, b), to: max(a, b)} }

func (c *crossings) between(a, b string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	until, found := c.until[unordered(a, b)]
	return found && time.Now().Before(until)
}

func (c *crossings) has(requests []*request) bool {
	return slices.ContainsFunc(requests, func(r *request) bool {
		return slices.ContainsFunc(r.moves, func(leg Leg) bool { return c.between(leg.From, leg.To) })
	})
}

// awaits reports whether writing the lines would walk into a known deadlock.
func (c *crossings) awaits(lines []line) bool {
	return slices.ContainsFunc(lines, func(l line) bool {
		return l.from != nil && !l.to.locked && c.between(l.from.ID, l.to.ID)
	})
}
