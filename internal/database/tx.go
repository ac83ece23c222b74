package database

import (
	"context"
	"database/sql"
)

// Conn is what this package needs of a transaction that someone else began.
type Conn interface {
	querier
	StmtContext(ctx context.Context, stmt *sql.Stmt) *sql.Stmt
}

// Deferred is a write that waits until just before COMMIT, so that its rows
// are locked as briefly as possible.
type Deferred interface {
	// Flush writes what is pending, and forgets all it knew of the database.
	Flush(tx *Tx) error
}

// Tx is an open transaction, for one goroutine at a time. It meets store.Tx.
type Tx struct {
	db   *DB
	sql  userTx // nil in a joined transaction
	ours Conn
	kind *Kind
	// These are nil unless Write began the transaction.
	shortcuts *Shortcuts
	commit    func() error // sends COMMIT once, and keeps its result

	statements map[*Statement]*sql.Stmt
	exposed    bool // to a handler's own SQL
	canDefer   bool
	ending     bool // only the deferred write and COMMIT are left
	deferred   Deferred
	failed     error
	turn       chan struct{} // taken by Queue
}

// Join returns conn as a Tx. One that someone else began has no hook before
// its commit, so it defers nothing.
func (d *DB) Join(conn Conn) *Tx {
	if tx, ok := conn.(*Tx); ok {
		return tx
	}
	return &Tx{db: d, ours: conn}
}

// Postgres reports whether the database is PostgreSQL rather than SQLite.
func (t *Tx) Postgres() bool { return t.db.postgres }

// Kind returns what Write was given, or nil for any other transaction.
func (t *Tx) Kind() *Kind { return t.kind }

// Run executes s, and calls scan for each row; scan may be nil. Errors are the driver's.
func (t *Tx) Run(ctx context.Context, s *Statement, scan Scan, args ...any) error {
	t.checkOpen()
	stmt := t.statements[s]
	// A joined transaction may come from another pool, which would refuse our statements.
	if stmt == nil && t.sql != nil {
		if shared := t.db.cached(s); shared != nil {
			if t.statements == nil {
				t.statements = map[*Statement]*sql.Stmt{}
			}
			stmt = t.ours.StmtContext(ctx, shared) //nolint:sqlclosecheck // The transaction closes it.
			t.statements[s] = stmt
		}
	}
	return t.db.run(ctx, t.ours, stmt, s, scan, args)
}

// Defer makes write the transaction's deferred write. If it reports false the
// caller must write at once.
func (t *Tx) Defer(write Deferred) bool {
	if t.canDefer {
		t.deferred = write
	}
	return t.canDefer
}

// Deferred returns the write that is waiting, or nil.
func (t *Tx) Deferred() Deferred { return t.deferred }

// Fail stops the transaction from committing, whatever its owner does with err.
func (t *Tx) Fail(err error) {
	if t.failed == nil {
		t.failed = err
	}
}

// Flush does the deferred write now. Write calls it before COMMIT.
func (t *Tx) Flush() error {
	t.checkOpen()
	if write := t.deferred; write != nil && t.failed == nil {
		t.deferred = nil
		t.failed = write.Flush(t)
	}
	return t.failed
}

type txKey struct{}

// WithTx marks ctx as that of a handler running inside tx.
func WithTx(ctx context.Context, tx *Tx) context.Context {
	return context.WithValue(ctx, txKey{}, tx)
}

// InTx reports whether ctx is that of a handler running inside a transaction.
func InTx(ctx context.Context) bool { return ctx.Value(txKey{}) != nil }
