// Package sale runs flash sales on the ledger: never oversold, never stranded.
//
// SQL decides every order. Redis, if there is one, lines buyers up and keeps
// losers away from the stock's lock; losing it costs speed and nothing else.
//
// Errors carry a [problem.Code]. After problem.OutcomeUnknown, repeat the call
// unchanged to learn what happened; after any other code, it did nothing.
package sale

import (
	"cmp"
	"context"
	"sync"

	"github.com/debitonce/debitonce/sql/store"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/debitonce/debitonce/internal/lib/batch"
	"github.com/debitonce/debitonce/internal/lib/redispipe"
	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/observe"
	"github.com/debitonce/debitonce/problem"
)

// Config holds the optional settings of Sales. Its zero value is safe.
type Config struct {
	// Redis turns on the gate and the queue. Default: SQL alone.
	Redis redis.UniversalClient
	// Backlog is how many orders may be queued, over all sales and instances.
	// Past it Enqueue gives unavailable. Default 10,000.
	Backlog int
	// Logger gets database and Redis failures. Default: none.
	Logger *zap.Logger
	Hooks  observe.Hooks
}

// Sales runs the sales of one ledger. It is safe for concurrent use, and concurrent orders share commits. Share
// one in a process; any number of processes may run the same sale.
type Sales struct {
	db     *storage.DB
	books  *ledger.Ledger
	hooks  observe.Hooks
	log    *zap.Logger
	gate   *gate   // nil without Redis
	worker *worker // nil without Redis

	locks   *locks
	tallies *tallies

	loads   *batch.Queue[string, *shop]
	mu      sync.RWMutex
	shops   map[string]*shop
	sweepAt int
	closed  bool
}

var (
	errClosed    = problem.New(problem.Unavailable, "shutting down; nothing was done, so retry")
	errInHandler = problem.New(problem.Unavailable, "a sale commits by itself, so it cannot be used inside an Atomic handler; nothing was done")
)

// New returns the sales in db, whose ledger is books. With Redis it starts a
// worker that settles queued orders, those of other instances too.
func New(db store.DB, books *ledger.Ledger, cfg Config) *Sales {
	s := &Sales{db: storage.For(db), books: books, hooks: cfg.Hooks, log: cmp.Or(cfg.Logger, zap.NewNop()), shops: map[string]*shop{}}
	s.locks, s.tallies = newLocks(s.db), newTallies()
	s.loads = batch.New(s.load, batch.Config{Name: "sale_terms", Lanes: 1, MaxWaiting: maxWaiting})
	if cfg.Redis != nil {
		s.gate = &gate{pipe: redispipe.New(cfg.Redis, "sale", s.db, cfg.Hooks, s.log), backlog: cmp.Or(max(cfg.Backlog, 0), 10_000)}
		s.worker = startWorker(s)
	}
	return s
}

// Close refuses new calls and waits for those accepted. Orders still queued
// stay in Redis for another instance. Close the ledger after it.
func (s *Sales) Close() {
	if s.worker != nil {
		s.worker.stop()
	}
	s.loads.Close()
	s.mu.Lock()
	shops := s.shops
	s.shops, s.closed = nil, true
	s.mu.Unlock()
	for _, shop := range shops {
		shop.close()
	}
	s.tallies.counts.Close()
	s.locks.blocked.Close()
	if s.gate != nil {
		s.gate.pipe.Close()
	}
}

// usable refuses a call that would commit behind the back of a handler's transaction.
func (s *Sales) usable(ctx context.Context) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	switch {
	case s.closed:
		return errClosed
	case storage.InTx(ctx):
		return errInHandler
	}
	return nil
}

// onlyRead is for the error of a step that changes nothing, and so cannot end as unknown.
func onlyRead(err error) error {
	if err != nil && problem.CodeOf(err) == problem.OutcomeUnknown {
		return problem.Wrap(problem.Unavailable, err, "the database did not answer in time; nothing was done, so retry")
	}
	return err
}

func mapped[T, V any](rows []T, value func(T) V) []V {
	values := make([]V, len(rows))
	for i, row := range rows {
		values[i] = value(row)
	}
	return values
}
