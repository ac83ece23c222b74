package middleware

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/debitonce/debitonce/internal/lib/storage"
)

var errOverruled = errors.New("the attempt was resolved or repeated while it ran")

// leases keeps this process's claims alive while their handlers run, and until their results are stored.
type leases struct {
	table  *lockTable
	config *Config

	mu        sync.Mutex
	held      map[*entry]time.Time // when the handler's time is up
	postponed []postponed
	closing   bool
}

// postponed is a result that waits in memory for the database to return. It is never shed:
// it counts against the budget, so that new work is refused in its place.
type postponed struct {
	result  *entry
	release func()
}

func newLeases(table *lockTable, config *Config) *leases {
	return &leases{table: table, config: config, held: map[*entry]time.Time{}}
}

func (l *leases) hold(claim *entry, until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held[claim] = until
}

func (l *leases) drop(claim *entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.held, claim)
}

func (l *leases) renew(ctx context.Context) {
	var running storage.Attempts
	now := time.Now()
	l.mu.Lock()
	for claim, until := range l.held {
		if now.Before(until) {
			running.Add(claim.id.Key, claim.attempt)
		}
	}
	l.mu.Unlock()
	if running.Empty() {
		return
	}
	err := l.table.db.Retry(ctx, func(tx *storage.Tx) error {
		return tx.RenewLeases(ctx, running, l.config.Lease)
	})
	if err != nil && ctx.Err() == nil {
		l.config.Logger.Warn("leases were not renewed", zap.Error(err))
	}
}

// store stores an attempt's result. If the database will not take it now, it is postponed.
func (l *leases) store(result *entry) error {
	answer, err := l.table.write(result)
	for try := 0; err != nil && try < 10 && storage.Retryable(err); try++ {
		answer, err = l.table.write(result)
	}
	if err != nil {
		l.postpone(result)
		return err
	}
	if !answer.taken && result.state == Done {
		l.config.Logger.Error("an attempt finished after it was resolved or repeated", zap.String("target", result.target), zap.String("key", result.id.Key))
		return errOverruled
	}
	return nil
}

func (l *leases) postpone(result *entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	size := entryOverhead + len(result.response) + len(result.stored)
	if l.closing {
		size = 0
	}
	l.postponed = append(l.postponed, postponed{result, sync.OnceFunc(result.budget.KeepResult(size))})
}

// stopCounting lets the results that wait for room go on, or closing would wait for the database to return.
func (l *leases) stopCounting() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closing = true
	for _, p := range l.postponed {
		p.release()
	}
}

// storePostponed tries one result first, so that a database that is still down is not sent them all.
func (l *leases) storePostponed(context.Context) {
	l.mu.Lock()
	left := len(l.postponed)
	l.mu.Unlock()
	for size := 1; left > 0; left, size = left-size, 256 {
		size = min(size, left)
		l.mu.Lock()
		group := slices.Clone(l.postponed[:size])
		l.postponed = slices.Delete(l.postponed, 0, size)
		l.mu.Unlock()
		var (
			writes sync.WaitGroup
			stored atomic.Bool
		)
		for _, p := range group {
			writes.Go(func() {
				defer p.release()
				if err := l.store(p.result); err == nil || errors.Is(err, errOverruled) { // One that fails is postponed again.
					stored.Store(true)
				}
			})
		}
		if writes.Wait(); !stored.Load() {
			return
		}
	}
}

// logUnstored leaves an operator what they need to resolve the results that are lost with the process.
func (l *leases) logUnstored() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.postponed {
		l.config.Logger.Error("stopped before a result could be stored: its outcome will be unknown until it is resolved",
			zap.String("target", p.result.target), zap.String("key", p.result.id.Key), zap.String("outcome", string(p.result.state)), zap.Int("status", p.result.status))
	}
	l.postponed = nil
}
