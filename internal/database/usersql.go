package database

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/jmoiron/sqlx"
)

// This file is the side of Tx that a handler's own SQL goes through.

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

type userTx interface {
	Queries
	Commit() error
}

// before returns the transaction, ready for query. Deferring must not show, so
// it ends at the first SQL that names one of our tables or sets a savepoint.
func (t *Tx) before(query string) Queries {
	t.checkOpen()
	t.exposed = true
	if t.canDefer {
		if lower := strings.ToLower(query); strings.Contains(lower, "debitonce_") || strings.Contains(lower, "savepoint") {
			t.stopDeferring()
		}
	}
	return t.sql
}

var errRolledBack = errors.New("SQLite rolled the transaction back when one of the handler's statements failed")

// checkOpen notices that SQLite has rolled back by itself, as it does when a
// write is interrupted. Later statements would each commit alone. BEGIN succeeds
// only then, and the transaction it opens catches them and is rolled back.
func (t *Tx) checkOpen() {
	if t.exposed && !t.db.postgres {
		if _, err := t.sql.ExecContext(context.Background(), `BEGIN`); err == nil {
			t.Fail(errRolledBack)
		}
	}
}

func (t *Tx) stopDeferring() {
	t.canDefer = false
	_ = t.Flush() // A failure is kept, and stops the commit.
}

// DriverName is as on *sqlx.Tx.
func (t *Tx) DriverName() string { return t.sql.DriverName() }

// Rebind is as on *sqlx.Tx.
func (t *Tx) Rebind(query string) string { return t.sql.Rebind(query) }

// BindNamed is as on *sqlx.Tx.
func (t *Tx) BindNamed(query string, arg any) (string, []any, error) {
	return t.sql.BindNamed(query, arg)
}

// ExecContext is as on *sqlx.Tx.
func (t *Tx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return t.before(query).ExecContext(ctx, query, args...)
}

// NamedExecContext is as on *sqlx.Tx.
func (t *Tx) NamedExecContext(ctx context.Context, query string, arg any) (sql.Result, error) {
	return t.before(query).NamedExecContext(ctx, query, arg)
}

// QueryContext is as on *sqlx.Tx.
func (t *Tx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return t.before(query).QueryContext(ctx, query, args...)
}

// QueryxContext is as on *sqlx.Tx.
func (t *Tx) QueryxContext(ctx context.Context, query string, args ...any) (*sqlx.Rows, error) {
	return t.before(query).QueryxContext(ctx, query, args...)
}

// QueryRowContext is as on *sqlx.Tx.
func (t *Tx) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return t.before(query).QueryRowContext(ctx, query, args...)
}

// QueryRowxContext is as on *sqlx.Tx.
func (t *Tx) QueryRowxContext(ctx context.Context, query string, args ...any) *sqlx.Row {
	return t.before(query).QueryRowxContext(ctx, query, args...)
}

// GetContext is as on *sqlx.Tx.
func (t *Tx) GetContext(ctx context.Context, dest any, query string, args ...any) error {
	return t.before(query).GetContext(ctx, dest, query, args...)
}

// SelectContext is as on *sqlx.Tx.
func (t *Tx) SelectContext(ctx context.Context, dest any, query string, args ...any) error {
	return t.before(query).SelectContext(ctx, dest, query, args...)
}

// PrepareContext is as on *sqlx.Tx.
func (t *Tx) PrepareContext(ctx context.Context, query string) (*sql.Stmt, error) {
	return t.before(query).PrepareContext(ctx, query)
}

// StmtContext is as on *sqlx.Tx. The statement's text is out of sight, so it ends deferring.
func (t *Tx) StmtContext(ctx context.Context, stmt *sql.Stmt) *sql.Stmt {
	t.stopDeferring()
	return t.before("").StmtContext(ctx, stmt)
}
