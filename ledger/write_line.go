package ledger

import (
	"context"

	"github.com/debitonce/debitonce/internal/database"
)

// This file writes a single leg on PostgreSQL, where setting up the arrays of
// writeMany would cost more than the write.

var (
	debit  = guardedChange("$6::text", "-$3::bigint", "$9::bigint", "$10::bigint", "$8::bigint", "$8")
	credit = guardedChange("$7::text", "$3", "$11::bigint", "$12::bigint", "$8", "$8")

	writePayerFirst = writeInOrder("payer", "payee")
	writePayeeFirst = writeInOrder("payee", "payer")

	// writeLast is for a payer that is locked, and a payee that others may hold.
	// Its INSERT always conflicts: after waiting for the row, an UPDATE would set
	// up its whole plan again, with everyone else queued behind it.
	//
	// Nobody reads its answer, so it divides by zero unless both accounts changed.
	// That also undoes the row it would make for a payee that was deleted by hand.
	writeLast = lineStatement(`INSERT INTO debitonce_accounts AS a (id, unit, overdraft, opened_overdraft, external)
		SELECT $7::text, '', 0, 0, false FROM payer ON CONFLICT (id) DO UPDATE`,
		`unit, balance`, `SELECT 1 / count(*) FROM payee WHERE unit <> ''`)
)

// lineStatement takes the start of the payee's update, the columns to return of both accounts, and a query over them.
func lineStatement(updatePayee, columns, query string) *database.Statement {
	returning := ` RETURNING moved_at, ` + columns
	return &database.Statement{Postgres: `WITH payer AS (` + updateAccounts + debit + returning + `),
		payee AS (` + updatePayee + credit + returning + `),
		posted AS (` + insertLines + ` SELECT $1::text, $2::int, $3, nullif($4::text, ''), nullif($5::text, ''), $6, $7,
			payer.balance, payee.balance, payer.moved_at, payee.moved_at, $8 FROM payer, payee) ` + query}
}

// writeInOrder returns the accounts in the order given, which also locks them in it.
func writeInOrder(first, second string) *database.Statement {
	const columns = writtenColumns + `, ` + database.PostgresNow
	return lineStatement(updateAccounts, writtenColumns, `SELECT 1, `+columns+` FROM `+first+` UNION ALL SELECT 2, `+columns+` FROM `+second)
}

// writeLine stores the book's one line, whose two accounts are changed.
func (b *book) writeLine(ctx context.Context, tx *database.Tx, changed []*account) error {
	l := b.lines[0]
	args := []any{
		l.id, l.number, l.amount, l.refundOf, l.metadata, l.from.ID, l.to.ID, b.stamp,
		l.from.change.held, l.from.change.version, l.to.change.held, l.to.change.version,
	}
	switch {
	case tx.CanCommitWith() && l.metadata == "":
		return tx.CommitWith(writeLast, args...)
	case l.from.locked && !l.to.locked:
		return tx.Run(ctx, writeLast, nil, args...)
	case changed[0] == l.from:
		return b.runWrite(ctx, tx, writePayerFirst, args, changed)
	default:
		return b.runWrite(ctx, tx, writePayeeFirst, args, changed)
	}
}
