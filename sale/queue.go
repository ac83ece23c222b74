package sale

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/debitonce/debitonce/internal/lib/batch"
	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/problem"
)

// enqueue hands an order that SQL has no objection to over to the workers.
func (s *shop) enqueue(ctx context.Context, a attempt) (Order, error) {
	if a.seen.queued == nil && s.locks.blocked.First(s.own) != "" {
		return Order{}, errLocked // It would only fill the backlog, which all sales share.
	}
	answer, err := s.enqueues.Do(ctx, a)
	if err != nil {
		return Order{}, err
	}
	switch answer {
	case letIn, alreadyQueued:
		return s.order(a.Purchase, Queued), nil
	case turnedAway:
		return Order{}, errNotYet
	case backlogFull:
		return Order{}, problem.New(problem.Unavailable, "%d orders are queued already; nothing was done, so retry", s.gate.backlog)
	default:
		return s.decideAsQueued(ctx, a)
	}
}

func (s *shop) enqueueBatch(calls []*batch.Call[attempt, admission]) {
	attempts := mapped(calls, func(call *batch.Call[attempt, admission]) *attempt { return &call.In })
	memory, err := s.announceQueue(attempts)
	if err != nil {
		for _, call := range calls {
			call.Err = err
		}
		return
	}
	admissions, _ := s.gate.admit(s, attempts, true, memory)
	for i, call := range calls {
		call.Out = admissions[i]
	}
	s.worker.wake()
}

// announceQueue tells SQL how long these orders may run, before Redis gets them.
// Every instance then knows when to beware of queued copies, even with Redis
// down. It announces a minute more than it must, and so seldom writes. It also
// tells SQL which Redis memory gets them, and returns the name of that.
func (s *shop) announceQueue(attempts []*attempt) (memory string, err error) {
	newest := slices.MaxFunc(attempts, func(a, b *attempt) int { return cmp.Compare(a.seen.stock.now, b.seen.stock.now) }).seen
	needed, memory := newest.stock.now+(maxQueued+closingTime).Microseconds(), newest.stock.queueMemory
	announced := needed <= newest.stock.queuedUntil
	if announced && newest.memory == memory {
		return memory, nil
	}
	ctx := context.Background()
	if marked, ok := s.gate.mark(ctx, s.key); ok {
		memory = marked
	}
	if announced && memory == newest.stock.queueMemory {
		return memory, nil
	}
	return memory, onlyRead(s.db.Retry(ctx, func(tx *storage.Tx) error {
		return tx.ExtendSaleQueue(ctx, s.terms.ID, needed+time.Minute.Microseconds(), memory)
	}))
}

// decideAsQueued is for an order that Redis did not answer about, and so may
// have queued. It is not done only once a stored verdict bars that copy.
func (s *shop) decideAsQueued(ctx context.Context, a attempt) (Order, error) {
	a.ungated, a.queuedAt = true, a.seen.stock.now
	order, err := s.insist(ctx, a)
	if errors.Is(err, problem.Unavailable) {
		return Order{}, problem.Wrap(problem.OutcomeUnknown, errors.New(err.Error()), "the order may be queued; repeat it unchanged to learn its outcome")
	}
	return order, err
}

// queuedInTime returns a moment within the window if an attempt that goes past
// the gate has a copy in the queue, and otherwise 0. It is then decided as that
// copy, so that its repeat is never refused while the copy goes on to win.
func (s *shop) queuedInTime(a attempt) int64 {
	if !a.ungated || a.seen.verdict != nil {
		return 0
	}
	if queued := a.seen.queued; queued == nil || queued.Buyer != a.Buyer || queued.Quantity != a.Quantity {
		return 0
	}
	if now := a.seen.stock.now; !s.ended(now) {
		return now
	}
	return micros(s.terms.EndsAt) - 1
}
