package ledger

// These end a transaction on PostgreSQL, and may have to wait for a busy payee.
//
// They change it by an INSERT that always conflicts: after the wait an UPDATE would set
// up its whole plan again, with everyone else queued behind it. The row they propose
// must pass the table's constraints, and has the empty unit that no real account can.
//
// Nobody reads their answer, so they divide by zero unless every account changed.
// That also undoes the row they would make for an account that was deleted by hand.
var (
	lastOne = oneLine(byConflict(`$7::text`, `payer`), `SELECT 1 / count(*) FROM payee WHERE unit <> ''`)
	lastFew = manyLines(byConflict(`id`, `unnest($1::text[]) AS id`)+
		guardedChange("excluded.id", ofAccount("$2"), ofAccount("$3"), ofAccount("$4"), ofAccount("$5"), ofAccount("$6"))+`
		RETURNING array_position($1, a.id) AS n, unit, a.balance - `+ofAccount("$2")+` AS opening, a.moved_at - `+ofAccount("$6")+` AS shift`,
		`SELECT 1 / (count(*) / $7) FROM changed WHERE unit <> ''`)
)

// few bounds the accounts and lines of lastFew, which searches an array for each account.
const few = 16

func byConflict(id, from string) string {
	return `INSERT INTO debitonce_accounts AS a (id, unit, overdraft, opened_overdraft, external)
		SELECT ` + id + `, '', 0, 0, false FROM ` + from + ` ON CONFLICT (id) DO UPDATE`
}

// ofAccount is account a's value in one of changeColumns.
func ofAccount(column string) string {
	return `(` + column + `::bigint[])[array_position($1, a.id)]`
}
