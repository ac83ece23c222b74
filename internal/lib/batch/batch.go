// Package batch is the group commit: concurrent calls share one run of a
// function. A run takes whatever is waiting; no call waits for company.
package batch

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/debitonce/debitonce/observe"
	"github.com/debitonce/debitonce/problem"
)

// Config bounds a queue. The zero value is usable.
type Config struct {
	// Name labels the queue in metrics and errors.
	Name string
	// Commits says that a batch is a commit, which gets a span if any of its callers is traced.
	Commits bool
	// Lanes is how many batches may run at once. Default 2.
	Lanes int
	// MaxBatch is the most weight in one batch; a heavier call runs alone. Default 1,024.
	MaxBatch int
	// MaxWaiting is the most weight that may wait; past it calls get
	// unavailable. Default 16 batches.
	MaxWaiting int
	// MaxWait is how long a call may wait for its turn before it gets
	// unavailable. Default 5 s.
	MaxWait time.Duration
	Hooks   observe.Hooks
}

// A batch that has run for stuckAfter, say on a frozen socket, stops counting
// as a lane, so that it cannot hold up the rest. At most maxStuck do.
const (
	stuckAfter = time.Second
	maxStuck   = 4
)

// Call is one request in a batch. The run function sets Out and Err.
type Call[In, Out any] struct {
	In  In
	Out Out
	Err error

	weight int
	queued time.Time
	done   chan struct{}
	span   trace.Span // the caller's, if it is recorded
}

// Queue gathers calls into batches. It has goroutines only while it has work.
type Queue[In, Out any] struct {
	run func([]*Call[In, Out])
	cfg Config

	mu      sync.Mutex
	waiting []*Call[In, Out]
	weight  int // of waiting
	running int // calls in batches that are not stuck
	lanes   int
	stuck   int
	closed  bool
	workers sync.WaitGroup
}

// New returns a queue that hands calls to run in their order of arrival.
func New[In, Out any](run func([]*Call[In, Out]), cfg Config) *Queue[In, Out] {
	cfg.Lanes = cmp.Or(cfg.Lanes, 2)
	cfg.MaxBatch = cmp.Or(cfg.MaxBatch, 1024)
	cfg.MaxWaiting = cmp.Or(cfg.MaxWaiting, 16*cfg.MaxBatch)
	cfg.MaxWait = cmp.Or(cfg.MaxWait, 5*time.Second)
	return &Queue[In, Out]{run: run, cfg: cfg}
}

// Do is DoWeighted with a weight of 1.
func (q *Queue[In, Out]) Do(ctx context.Context, in In) (Out, error) {
	return q.DoWeighted(ctx, in, 1)
}

// DoWeighted runs in as part of a batch. The queue's own errors are
// unavailable if the call never ran, and outcome_unknown if ctx ended while it
// was running; the batch then still uses in.
func (q *Queue[In, Out]) DoWeighted(ctx context.Context, in In, weight int) (Out, error) {
	var none Out
	if ctx.Err() != nil {
		return none, errNeverRan(ctx)
	}
	call := &Call[In, Out]{In: in, weight: weight, queued: time.Now(), done: make(chan struct{})}
	if span := trace.SpanFromContext(ctx); q.cfg.Commits && span.IsRecording() {
		call.span = span
	}
	if err := q.add(call); err != nil {
		return none, err
	}
	select {
	case <-call.done:
		return call.Out, call.Err
	case <-ctx.Done():
		if q.withdraw(call) {
			return none, errNeverRan(ctx)
		}
		return none, problem.Wrap(problem.OutcomeUnknown, ctx.Err(), "the caller stopped waiting while the write was under way; repeat it to learn its outcome")
	}
}

// Close refuses new calls, and returns when those accepted have finished.
func (q *Queue[In, Out]) Close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.workers.Wait()
}

func errNeverRan(ctx context.Context) error {
	return problem.Wrap(problem.Unavailable, ctx.Err(), "the caller stopped waiting before the request's turn; nothing was done")
}

func (q *Queue[In, Out]) errBusy() error {
	return problem.New(problem.Unavailable, "the %s queue is overloaded; nothing was done, so retry", q.cfg.Name)
}

func (q *Queue[In, Out]) add(call *Call[In, Out]) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return problem.New(problem.Unavailable, "shutting down; nothing was done, so retry")
	}
	q.dropStale(call.queued)
	if q.weight > 0 && q.weight+call.weight > q.cfg.MaxWaiting {
		return q.errBusy()
	}
	q.waiting = append(q.waiting, call)
	q.weight += call.weight
	q.openLane()
	return nil
}

func (q *Queue[In, Out]) withdraw(call *Call[In, Out]) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiting, call)
	if i < 0 {
		return false
	}
	q.waiting = slices.Delete(q.waiting, i, i+1)
	q.weight -= call.weight
	return true
}

func (q *Queue[In, Out]) dropStale(now time.Time) {
	for len(q.waiting) > 0 && now.Sub(q.waiting[0].queued) > q.cfg.MaxWait {
		call := q.waiting[0]
		q.waiting[0], q.waiting = nil, q.waiting[1:]
		q.weight -= call.weight
		call.Err = q.errBusy()
		close(call.done)
	}
}

// finish runs a batch and wakes its callers, even if run panics.
func (q *Queue[In, Out]) finish(calls []*Call[In, Out]) {
	defer func() {
		var err error
		if cause := recover(); cause != nil {
			err = problem.Wrap(problem.OutcomeUnknown, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()), "the server failed; repeat the request to learn its outcome")
		}
		for _, call := range calls {
			call.Err = cmp.Or(err, call.Err)
			close(call.done)
		}
	}()
	if commit := q.traceCommit(calls); commit != nil {
		defer commit.End()
	}
	q.run(calls)
}
