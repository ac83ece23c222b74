package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/debitonce/debitonce/internal/lib/admit"
	"github.com/debitonce/debitonce/internal/lib/batch"
	"github.com/debitonce/debitonce/internal/lib/blocked"
	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/problem"
)

const (
	// batchLegs bounds a transaction, and so how long it keeps its accounts locked.
	batchLegs = 2048
	// patience is how long a write keeps trying before it answers unavailable.
	patience = 5 * time.Second
	// cleanBatches is how many batches must be all new successes, after one that
	// was not, before the optimistic route pays again.
	cleanBatches = 8
)

var errTooWide = errors.New("the batch's changes overflow together")

// committer is the group commit.
type committer struct {
	db      *storage.DB
	log     *zap.Logger
	queue   *batch.Queue[[]request, struct{}]
	blocked *blocked.Accounts
	// cooldown counts down from cleanBatches. The optimistic route is taken at zero.
	cooldown atomic.Int32
}

func newCommitter(db *storage.DB, cfg Config) *committer {
	c := &committer{db: db, log: cfg.Logger, blocked: blocked.New(db)}
	queue := batch.Config{Name: "ledger", Commits: true, MaxBatch: batchLegs, MaxWaiting: 32 * batchLegs, Hooks: cfg.Hooks}
	if db.OneWriter() {
		queue.Lanes = 1
	}
	c.queue = batch.New(c.run, queue)
	return c
}

func (c *committer) close() {
	c.queue.Close()
	c.blocked.Close()
}

// submit commits the requests in order, a part at a time. After each part it passes
// report the first request that has no result yet.
func (c *committer) submit(ctx context.Context, requests []*request, report func(next *request)) {
	share := admit.ShareOf(ctx)
	giveUp := time.Now().Add(patience)
	for len(requests) > 0 {
		part, weight := nextPart(ctx, requests)
		if c.staysBlocked(ctx, part) {
			c.refuseBlocked(requests)
			requests, giveUp = failDependents(requests), time.Now().Add(patience)
			continue
		}
		// Each part uses the memory of the one before, and the last keeps it for its answer.
		if err := share.Take(ctx, memoryFor(part, weight)-share.Held()); err != nil {
			failAll(requests, err)
			return
		}
		c.commitPart(ctx, part, weight)
		done := slices.IndexFunc(part, isBlocked)
		switch {
		case done < 0:
			done, giveUp = len(part), time.Now().Add(patience)
		case time.Now().After(giveUp): // Its accounts change, but it never gets its turn at them.
			part[done].Err = errContended
			done, giveUp = done+1, time.Now().Add(patience)
		}
		if requests = requests[done:]; len(requests) == 0 {
			return
		}
		failAll(requests, nil) // Those that were set aside are still to run.
		if slices.ContainsFunc(part[:done], undecided) {
			failed := slices.DeleteFunc(slices.Clone(part[:done]), func(r *request) bool { return !undecided(r) })
			requests = failDependents(append(failed, requests...))
		}
		if len(requests) > 0 {
			report(requests[0])
		}
	}
}

func (c *committer) commitPart(ctx context.Context, part []*request, weight int) {
	// The batch gets copies, since it goes on if the caller stops waiting.
	copies := mapped(part, func(r *request) request {
		r.admittedLegs = max(r.recordLegs, fewLegs)
		return *r
	})
	if _, err := c.queue.DoWeighted(ctx, copies, weight); err != nil {
		failAll(part, err)
		return
	}
	for i := range copies {
		copies[i].previous = nil // It would keep the other copies' receipts in memory.
		*part[i] = copies[i]
	}
}

func (c *committer) run(calls []*batch.Call[[]request, struct{}]) {
	requests := make([]*request, 0, len(calls))
	for _, call := range calls {
		for i := range call.In {
			r := &call.In[i]
			if r.answer, r.previous = (answer{}), nil; i > 0 {
				r.previous = &call.In[i-1]
			}
			requests = append(requests, r)
		}
	}
	giveUp := time.Now().Add(patience)
	batch.Split(requests, func(part []*request) bool { return c.commit(part, giveUp) })
}

// commit gives each request its result, unless one of them spoils the commit for the others. A request
// whose account someone else keeps locked is set aside, so that the rest go through.
func (c *committer) commit(requests []*request, giveUp time.Time) (spoilt bool) {
	ctx := context.Background()
	for attempt, timeouts := 0, 0; ; attempt++ {
		if requests = c.setAside(requests); len(requests) == 0 {
			return false
		}
		err := c.attempt(ctx, requests, attempt == 0)
		if err == nil {
			return false
		}
		if storage.LockTimeout(err) && !c.blocked.Find(ctx, allAccountsOf(requests...)) {
			timeouts++
		}
		inTime := time.Now().Before(giveUp) && problem.CodeOf(err) != problem.OutcomeUnknown
		switch {
		case inTime && len(requests) > 1 && (timeouts > 2 || errors.Is(err, errTooWide) || storage.Rejected(err)):
			return true
		case inTime && storage.Retryable(err):
			storage.Backoff(attempt)
		default:
			c.log.Error("ledger batch failed", zap.Int("requests", len(requests)), zap.Error(err))
			failAll(requests, storage.NotDone(err))
			return false
		}
	}
}

// attempt is one try at a batch, by the optimistic route if that looks likely to work.
func (c *committer) attempt(ctx context.Context, requests []*request, first bool) error {
	if first && c.expectsSuccess(requests) {
		err := c.db.Write(ctx, storage.Batch, func(tx *storage.Tx) error { return writeOptimistically(ctx, tx, requests) })
		if !errors.Is(err, storage.ErrRaced) && !storage.Rejected(err) {
			return err
		}
	}
	defer c.noteResults(requests)
	return c.db.Write(ctx, storage.Batch, func(tx *storage.Tx) error { return lockAndWrite(ctx, tx, requests) })
}

// attemptIn is attempt for a batch whose transaction belongs to the caller, who runs it again after ErrRaced.
// A request whose account someone else keeps locked is refused at once.
func (c *committer) attemptIn(ctx context.Context, tx *storage.Tx, requests []*request) (err error) {
	if !tx.HasSaleLocks() {
		c.refuseBlocked(requests)
	}
	if requests = slices.DeleteFunc(slices.Clone(requests), func(r *request) bool { return r.Err != nil }); len(requests) == 0 {
		return nil
	}
	if !c.expectsSuccess(requests) {
		err = lockAndWrite(ctx, tx, requests)
		c.noteResults(requests)
	} else if err = writeOptimistically(ctx, tx, requests); errors.Is(err, storage.ErrRaced) || storage.Rejected(err) {
		c.cooldown.Store(cleanBatches)
		return storage.ErrRaced
	}
	if errors.Is(err, errTooWide) {
		return storage.ErrRaced
	}
	if storage.LockTimeout(err) {
		c.blocked.Suspect(allAccountsOf(requests...)...)
	}
	return err
}

func (c *committer) expectsSuccess(requests []*request) bool {
	return c.cooldown.Load() <= 0 && !slices.ContainsFunc(requests, func(r *request) bool { return r.refersBack() || r.shortfallFrom != "" })
}

// noteResults follows a batch that took the route of lockAndWrite.
func (c *committer) noteResults(requests []*request) {
	if slices.ContainsFunc(requests, func(r *request) bool { return r.Err != nil || r.Receipt.Replayed }) {
		c.cooldown.Store(cleanBatches)
	} else if c.cooldown.Load() > 0 {
		c.cooldown.Add(-1)
	}
}

// lockAndWrite is the route that suits any batch: lock, read, decide, write. Even a batch of
// repeats commits its locks, and so waits for a standby before its repeats are answered.
func lockAndWrite(ctx context.Context, tx *storage.Tx, requests []*request) error {
	if err := findAccounts(ctx, tx, requests); err != nil {
		return err
	}
	b := newBook(len(requests))
	if err := b.loadAndDecide(ctx, tx, requests, true); err != nil {
		return err
	}
	if b.tooWide {
		return errTooWide
	}
	if len(b.accounts) == 0 && slices.ContainsFunc(requests, (*request).tellsOfEarlier) { // With no lock, the commit waits for no standby.
		if err := tx.ConfirmReads(ctx); err != nil {
			return err
		}
	}
	return b.write(ctx, tx, requests)
}

// writeOptimistically writes transfers and holds as if each were new and covered, with no reading
// first. The write returns the accounts as they really were, and the rules
// then run on those. Unless they agree, it returns ErrRaced, to roll back.
func writeOptimistically(ctx context.Context, tx *storage.Tx, requests []*request) error {
	refused := func(r *request) bool { return r.Err != nil }
	b := newBook(len(requests))
	b.optimistic = true
	if b.decide(requests); slices.ContainsFunc(requests, refused) {
		return storage.ErrRaced
	}
	b.changedHolds = nil // Their rows need the clock, which the write returns.
	booking, err := tx.ApplyChanges(ctx, b.changes())
	if err != nil {
		return err
	}
	for _, stored := range booking.Before {
		*b.accounts[stored.ID] = account{Account: stored}
	}
	clear(b.payments)
	clear(b.holds)
	clear(b.orders)
	clear(b.claimed)
	b.optimistic, b.lines, b.events, b.attempts, b.applied = false, b.lines[:0], b.events[:0], nil, 0
	b.now, b.receiptTime = booking.Now, booking.At
	if b.decide(requests); slices.ContainsFunc(requests, refused) {
		return storage.ErrRaced
	}
	b.dateReceipts(requests)
	return tx.WriteHolds(ctx, b.holdChanges())
}

// write stores the book's changes, and dates the requests' receipts. It returns
// ErrRaced if the database no longer allows a change.
func (b *book) write(ctx context.Context, tx *storage.Tx, requests []*request) error {
	booking, err := tx.ApplyChanges(ctx, b.changes())
	if err != nil {
		return err
	}
	for _, stored := range booking.Before {
		// A payee may have changed after it was read.
		if a := b.accounts[stored.ID]; stored.Closed || stored.Frozen && a.needsThaw || a.change.peak > 0 && overCeiling(&stored, a.change.peak) {
			return storage.ErrRaced
		}
	}
	b.receiptTime = cmp.Or(b.receiptTime, booking.At)
	b.dateReceipts(requests)
	return nil
}
