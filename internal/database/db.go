// Package database runs the project's SQL on a user's pool: transactions that
// end as done, not done or unknown, bulk arguments, and cached statements.
package database

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/jmoiron/sqlx"
)

// DB is what the packages share about one pool.
type DB struct {
	pool     *sqlx.DB
	postgres bool
	// turns admits transactions in their order of arrival; see admit.
	turns func() chan struct{}
	rows  [rowQueues]chan struct{}

	unprepared atomic.Bool
	prepared   sync.Map // *Statement to *sql.Stmt
	wantedMu   sync.Mutex
	wanted     map[*Statement]struct{}
}

var pools sync.Map // weak.Pointer[sqlx.DB] to *DB

// For returns the one DB of a pool.
func For(pool *sqlx.DB) *DB {
	key := weak.Make(pool)
	shared, found := pools.Load(key)
	if !found {
		// A copy, so that the entry does not keep its own key alive.
		if shared, found = pools.LoadOrStore(key, newDB(new(*pool))); !found {
			runtime.AddCleanup(pool, func(key weak.Pointer[sqlx.DB]) { pools.Delete(key) }, key)
		}
	}
	return shared.(*DB) //nolint:forcetypeassert // The map holds nothing else.
}

func newDB(pool *sqlx.DB) *DB {
	d := &DB{pool: pool, postgres: !strings.Contains(pool.DriverName(), "sqlite")}
	for i := range d.rows {
		d.rows[i] = make(chan struct{}, rowWidth)
	}
	d.turns = sync.OnceValue(func() chan struct{} { return make(chan struct{}, d.turnCount()) })
	// lib/pq numbers its statements from 1 on each connection, so through a
	// pooler a number could run another client's SQL. pgx names them by their text.
	d.unprepared.Store(d.postgres && !strings.Contains(pool.DriverName(), "pgx"))
	return d
}

// Postgres reports whether the database is PostgreSQL rather than SQLite.
func (d *DB) Postgres() bool { return d.postgres }

// UsePrepared turns named prepared statements on or off.
func (d *DB) UsePrepared(on bool) { d.unprepared.Store(!on) }
