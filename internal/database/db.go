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
	// writer queues this process's SQLite transactions in order, where SQLite's
	// own busy handler would have them sleep and race.
	writer chan struct{}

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
		detached := *pool // A copy, so that the entry does not keep its own key alive.
		shared, found = pools.LoadOrStore(key, &DB{
			pool:     &detached,
			postgres: !strings.Contains(pool.DriverName(), "sqlite"),
			writer:   make(chan struct{}, 1),
		})
		if !found {
			runtime.AddCleanup(pool, func(key weak.Pointer[sqlx.DB]) { pools.Delete(key) }, key)
		}
	}
	return shared.(*DB) //nolint:forcetypeassert // The map holds nothing else.
}

// Postgres reports whether the database is PostgreSQL rather than SQLite.
func (d *DB) Postgres() bool { return d.postgres }

// DisablePrepared stops the use of named prepared statements.
func (d *DB) DisablePrepared() { d.unprepared.Store(true) }
