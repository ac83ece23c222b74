package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/debitonce/debitonce/internal/database"
)

// The guarded UPDATE of account a by change c. The rules have checked the same,
// and the table's CHECK stands behind both.
const (
	// Entries are dated c.first_at to c.last_at. If the account already has a
	// later one they all shift past it, so that within an account time order is
	// commit order, and a statement's cursor cannot skip a late commit.
	applyChange = ` SET balance = a.balance + c.credit, held = a.held + c.reserved, version = a.version + c.steps,
		moved_at = CASE WHEN c.first_at = 0 THEN a.moved_at WHEN a.moved_at < c.first_at THEN c.last_at
			ELSE c.last_at + (a.moved_at + 1 - c.first_at) END`
	ifAllowed = ` WHERE a.id = c.account AND (c.first_at = 0 OR NOT a.frozen)
		AND (a.external OR a.balance + c.credit >= a.held + c.reserved - a.overdraft)`
	updateAccounts = `UPDATE debitonce_accounts AS a`
)

const (
	insertLines = `INSERT INTO debitonce_journal
		(id, line, amount, refund_of, metadata, from_account, to_account, from_balance, to_balance, from_at, to_at, at)`
	writtenColumns = `unit, balance, held, overdraft, external, frozen, version`
)

// guardedChange is the guarded UPDATE from its SET on, with these expressions for the columns of c.
func guardedChange(account, credit, reserved, steps, firstAt, lastAt string) string {
	return strings.NewReplacer("c.account", account, "c.credit", credit, "c.reserved", reserved,
		"c.steps", steps, "c.first_at", firstAt, "c.last_at", lastAt).Replace(applyChange + ifAllowed)
}

var (
	// With a FROM clause SQLite would build a temporary table for each account.
	updateSQLite = &database.Statement{SQLite: updateAccounts + guardedChange("$1", "$2", "$3", "$4", "$5", "$6") + `
		RETURNING id, ` + writtenColumns + `, ` + database.SQLiteNow + `, moved_at - $6`}
	insertSQLite = &database.Statement{SQLite: insertLines + ` VALUES ($1, $2, nullif($3, 0), nullif($4, ''), nullif($5, ''),
		nullif($6, ''), nullif($7, ''), iif($3, $8, NULL), iif($3, $9, NULL), iif($3, $10, NULL), iif($3, $11, NULL), $12)`}
)

// write stores the book's changes and, unless the transaction is ending, leaves in it the
// accounts as they now stand. It returns ErrRaced if the database no longer allows a change.
func (b *book) write(ctx context.Context, tx *database.Tx) error {
	changed := make([]*account, 0, len(b.accounts))
	for _, a := range b.accounts {
		if a.change.version != 0 || a.change.held != 0 {
			changed = append(changed, a)
		}
	}
	slices.SortFunc(changed, func(x, y *account) int { return cmp.Compare(x.ID, y.ID) })
	// Holds go first, to keep them out of the time that a payee is locked.
	err := b.writeHolds(ctx, tx)
	if err == nil && len(changed) > 0 {
		if tx.Postgres() {
			err = b.writePostgres(ctx, tx, changed)
		} else {
			err = b.writeSQLite(ctx, tx, changed)
		}
	}
	// A twin took an id, a credit overflowed, or the guard of lastOne or lastFew refused.
	if state := database.SQLState(err); database.UniqueViolation(err) || state == "22003" || state == "22012" {
		return fmt.Errorf("%w: %w", database.ErrRaced, err)
	}
	return err
}

func (b *book) writeSQLite(ctx context.Context, tx *database.Tx, changed []*account) error {
	shifts := make([]int64, 0, len(changed))
	err := tx.Run(ctx, updateSQLite, func(rows *sql.Rows) error {
		var (
			stored Account
			shift  int64
		)
		if err := scanAccount(rows, &stored, &b.now, &shift); err != nil {
			return err
		}
		b.accounts[stored.ID].Account, shifts = stored, append(shifts, shift)
		return nil
	}, b.changeColumns(changed)...)
	if err != nil || len(shifts) < len(changed) {
		return cmp.Or(err, database.ErrRaced)
	}
	times := make([]int64, len(b.lines))
	for i := range times {
		times[i] = b.stamp + int64(i)
	}
	args := b.lineColumns(func(a *account) int64 { return a.Balance - a.change.balance })
	args = append(args, b.sideColumns(func(a *account, i int) int64 { return times[i] + shifts[a.change.position-1] })...)
	return tx.Run(ctx, insertSQLite, nil, append(args, times)...)
}
