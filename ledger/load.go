package ledger

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/debitonce/debitonce/internal/database"
)

const accountColumns = `a.id, a.unit, a.balance, a.held, a.overdraft, a.external, a.frozen, a.version`

// An array behind a sub-select is hidden from the planner, which then keeps one
// plan where it would plan each call anew.
const (
	eachOfFirst = `unnest((SELECT $1::text[])) AS k(id)`
	anyOfFirst  = `ANY((SELECT $1::text[])::text[])`
)

// lockStatement locks the accounts of one query and reads those of another. The
// last column tells whether id $3 is used, in a form that takes the index
// however small the table.
func lockStatement(locked, read string) string {
	return `SELECT ` + accountColumns + `, ` + database.PostgresNow + `, a.locked,
		coalesce((SELECT id FROM debitonce_journal WHERE id >= $3 ORDER BY id LIMIT 1) = $3, false)
		FROM (SELECT ` + accountColumns + `, true AS locked FROM ` + locked + `
			UNION ALL SELECT ` + accountColumns + `, false FROM debitonce_accounts a WHERE id = ` + read + `) a`
}

var (
	// $1 is locked in the order given.
	lockAccounts = &database.Statement{
		Postgres: lockStatement(eachOfFirst+`, LATERAL (SELECT * FROM debitonce_accounts WHERE id = k.id FOR NO KEY UPDATE) a`, `ANY((SELECT $2::text[])::text[])`),
		SQLite:   `SELECT ` + accountColumns + `, ` + database.SQLiteNow + `, true, true FROM debitonce_accounts a WHERE id = $1`,
	}
	lockPayer     = &database.Statement{Postgres: lockStatement(`(SELECT * FROM debitonce_accounts WHERE id = $1 FOR NO KEY UPDATE) a`, `$2`)}
	selectExpired = &database.Statement{
		Postgres: `SELECT r.hold, r.account, r.amount FROM ` + eachOfFirst + `,
			LATERAL (SELECT * FROM debitonce_reserves WHERE account = k.id AND expires_at > 0 AND expires_at <= $2 ORDER BY expires_at) r`,
		SQLite: `SELECT hold, account, amount FROM debitonce_reserves WHERE account = $1 AND expires_at <= $2`,
	}
)

// scanAccount reads accountColumns, then the rest into more.
func scanAccount(rows *sql.Rows, a *Account, more ...any) error {
	return rows.Scan(append([]any{&a.ID, &a.Unit, &a.Balance, &a.Held, &a.Overdraft, &a.External, &a.Frozen, &a.Version}, more...)...)
}

// apply follows findAccounts. It loads and locks what the requests need, and
// decides them. Payees are only read unless lockPayees is set.
func (b *book) apply(ctx context.Context, tx *database.Tx, requests []*request, lockPayees bool) error {
	refersBack := slices.ContainsFunc(requests, (*request).refersBack)
	payers, payees := accountsOf(requests)
	if lockPayees || !tx.Postgres() {
		payers, payees = sortedSet(append(payers, payees...)), nil
	}
	idUsed, err := b.lock(ctx, tx, payers, payees, requests[0].id)
	if err != nil {
		return err
	}
	if len(b.lines) == 0 {
		b.stamp = time.Now().UnixMicro()
	}
	holding := slices.DeleteFunc(payers, func(id string) bool { return b.accounts[id] == nil || b.accounts[id].Held == 0 })

	// The lock statement saw the journal as it was before waiting for its locks.
	// That will do for a success, which the unique index confirms when it is
	// written. It will not do for a refusal: a twin may just have paid.
	if len(requests) == 1 && !lockPayees && !refersBack && !idUsed && len(holding) == 0 {
		if b.decide(requests); requests[0].Err == nil {
			return nil
		}
	}
	if err := b.loadRecords(ctx, tx.Run, recordIDs(requests)); err != nil {
		return err
	}
	if refersBack {
		if b.findMoves(requests) {
			return database.ErrRaced
		}
		if err := b.loadRefunded(ctx, tx.Run, refundedIDs(requests)); err != nil {
			return err
		}
	}
	if err := b.freeExpired(ctx, tx, holding); err != nil {
		return err
	}
	b.decide(requests)
	return nil
}

func (b *book) lock(ctx context.Context, tx *database.Tx, lock, read []string, id string) (idUsed bool, err error) {
	statement, args := lockAccounts, []any{lock, read, id}
	if !tx.Postgres() {
		args = args[:1]
	} else if len(lock) == 1 && len(read) == 1 {
		statement, args = lockPayer, []any{lock[0], read[0], id}
	}
	var (
		stored Account
		now    int64
		locked bool
	)
	err = tx.Run(ctx, statement, func(rows *sql.Rows) error {
		if err := scanAccount(rows, &stored, &now, &locked, &idUsed); err != nil {
			return err
		}
		a := b.setStored(stored)
		a.locked = a.locked || locked
		b.now = max(b.now, now)
		return nil
	}, args...)
	return idUsed, err
}

// freeExpired is why holds need no sweeper: whoever locks an account frees
// what has expired in it, before the rules look.
func (b *book) freeExpired(ctx context.Context, tx *database.Tx, locked []string) error {
	if len(locked) == 0 {
		return nil
	}
	return tx.Run(ctx, selectExpired, func(rows *sql.Rows) error {
		var (
			expired reserve
			amount  int64
		)
		if err := rows.Scan(&expired.hold, &expired.account, &amount); err != nil {
			return err
		}
		b.free(expired, amount)
		return nil
	}, locked, b.now)
}
