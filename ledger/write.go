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

// writeMany is one statement, so that a hot account is locked for one round trip
// and the commit. It takes the changes, how many there must be, the time before
// the first line, and the lines. The BETWEEN is always true: it has the planner
// expect few changes, and so find each account by index, in the order given.
var writeMany = &database.Statement{Postgres: `WITH changed AS (` + updateAccounts + applyChange + `
		FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[])
			WITH ORDINALITY AS c(account, credit, reserved, steps, first_at, last_at, n)` + ifAllowed + `
			AND c.n BETWEEN 1 AND $7::bigint
		RETURNING c.n, ` + writtenColumns + `, a.balance - c.credit AS opening, a.moved_at - c.last_at AS shift
	), posted AS (` + insertLines + `
		SELECT l.id, l.line, nullif(l.amount, 0), nullif(l.refund_of, ''), nullif(l.metadata, ''), nullif(l.payer, ''), nullif(l.payee, ''),
			base.opening[l.payer_n] + l.payer_sum, base.opening[l.payee_n] + l.payee_sum,
			base.shift[l.payer_n] + l.n + $8::bigint, base.shift[l.payee_n] + l.n + $8, l.n + $8
		FROM (SELECT array_agg(opening ORDER BY n), array_agg(shift ORDER BY n) FROM changed HAVING count(*) = $7) AS base(opening, shift),
			unnest($9::text[], $10::int[], $11::bigint[], $12::text[], $13::text[], $14::text[], $15::text[],
				$16::bigint[], $17::bigint[], $18::int[], $19::int[])
			WITH ORDINALITY AS l(id, line, amount, refund_of, metadata, payer, payee, payer_sum, payee_sum, payer_n, payee_n, n)
	) SELECT n, ` + writtenColumns + `, ` + database.PostgresNow + ` FROM changed`}

var (
	// With a FROM clause SQLite would build a temporary table for each account.
	updateSQLite = &database.Statement{SQLite: updateAccounts + guardedChange("$1", "$2", "$3", "$4", "$5", "$6") + `
		RETURNING id, ` + writtenColumns + `, ` + database.SQLiteNow + `, moved_at - $6`}
	insertSQLite = &database.Statement{SQLite: insertLines + ` VALUES ($1, $2, nullif($3, 0), nullif($4, ''), nullif($5, ''),
		nullif($6, ''), nullif($7, ''), iif($3, $8, NULL), iif($3, $9, NULL), iif($3, $10, NULL), iif($3, $11, NULL), $12)`}
)

// write stores the book's changes, and leaves in it the accounts as they now
// stand. It returns ErrRaced if the database no longer allows a change.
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
		switch {
		case !tx.Postgres():
			err = b.writeSQLite(ctx, tx, changed)
		case len(changed) == 2 && len(b.lines) == 1 && b.lines[0].from != nil:
			err = b.writeLine(ctx, tx, changed)
		default:
			err = b.writePostgres(ctx, tx, changed)
		}
	}
	// A twin took an id, a credit overflowed, or the guard of writeLast refused.
	if state := database.SQLState(err); database.UniqueViolation(err) || state == "22003" || state == "22012" {
		return fmt.Errorf("%w: %w", database.ErrRaced, err)
	}
	return err
}

func (b *book) writePostgres(ctx context.Context, tx *database.Tx, changed []*account) error {
	args := append(b.changeColumns(changed), len(changed), b.stamp-1)
	args = append(args, b.lineColumns(func(*account) int64 { return 0 })...)
	args = append(args, b.sideColumns(func(a *account, _ int) int64 { return a.change.position })...)
	return b.runWrite(ctx, tx, writeMany, args, changed)
}

// runWrite runs a statement that returns each changed account, with its place in changed.
func (b *book) runWrite(ctx context.Context, tx *database.Tx, statement *database.Statement, args []any, changed []*account) error {
	var (
		n, now  int64
		stored  Account
		written int
	)
	dest := []any{&n, &stored.Unit, &stored.Balance, &stored.Held, &stored.Overdraft, &stored.External, &stored.Frozen, &stored.Version, &now}
	err := tx.Run(ctx, statement, func(rows *sql.Rows) error {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		stored.ID = changed[n-1].ID
		changed[n-1].Account, b.now = stored, max(b.now, now)
		written++
		return nil
	}, args...)
	if err == nil && written < len(changed) {
		return database.ErrRaced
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
