// Package blocked remembers the accounts that another transaction keeps locked. Their
// requests wait with no connection and outside the batches, so that all other accounts carry on.
package blocked

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/debitonce/debitonce/internal/lib/batch"
	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/problem"
)

const (
	probeEvery = 20 * time.Millisecond
	maxWaiters = 4096
	// stagnant is how long an account must stay locked and unchanged before a handler is refused it. By then
	// a batch of our own that holds it has either given up waiting for another account, or is known as slow.
	stagnant = storage.SlowBatch + 25*time.Millisecond
	// slowBatchPatience bounds the wait for an account that such a batch holds.
	slowBatchPatience = 5 * time.Second
	// memory is how long an account stays blocked if nobody asks about it.
	memory = 10 * time.Second
	// unseen is the version of an account that is only suspected.
	unseen = -1
)

// Accounts is a set of blocked accounts. One leaves it when a probe finds it free, or finds
// that it has changed: an account that is merely busy may never be seen free.
type Accounts struct {
	db      *storage.DB
	probes  *batch.Queue[[]string, struct{}]
	waiters atomic.Int32
	count   atomic.Int32

	mu       sync.RWMutex
	accounts map[string]blockage
}

type blockage struct {
	version int64
	// since is when it was first found locked at this version, and seen is when last.
	since, seen time.Time
	// ours is when it was last found in a slow batch of our own.
	ours time.Time
}

// excused reports whether a slow batch of our own explains the blockage, which is then worth waiting out.
func (b blockage) excused() bool {
	return b.seen.Sub(b.ours) < stagnant && b.seen.Sub(b.since) < slowBatchPatience
}

// New returns an empty set of db's accounts.
func New(db *storage.DB) *Accounts {
	s := &Accounts{db: db, accounts: map[string]blockage{}}
	s.probes = batch.New(s.probe, batch.Config{Name: "locked accounts", Lanes: 1, MaxBatch: maxWaiters})
	return s
}

// Close waits for a probe that is under way.
func (s *Accounts) Close() { s.probes.Close() }

// Refusal is the answer to a request that has waited for the account in vain.
func Refusal(id string) error {
	return problem.New(problem.Unavailable, "another transaction keeps account %q locked; nothing was done, so retry", id)
}

// Empty reports the usual case, in which a caller need not even list its accounts.
func (s *Accounts) Empty() bool { return s.count.Load() == 0 }

// First returns one of the accounts that is blocked, or "".
func (s *Accounts) First(ids []string) string {
	return cmp.Or(s.among(ids)...)
}

func (s *Accounts) among(ids []string) (blocked []string) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, id := range ids {
		if _, found := s.accounts[id]; found {
			blocked = append(blocked, id)
		}
	}
	return blocked
}

// Find blocks those of the accounts that are locked now, and reports whether there are any.
func (s *Accounts) Find(ctx context.Context, ids []string) bool {
	versions := s.locked(ctx, ids)
	s.update(func(now time.Time) {
		for id, version := range versions {
			s.accounts[id] = blockage{version: version, since: now, seen: now}
		}
	})
	return len(versions) > 0
}

// Suspect blocks the accounts until a probe tells. It follows a lock timeout, which does not say which of them was locked.
func (s *Accounts) Suspect(ids ...string) {
	s.update(func(now time.Time) {
		for _, id := range ids {
			if _, known := s.accounts[id]; !known {
				s.accounts[id] = blockage{version: unseen, seen: now}
			}
		}
	})
}

// Wait returns "" once none of the accounts is blocked, or else one that still is when patience runs out.
// It waits longer if slow batches of our own hold all of those.
func (s *Accounts) Wait(ctx context.Context, ids []string, patience time.Duration) string {
	crowded := s.waiters.Add(1) > maxWaiters
	defer s.waiters.Add(-1)
	start := time.Now()
	// All are probed, or one that has long been free would be refused along with the one that is not.
	for left := s.among(ids); len(left) > 0 && !crowded; left = s.among(ids) {
		if waited := time.Since(start); waited >= patience && (waited >= slowBatchPatience || !s.allExcused(left)) {
			break
		}
		if _, err := s.probes.Do(ctx, left); err != nil {
			break
		}
		if s.First(left) != "" {
			time.Sleep(probeEvery)
		}
	}
	return s.First(ids)
}

func (s *Accounts) allExcused(ids []string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return !slices.ContainsFunc(ids, func(id string) bool {
		b, blocked := s.accounts[id]
		return blocked && !b.excused()
	})
}

// Check is for a transaction of one request's own, which by waiting would keep a connection from others. It refuses
// an account that is stagnant. For one that is blocked but may yet come free, it gives ErrRaced, and waits after the rollback.
func (s *Accounts) Check(ctx context.Context, tx *storage.Tx, ids []string) error {
	for id := s.First(ids); id != ""; id = s.First(ids) {
		versions, err := tx.BusyAccounts(ctx, []string{id})
		if err != nil {
			return err
		}
		s.observe([]string{id}, versions)
		if wait, refusal := s.verdict(id); refusal != nil {
			return refusal
		} else if wait {
			s.waitBeforeRetry(tx, ids)
			return storage.NotDone(storage.ErrRaced)
		}
	}
	return nil
}

// TimedOut follows a lock timeout in such a transaction. It is run again only if none of the accounts proves stagnant.
func (s *Accounts) TimedOut(tx *storage.Tx, ids []string) {
	s.Suspect(ids...)
	s.waitBeforeRetry(tx, ids)
}

func (s *Accounts) waitBeforeRetry(tx *storage.Tx, ids []string) {
	tx.BeforeRetry(func() error {
		for id := s.First(ids); id != ""; id = s.First(ids) {
			if _, err := s.probes.Do(context.Background(), []string{id}); err != nil {
				return err
			}
			if wait, refusal := s.verdict(id); refusal != nil {
				return refusal
			} else if wait {
				time.Sleep(probeEvery)
			}
		}
		return nil
	})
}

// verdict says whether a handler should wait for the account, or is refused it. Neither holds if it is free.
func (s *Accounts) verdict(id string) (wait bool, refusal error) {
	s.mu.RLock()
	b, blocked := s.accounts[id]
	s.mu.RUnlock()
	if blocked && b.version != unseen && b.seen.Sub(b.since) >= stagnant && !b.excused() {
		return false, Refusal(id)
	}
	return blocked, nil
}

func (s *Accounts) probe(calls []*batch.Call[[]string, struct{}]) {
	var ids []string
	for _, call := range calls {
		ids = append(ids, call.In...)
	}
	s.observe(ids, s.locked(context.Background(), ids))
}

// locked returns the version of each of these accounts that is locked now. If
// the database cannot say, the next write reports that.
func (s *Accounts) locked(ctx context.Context, ids []string) (versions map[string]int64) {
	_ = s.db.Write(ctx, storage.Batch, func(tx *storage.Tx) (err error) {
		versions, err = tx.BusyAccounts(ctx, slices.Compact(slices.Sorted(slices.Values(ids))))
		return err
	})
	return versions
}

// observe takes the versions of those of the accounts that are locked now.
func (s *Accounts) observe(ids []string, versions map[string]int64) {
	ours := s.db.HeldBySlowBatches()
	s.update(func(now time.Time) {
		for _, id := range ids {
			b, blocked := s.accounts[id]
			version, locked := versions[id]
			if !blocked || !locked || b.version != unseen && b.version != version {
				delete(s.accounts, id)
				continue
			}
			if b.version == unseen {
				b.version, b.since = version, now
			}
			if b.seen = now; ours[id] {
				b.ours = now
			}
			s.accounts[id] = b
		}
	})
}

func (s *Accounts) update(change func(now time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	change(now)
	maps.DeleteFunc(s.accounts, func(_ string, b blockage) bool { return now.Sub(b.seen) > memory })
	s.count.Store(int32(len(s.accounts)))
}
