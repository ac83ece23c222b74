// Package store prepares a database for debitonce, and names the transaction
// type that its packages share. It links no driver: open a pool with the
// postgres or sqlite package beside it, or bring your own.
package store

import (
	"context"

	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/internal/database"
)

// Tx is an open transaction: a *sqlx.Tx, or the one that an Atomic handler is
// given. It has the ...Context methods of *sqlx.Tx, and no Commit or Rollback.
type Tx interface {
	database.Queries
}

// UsePrepared turns debitonce's named prepared statements on or off for db.
// They are faster, but unsafe behind a pooler in transaction mode that does not
// track them. They start off for a lib/pq pool of your own, and on otherwise.
func UsePrepared(db *sqlx.DB, on bool) { database.For(db).UsePrepared(on) }

var selectDurable = &database.Statement{
	Postgres: `SELECT current_setting('fsync') = 'on'`,
	SQLite:   `SELECT synchronous >= 2 FROM pragma_synchronous`,
}

// Durable reports whether a commit survives a power cut: fsync is on, or on
// SQLite, synchronous is FULL.
func Durable(ctx context.Context, db *sqlx.DB) (bool, error) {
	var durable bool
	err := database.For(db).Read(ctx, selectDurable, database.Into(&durable))
	return durable, err
}
