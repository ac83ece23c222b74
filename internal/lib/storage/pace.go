package storage

import (
	"sync/atomic"
	"time"
)

// slowBatch is longer than a wait for a lock would explain.
const slowBatch = BatchLockTimeout + 100*time.Millisecond

// pace remembers this process's slow batches, which are large or short of processor time.
// From outside, an account that one of them holds looks like one that a stranger keeps locked.
type pace struct {
	slowNow   atomic.Int32
	slowEnded atomic.Pointer[time.Time]
}

// SlowBatchSince reports whether a slow batch has held accounts at any moment after t.
func (d *DB) SlowBatchSince(t time.Time) bool {
	if d.slowNow.Load() > 0 {
		return true
	}
	ended := d.slowEnded.Load()
	return ended != nil && ended.After(t)
}

// watchPace comes before a statement that locks accounts.
func (t *Tx) watchPace() {
	if t.kind == Batch && t.turnsSlow == nil {
		t.turnsSlow = time.AfterFunc(slowBatch, func() { t.db.slowNow.Add(1) })
	}
}

// endPace follows the transaction. One that gave up on a lock was waiting, and is not remembered as slow.
func (t *Tx) endPace() {
	if t.turnsSlow == nil || t.turnsSlow.Stop() {
		return
	}
	if !t.gaveUpOnLock {
		t.db.slowEnded.Store(new(time.Now()))
	}
	t.db.slowNow.Add(-1)
}
