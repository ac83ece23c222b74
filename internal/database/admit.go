package database

import (
	"cmp"
	"context"
	"hash/maphash"
	"time"
)

// unlimitedPoolTurns keeps a pool without a limit under PostgreSQL's default of 100 connections.
const unlimitedPoolTurns = 64

// turnCount is one for SQLite. On PostgreSQL it is most of the pool, so that
// batches and reads still find a connection when handlers have all they may.
func (d *DB) turnCount() int {
	if !d.postgres {
		return 1
	}
	size := cmp.Or(d.pool.Stats().MaxOpenConnections, unlimitedPoolTurns)
	return max(1, size-max(1, size/8))
}

// admit queues SQLite's writers and PostgreSQL's handlers first come, first
// served. SQLite's busy handler and database/sql's pool both pick a waiter by
// chance, which under load leaves a few waiting until they time out.
func (d *DB) admit(ctx context.Context, kind *Kind) (release func(), err error) {
	if d.postgres && kind != Handler {
		return func() {}, nil
	}
	turns := d.turns()
	select {
	case turns <- struct{}{}:
		return func() { <-turns }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

const (
	rowQueues = 512
	// rowWidth lets one transaction hold the row while a few stand ready at its lock.
	// With fewer, the next is often still on its way; each one more wakes at every commit.
	rowWidth = 4
	// rowPatience bounds a wait that PostgreSQL's deadlock detector cannot see.
	rowPatience = 100 * time.Millisecond
)

var rowSeed = maphash.MakeSeed()

// Queue waits behind this process's other transactions that named the row. It
// guards nothing: it only spares PostgreSQL a crowd on one row lock.
func (t *Tx) Queue(row string) {
	if t.turn != nil {
		return
	}
	turn := t.db.rows[maphash.String(rowSeed, row)%rowQueues]
	select {
	case turn <- struct{}{}:
		t.turn = turn
	case <-time.After(rowPatience):
	}
}

// crowded reports whether others share the queue in which t got its turn.
func (t *Tx) crowded() bool { return len(t.turn) > 1 }
