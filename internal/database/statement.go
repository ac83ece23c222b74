package database

import (
	"context"
	"database/sql"
)

// Statement is one piece of SQL. Keep it in a package variable: its address
// keys the cache of prepared statements. Both dialects take $1, $2 and so on.
//
// Arguments of type []string, Private, []int64 and [][]byte are columns of one
// length. PostgreSQL gets them as arrays. The SQLite text is run once for each
// row, with that row's values in their place.
type Statement struct {
	Postgres string
	// SQLite may be left empty if it is the same.
	SQLite string
}

// Scan reads the current row.
type Scan func(*sql.Rows) error

// Into returns a Scan for a statement that gives at most one row.
func Into(dest ...any) Scan {
	return func(rows *sql.Rows) error { return rows.Scan(dest...) }
}

// The database's clock in microseconds, as SQL. Unlike now(), it moves during
// a transaction, so it can be read after a lock is taken.
const (
	PostgresNow = `(date_part('epoch', clock_timestamp()) * 1000000)::bigint`
	SQLiteNow   = `CAST(unixepoch('subsec') * 1000000 AS INTEGER)`
)

func (d *DB) text(s *Statement) string {
	if d.postgres || s.SQLite == "" {
		return s.Postgres
	}
	return s.SQLite
}

// cached returns the prepared form of s, or nil after noting that it is wanted.
// It cannot be prepared here: that takes a second connection, and a
// transaction that waits for one can deadlock a full pool.
func (d *DB) cached(s *Statement) *sql.Stmt {
	if d.unprepared.Load() {
		return nil
	}
	if stmt, ok := d.prepared.Load(s); ok {
		return stmt.(*sql.Stmt) //nolint:forcetypeassert // The map holds nothing else.
	}
	d.wantedMu.Lock()
	defer d.wantedMu.Unlock()
	if d.wanted == nil {
		d.wanted = map[*Statement]struct{}{}
	}
	d.wanted[s] = struct{}{}
	return nil
}

// prepareWanted is called while the caller holds no connection.
func (d *DB) prepareWanted(ctx context.Context) {
	d.wantedMu.Lock()
	wanted := d.wanted
	d.wanted = nil
	d.wantedMu.Unlock()
	for s := range wanted {
		stmt, err := d.pool.PrepareContext(ctx, d.text(s)) //nolint:sqlclosecheck // It lives as long as the pool.
		if err != nil {
			return // The statement runs unprepared, and reports the error itself.
		}
		if _, twin := d.prepared.LoadOrStore(s, stmt); twin {
			_ = stmt.Close()
		}
	}
}

// Read runs a query outside any transaction, and calls scan for each row. Its
// errors carry the code unavailable, unless scan gave them another.
func (d *DB) Read(ctx context.Context, s *Statement, scan Scan, args ...any) error {
	if d.postgres && d.unprepared.Load() {
		// An unnamed statement takes two round trips, and outside a transaction
		// a pooler may send them to different servers.
		return d.Snapshot(ctx, func(tx *Tx) error { return NotDone(tx.Run(ctx, s, scan, args...)) })
	}
	d.prepareWanted(ctx)
	return NotDone(d.run(ctx, d.pool.DB, d.cached(s), s, scan, args))
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// run executes s through stmt, or as text on conn if stmt is nil.
func (d *DB) run(ctx context.Context, conn querier, stmt *sql.Stmt, s *Statement, scan Scan, args []any) error {
	once := func(args []any) (err error) {
		var rows *sql.Rows
		switch {
		case scan == nil && stmt != nil:
			_, err = stmt.ExecContext(ctx, args...)
		case scan == nil:
			_, err = conn.ExecContext(ctx, d.text(s), args...)
		case stmt != nil:
			rows, err = stmt.QueryContext(ctx, args...)
		default:
			rows, err = conn.QueryContext(ctx, d.text(s), args...)
		}
		if rows == nil {
			return err
		}
		defer func() { _ = rows.Close() }()
		for rows.Next() {
			if err := scan(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	}
	if d.postgres {
		return once(asArrays(args))
	}
	return eachRow(args, once)
}
