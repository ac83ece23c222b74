package storage

import (
	"sync"
	"time"
)

// SlowBatch is a little longer than a wait for a lock would explain.
const SlowBatch = BatchLockTimeout + 25*time.Millisecond

// openBatches knows which accounts this process's own batches have asked to lock. From outside, one that
// a large batch holds, or one short of processor time, looks like one that a stranger keeps locked.
type openBatches struct {
	mu   sync.Mutex
	byTx map[*Tx]openBatch
}

type openBatch struct {
	since    time.Time
	accounts []string
}

// HeldBySlowBatches returns the accounts of the batches that began to lock them at least SlowBatch ago.
func (d *DB) HeldBySlowBatches() map[string]bool {
	open, held := &d.openBatches, map[string]bool{}
	open.mu.Lock()
	defer open.mu.Unlock()
	for _, batch := range open.byTx {
		if time.Since(batch.since) >= SlowBatch {
			for _, id := range batch.accounts {
				held[id] = true
			}
		}
	}
	return held
}

// noteLocks comes before a statement that locks accounts.
func (t *Tx) noteLocks(accounts []string) {
	if t.kind == nil || t.kind.handler || t.db.OneWriter() {
		return
	}
	open := &t.db.openBatches
	open.mu.Lock()
	defer open.mu.Unlock()
	batch, known := open.byTx[t]
	if !known {
		batch.since = time.Now()
	}
	batch.accounts = append(batch.accounts, accounts...)
	open.byTx[t] = batch
}

func (t *Tx) forgetLocks() {
	open := &t.db.openBatches
	open.mu.Lock()
	defer open.mu.Unlock()
	delete(open.byTx, t)
}
