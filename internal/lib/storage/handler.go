package storage

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/problem"
)

// This file is the side of Tx that a handler uses: its own SQL, and the ledger's write that waits for it.

// Deferred is a write that waits until the handler's next statement, or until
// COMMIT if there is none, so that a busy payee is locked as briefly as possible.
type Deferred interface {
	Write(tx *Tx) error
}

// Defer makes write the deferred write, in a transaction that CanDefer.
func (t *Tx) Defer(write Deferred) { t.deferred = write }

// IsHandlers reports whether the transaction is one that Atomic began.
func (t *Tx) IsHandlers() bool { return t.kind != nil && t.kind.handler }

// CanDefer reports whether the transaction is a handler's, and sees each of its statements.
func (t *Tx) CanDefer() bool { return t.canDefer }

// Deferred returns the write that is waiting, or nil.
func (t *Tx) Deferred() Deferred { return t.deferred }

// Fail stops the transaction from committing, whatever its owner does with err.
func (t *Tx) Fail(err error) {
	if t.failed == nil {
		t.failed = err
	}
}

// Flush sends all that is waiting. A failure is kept, and stops the commit.
func (t *Tx) Flush() error {
	if write := t.deferred; write != nil && t.failed == nil {
		t.deferred = nil
		t.Fail(write.Write(t))
	}
	if t.failed == nil {
		t.Fail(t.send(context.Background()))
	}
	return NotDone(t.failed)
}

// AfterRollback has do run if a transaction that Write began is rolled back, unless it only lost
// a race. An error from do takes the place of Write's. In a joined transaction do never runs.
func (t *Tx) AfterRollback(do func() error) { t.afterRollback = append(t.afterRollback, do) }

// BeforeRetry is AfterRollback for a transaction that only lost a race or a lock, and would be run again.
func (t *Tx) BeforeRetry(do func() error) { t.beforeRetry = append(t.beforeRetry, do) }

func (t *Tx) rolledBack(cause error) error {
	if t == nil || cause == nil || problem.CodeOf(cause) == problem.OutcomeUnknown {
		return cause
	}
	steps := t.afterRollback
	if Retryable(cause) {
		steps = t.beforeRetry
	}
	for _, do := range steps {
		if err := do(); err != nil {
			return err
		}
	}
	return cause
}

// NoteHold records that the transaction has opened a hold, or closed one.
func (t *Tx) NoteHold(id string, open bool) {
	if t.openedHolds == nil {
		t.openedHolds = map[string]struct{}{}
	}
	if delete(t.openedHolds, id); open {
		t.openedHolds[id] = struct{}{}
	}
}

// OpenedHolds returns those that the transaction has opened and not closed.
func (t *Tx) OpenedHolds() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.openedHolds))
}

// LimitStatements does the deferred write, and then gives a handler's statements the limit of SharedCommit.
func (t *Tx) LimitStatements(timeout time.Duration) error {
	return t.Exclusive(func() error {
		if err := t.Flush(); err != nil {
			return err
		}
		return t.run(context.Background(), "limit_statements", nil, statementLimit(timeout))
	})
}

type batchKey struct{}

// AsBatch marks ctx as that of many independent requests in one transaction, which its owner runs again if it loses a race.
func AsBatch(ctx context.Context) context.Context { return context.WithValue(ctx, batchKey{}, true) }

// IsBatch reports whether ctx came from AsBatch.
func IsBatch(ctx context.Context) bool { return ctx.Value(batchKey{}) != nil }

type txKey struct{}

// WithTx marks ctx as that of a handler running inside tx.
func WithTx(ctx context.Context, tx *Tx) context.Context {
	return context.WithValue(ctx, txKey{}, tx)
}

// TxOf returns the transaction that WithTx put in ctx, or nil.
func TxOf(ctx context.Context) *Tx {
	tx, _ := ctx.Value(txKey{}).(*Tx)
	return tx
}

// InTx reports whether ctx is that of a handler running inside a transaction.
func InTx(ctx context.Context) bool { return ctx.Value(txKey{}) != nil }

// Queries is the part of *sqlx.Tx that cannot end the transaction.
type Queries interface {
	sqlx.ExtContext
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	GetContext(ctx context.Context, dest any, query string, args ...any) error
	SelectContext(ctx context.Context, dest any, query string, args ...any) error
	NamedExecContext(ctx context.Context, query string, arg any) (sql.Result, error)
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	StmtContext(ctx context.Context, stmt *sql.Stmt) *sql.Stmt
}

// Lend readies the transaction for one statement of the handler's own, and keeps other goroutines
// out until release. With forGood, later statements may pass us by, so nothing is deferred any more.
func (t *Tx) Lend(forGood bool) (_ Transaction, release func()) {
	t.mu.Lock()
	if !t.ended {
		t.canDefer = t.canDefer && !forGood
		if t.Flush() != nil {
			t.checkOpen()
		}
		t.exposed = true
	}
	return t.own, t.mu.Unlock
}

// Transaction returns the driver's side of a transaction that Write began.
func (t *Tx) Transaction() Transaction { return t.own }

var errRolledBack = errors.New("SQLite rolled the transaction back when one of the handler's statements failed")

// checkOpen notices that SQLite has rolled back by itself, as it does when a write is
// interrupted. Later statements would each commit alone. The transaction that this
// opens catches them, and is rolled back.
func (t *Tx) checkOpen() {
	if t.exposed && t.db.OneWriter() {
		if t.conn.Run(context.Background(), t.query("begin_again", nil)) == nil {
			t.Fail(errRolledBack)
		}
	}
}

// DriverName is as on *sqlx.Tx.
func (t *Tx) DriverName() string { return t.db.pool.DriverName() }

// Rebind is as on *sqlx.Tx.
func (t *Tx) Rebind(query string) string { return t.db.pool.Rebind(query) }

// BindNamed is as on *sqlx.Tx.
func (t *Tx) BindNamed(query string, arg any) (string, []any, error) {
	return t.db.pool.BindNamed(query, arg)
}

// ExecContext is as on *sqlx.Tx.
func (t *Tx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	own, release := t.Lend(false)
	defer release()
	return own.SQL().ExecContext(ctx, query, args...)
}

// NamedExecContext is as on *sqlx.Tx.
func (t *Tx) NamedExecContext(ctx context.Context, query string, arg any) (sql.Result, error) {
	own, release := t.Lend(false)
	defer release()
	return own.SQL().NamedExecContext(ctx, query, arg)
}

// QueryContext is as on *sqlx.Tx.
func (t *Tx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	own, release := t.Lend(false)
	defer release()
	return own.SQL().QueryContext(ctx, query, args...)
}

// QueryxContext is as on *sqlx.Tx.
func (t *Tx) QueryxContext(ctx context.Context, query string, args ...any) (*sqlx.Rows, error) {
	own, release := t.Lend(false)
	defer release()
	return own.SQL().QueryxContext(ctx, query, args...)
}

// QueryRowContext is as on *sqlx.Tx.
func (t *Tx) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	own, release := t.Lend(false)
	defer release()
	return own.SQL().QueryRowContext(ctx, query, args...)
}

// QueryRowxContext is as on *sqlx.Tx.
func (t *Tx) QueryRowxContext(ctx context.Context, query string, args ...any) *sqlx.Row {
	own, release := t.Lend(false)
	defer release()
	return own.SQL().QueryRowxContext(ctx, query, args...)
}

// GetContext is as on *sqlx.Tx.
func (t *Tx) GetContext(ctx context.Context, dest any, query string, args ...any) error {
	own, release := t.Lend(false)
	defer release()
	return own.SQL().GetContext(ctx, dest, query, args...)
}

// SelectContext is as on *sqlx.Tx.
func (t *Tx) SelectContext(ctx context.Context, dest any, query string, args ...any) error {
	own, release := t.Lend(false)
	defer release()
	return own.SQL().SelectContext(ctx, dest, query, args...)
}

// PrepareContext is as on *sqlx.Tx.
func (t *Tx) PrepareContext(ctx context.Context, query string) (*sql.Stmt, error) {
	own, release := t.Lend(true)
	defer release()
	return own.SQL().PrepareContext(ctx, query)
}

// StmtContext is as on *sqlx.Tx.
func (t *Tx) StmtContext(ctx context.Context, stmt *sql.Stmt) *sql.Stmt {
	own, release := t.Lend(true)
	defer release()
	return own.SQL().StmtContext(ctx, stmt)
}
