package middleware

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/debitonce/debitonce/internal/database"
)

// maxOwedBytes bounds the results that wait in memory for the database to return.
// One that does not fit is left unknown, as after a crash.
const maxOwedBytes = 64 << 20

var errOverruled = errors.New("the attempt was resolved or repeated while it ran")

// A row that is locked is being settled or looked at. It is skipped, and has two more chances.
var renewLeases = statement(`UPDATE debitonce_requests SET lease_until = {now} + $3 WHERE key = ANY($1::text[]) AND attempt IN (
		SELECT attempt FROM debitonce_requests`+listedRows+` AND state = 'running' FOR UPDATE SKIP LOCKED)`,
	`UPDATE debitonce_requests SET lease_until = {now} + $3`+listedRow+` AND state = 'running'`)

// leases keeps this process's claims alive while their handlers run, and until their results are stored.
type leases struct {
	table  *lockTable
	config *Config

	mu        sync.Mutex
	held      map[*entry]time.Time // when the handler's time is up
	owed      []*entry
	owedBytes int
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
	var running rowList
	now := time.Now()
	l.mu.Lock()
	for claim, until := range l.held {
		if now.Before(until) {
			running.add(claim.id.Key, claim.attempt)
		}
	}
	l.mu.Unlock()
	if len(running.keys) == 0 {
		return
	}
	err := l.table.db.Retry(ctx, func(tx *database.Tx) error {
		return tx.Run(ctx, renewLeases, nil, running.keys, running.attempts, l.config.Lease.Microseconds())
	})
	if err != nil && ctx.Err() == nil {
		l.config.Logger.Warn("leases were not renewed", zap.Error(err))
	}
}

// settle stores an attempt's result. If the database will not take it now, it is owed.
func (l *leases) settle(result *entry) error {
	answer, err := l.table.write(result)
	for try := 0; err != nil && try < 10 && database.Retryable(err); try++ {
		answer, err = l.table.write(result)
	}
	if err != nil {
		l.owe(result)
		return err
	}
	if !answer.taken && result.state == Done {
		l.config.Logger.Error("an attempt finished after it was resolved or repeated", zap.String("target", result.target), zap.String("key", result.id.Key))
		return errOverruled
	}
	return nil
}

func (l *leases) owe(result *entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if size := entryOverhead + len(result.response); l.owedBytes+size <= maxOwedBytes {
		l.owed = append(l.owed, result)
		l.owedBytes += size
	}
}

// settleOwed tries one result first, so that a database that is still down is not sent them all.
func (l *leases) settleOwed(context.Context) {
	l.mu.Lock()
	owed := l.owed
	l.owed, l.owedBytes = nil, 0
	l.mu.Unlock()
	if len(owed) == 0 {
		return
	}
	if err := l.settle(owed[0]); err != nil && !errors.Is(err, errOverruled) {
		for _, result := range owed[1:] {
			l.owe(result)
		}
		return
	}
	for group := range slices.Chunk(owed[1:], 256) {
		var writes sync.WaitGroup
		for _, result := range group {
			writes.Go(func() { _ = l.settle(result) }) // One that fails is owed again.
		}
		writes.Wait()
	}
}
