// Package middleware makes a net/http handler take effect once, however often a request is sent.
//
// [Guard.Pay] commits the claim, a transfer and your own rows, in a transaction that requests share.
// [Guard.Atomic] commits the claim, the handler's SQL and the response in one transaction.
// [Guard.Wrap] guards a handler whose effects lie elsewhere, and reports an attempt that it cannot
// account for as outcome_unknown rather than run it again. [Records] finds and resolves those.
package middleware

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/debitonce/debitonce/sql/store"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"

	"github.com/debitonce/debitonce/internal/lib/admit"
	"github.com/debitonce/debitonce/internal/lib/notify"
	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/observe"
	"github.com/debitonce/debitonce/problem"
	"github.com/debitonce/debitonce/token"
)

// defaultRetention is longer than any large payment provider goes on retrying.
const defaultRetention = 35 * 24 * time.Hour

// Config holds the optional settings of a Guard. Its zero value is safe.
type Config struct {
	// Redis counts submits of a token, and shares the throttle between instances. It decides nothing.
	Redis redis.UniversalClient
	// CallerIsCredential says that the caller function returns a secret that may be rotated, not a
	// stable identity. Keys are then shared by all callers, a replay needs the same credential, and
	// only a keyed hash of it is stored. A retry under a new credential gets 409, never a second run.
	CallerIsCredential bool
	// SeparateRequests says that no retry can pass between this guard and one on the same database whose
	// CallerIsCredential differs. Default: the first guard with a route for keys records its setting, and a guard
	// with the other panics when it makes such a route, since it would miss the first's keys and run them again.
	SeparateRequests bool
	// Wait is how long a repeat waits for a running attempt before it gets in_progress. Default 2 s.
	Wait time.Duration
	// Lease is how long after its process dies a Wrap attempt turns from running to unknown. Default 15 s.
	Lease time.Duration
	// Retention is how long keys and responses are kept. Default 35 days.
	Retention time.Duration
	// TokenTTL is the life of a token whose order names no expiry. Default token.DefaultTTL.
	TokenTTL time.Duration
	// SigningKeys keep the key that signs tokens out of the database, as in token.Config.
	SigningKeys [][]byte
	// MaxRequestBytes is the largest request body; a larger one gets 413. Default 1 MiB.
	MaxRequestBytes int
	// MaxResponseBytes is the largest response that is kept. A larger one is sent once, and its
	// repeats get 409 duplicate. Default 1 MiB.
	MaxResponseBytes int
	// MemoryBytes is the budget that bodies, running handlers and responses share. Past it, new
	// requests get 503. Default 192 MiB.
	MemoryBytes int
	// CacheBytes bounds the memory that holds final responses for quick replay. Default 32 MiB;
	// a negative value turns the cache off.
	CacheBytes int
	// OnError answers a request with a coded error. Set it to show a page. Default problem.Write.
	OnError func(w http.ResponseWriter, r *http.Request, err error)
	// Hooks hears of each request, as operation "pay", "atomic" or "wrap", and of each batch.
	Hooks observe.Hooks
	// Logger hears of panics, failures and unknown outcomes. Default: errors go to standard error,
	// since clients are not shown their causes.
	Logger *zap.Logger
}

func (c Config) withDefaults() Config {
	c.Wait = positiveOr(c.Wait, 2*time.Second)
	c.Lease = positiveOr(c.Lease, 15*time.Second)
	c.Retention = positiveOr(c.Retention, defaultRetention)
	c.MaxRequestBytes = positiveOr(c.MaxRequestBytes, 1<<20)
	c.MaxResponseBytes = positiveOr(c.MaxResponseBytes, 1<<20)
	c.MemoryBytes = positiveOr(c.MemoryBytes, admit.DefaultBudget)
	c.CacheBytes = cmp.Or(c.CacheBytes, 32<<20)
	c.Logger = notify.OrStderr(c.Logger)
	if c.OnError == nil {
		c.OnError = func(w http.ResponseWriter, _ *http.Request, err error) { problem.Write(w, err) }
	}
	return c
}

func positiveOr[T int | time.Duration](value, fallback T) T {
	if value > 0 {
		return value
	}
	return fallback
}

// Guard guards any number of routes. Guards on one database work together, in one process or many.
type Guard struct {
	config   Config
	caller   func(*http.Request) string
	db       *storage.DB
	tokens   *token.Service
	table    *lockTable
	leases   *leases
	throttle *throttle
	cache    cache
	flights  flights
	budget   *admit.Budget
	hashKey  atomic.Pointer[[]byte] // for credentials
	agreed   atomic.Bool            // on CallerIsCredential, with the database
	agreeing singleflight.Group

	stop       context.CancelFunc
	background sync.WaitGroup
}

// New returns a Guard that keeps its records in db, which must be migrated. Close it when done.
//
// caller names who sent a request, from your own authentication. One caller never sees another's
// response. A request for which it returns "" gets 401.
func New(db store.DB, caller func(*http.Request) string, config Config) *Guard {
	if caller == nil {
		panic("middleware: New needs a function that names the caller")
	}
	config = config.withDefaults()
	g := &Guard{config: config, caller: caller, db: storage.For(db), budget: admit.NewBudget(config.MemoryBytes)}
	g.tokens = token.New(db, token.Config{Redis: config.Redis, SigningKeys: config.SigningKeys, TTL: config.TokenTTL, Hooks: config.Hooks, Logger: config.Logger})
	g.table = newLockTable(g.db, &g.config)
	g.leases = newLeases(g.table, &g.config)
	g.throttle = newThrottle(g.db, &g.config)
	g.cache.limit = config.CacheBytes

	ctx, stop := context.WithCancel(context.Background())
	g.stop = stop
	g.every(ctx, config.Lease/3, g.leases.renew)
	g.every(ctx, min(config.Lease/3, time.Second), g.leases.storePostponed)
	g.every(ctx, min(config.Retention/2, time.Minute), g.expire)
	return g
}

func (g *Guard) every(ctx context.Context, period time.Duration, work func(context.Context)) {
	g.background.Go(func() {
		ticker := time.NewTicker(max(period, 10*time.Millisecond))
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				work(ctx)
			}
		}
	})
}

// Close refuses new attempts, waits for running ones to store their results, and stops the
// background work. It leaves the database and the Redis client open.
func (g *Guard) Close() {
	g.leases.stopCounting()
	g.flights.close()
	g.stop()
	g.background.Wait()
	g.leases.storePostponed(context.Background())
	g.leases.logUnstored()
	g.table.close()
	g.throttle.close()
	g.tokens.Close()
}
