package ledger

import (
	"context"
	"database/sql"

	"github.com/debitonce/debitonce/internal/database"
)

// On PostgreSQL a write is one statement, so that a hot account is locked for one round trip and the commit.
var (
	// The BETWEEN is always true: it has the planner expect few changes, and so
	// find each account by index, in the order given.
	writeMany = manyLines(updateAccounts+applyChange+`
		FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[])
			WITH ORDINALITY AS c(account, credit, reserved, steps, first_at, last_at, n)`+ifAllowed+`
			AND c.n BETWEEN 1 AND $7::bigint
		RETURNING c.n, `+writtenColumns+`, a.balance - c.credit AS opening, a.moved_at - c.last_at AS shift`,
		selectWritten("n", "changed"))

	// The order of the query is the order of the locks.
	writePayerFirst = oneLine(updateAccounts, selectWritten("1", "payer")+` UNION ALL `+selectWritten("2", "payee"))
	writePayeeFirst = oneLine(updateAccounts, selectWritten("1", "payee")+` UNION ALL `+selectWritten("2", "payer"))
)

// selectWritten reads accounts back, each with its place among those changed.
func selectWritten(position, from string) string {
	return `SELECT ` + position + `, ` + writtenColumns + `, ` + database.PostgresNow + ` FROM ` + from
}

// manyLines puts the lines after the change of the accounts, and a query after both. It
// takes changeColumns, how many changes there must be, the time before the first line, and the lines.
func manyLines(changeAccounts, query string) *database.Statement {
	return &database.Statement{Postgres: `WITH changed AS (` + changeAccounts + `), posted AS (` + insertLines + `
		SELECT l.id, l.line, nullif(l.amount, 0), nullif(l.refund_of, ''), nullif(l.metadata, ''), nullif(l.payer, ''), nullif(l.payee, ''),
			base.opening[l.payer_n] + l.payer_sum, base.opening[l.payee_n] + l.payee_sum,
			base.shift[l.payer_n] + l.n + $8::bigint, base.shift[l.payee_n] + l.n + $8, l.n + $8
		FROM (SELECT array_agg(opening ORDER BY n), array_agg(shift ORDER BY n) FROM changed HAVING count(*) = $7::bigint) AS base(opening, shift),
			unnest($9::text[], $10::int[], $11::bigint[], $12::text[], $13::text[], $14::text[], $15::text[],
				$16::bigint[], $17::bigint[], $18::int[], $19::int[])
			WITH ORDINALITY AS l(id, line, amount, refund_of, metadata, payer, payee, payer_sum, payee_sum, payer_n, payee_n, n)
	) ` + query}
}

// oneLine is for a single leg, where setting up the arrays would cost more than the write.
// It takes the first seven of lineColumns, the line's time, and then for payer and payee the change in held and in version.
// changePayee runs up to the SET, and the query sees writtenColumns of payer and payee.
func oneLine(changePayee, query string) *database.Statement {
	debit := guardedChange("$6::text", "-$3::bigint", "$9::bigint", "$10::bigint", "$8::bigint", "$8")
	credit := guardedChange("$7::text", "$3", "$11::bigint", "$12::bigint", "$8::bigint", "$8")
	const returning = ` RETURNING moved_at, ` + writtenColumns
	return &database.Statement{Postgres: `WITH payer AS (` + updateAccounts + debit + returning + `),
		payee AS (` + changePayee + credit + returning + `),
		posted AS (` + insertLines + ` SELECT $1::text, $2::int, $3, nullif($4::text, ''), nullif(($5::text[])[1], ''), $6, $7,
			payer.balance, payee.balance, payer.moved_at, payee.moved_at, $8 FROM payer, payee) ` + query}
}

func (b *book) writePostgres(ctx context.Context, tx *database.Tx, changed []*account) error {
	if len(changed) == 2 && len(b.lines) == 1 && b.lines[0].from != nil {
		return b.writeOneLine(ctx, tx, changed)
	}
	args := append(b.changeColumns(changed), len(changed), b.stamp-1)
	args = append(args, b.lineColumns(func(*account) int64 { return 0 })...)
	args = append(args, b.sideColumns(func(a *account, _ int) int64 { return a.change.position })...)
	if tx.Ending() && max(len(changed), len(b.lines)) <= few {
		return tx.RunLast(ctx, lastFew, args...)
	}
	return b.writeAndRead(ctx, tx, writeMany, args, changed)
}

func (b *book) writeOneLine(ctx context.Context, tx *database.Tx, changed []*account) error {
	l := b.lines[0]
	args := []any{
		l.id, l.number, l.amount, l.refundOf, database.Private{l.metadata}, l.from.ID, l.to.ID, b.stamp,
		l.from.change.held, l.from.change.version, l.to.change.held, l.to.change.version,
	}
	switch {
	case tx.Ending():
		return tx.RunLast(ctx, lastOne, args...)
	case changed[0] == l.from:
		return b.writeAndRead(ctx, tx, writePayerFirst, args, changed)
	default:
		return b.writeAndRead(ctx, tx, writePayeeFirst, args, changed)
	}
}

func (b *book) writeAndRead(ctx context.Context, tx *database.Tx, statement *database.Statement, args []any, changed []*account) error {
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
