package ledger

import (
	"context"
	"database/sql"
	"math"

	"github.com/debitonce/debitonce/internal/database"
)

// Account is an account as it stands. Expired holds count for nothing.
type Account struct {
	ID string
	// Unit is a currency, such as USD, or a kind of stock, such as sku-42.
	Unit    string
	Balance int64
	// Held is the part of Balance that open holds have set aside.
	Held int64
	// Available is what can be spent now: Balance - Held + Overdraft.
	Available int64
	// Overdraft is how far below zero the account may go.
	Overdraft int64
	// External marks the outside world, which has no floor.
	External bool
	// Frozen stops units going in or out. Holds can still be released.
	Frozen bool
	// Version rises with each operation that changes the account.
	Version int64
	// Replayed says that OpenAccount found it already opened.
	Replayed bool
}

func (a Account) withAvailable() Account {
	a.Available = saturatingAdd(a.Balance, a.Overdraft-a.Held)
	return a
}

func saturatingAdd(x, y int64) int64 {
	switch {
	case fits(x, y):
		return x + y
	case y > 0:
		return math.MaxInt64
	default:
		return math.MinInt64
	}
}

func selectAccountsWhere(now string) string {
	return `SELECT ` + accountColumns + `, CASE WHEN a.held = 0 THEN 0 ELSE (SELECT coalesce(sum(r.amount), 0)
		FROM debitonce_reserves r WHERE r.account = a.id AND r.expires_at > 0 AND r.expires_at <= (SELECT ` + now + `)) END
		FROM debitonce_accounts a WHERE a.id = `
}

var selectAccounts = &database.Statement{
	Postgres: selectAccountsWhere(database.PostgresNow) + anyOfFirst,
	SQLite:   selectAccountsWhere(database.SQLiteNow) + `$1`,
}

// Account returns one account, or not_found.
func (l *Ledger) Account(ctx context.Context, id string) (Account, error) {
	if err := CheckID("the account's id", id); err != nil {
		return Account{}, err
	}
	accounts, err := l.Accounts(ctx, id)
	account, found := accounts[id]
	if err == nil && !found {
		err = errNoAccount(id)
	}
	return account, err
}

// Accounts returns those of the accounts that exist, by id.
func (l *Ledger) Accounts(ctx context.Context, ids ...string) (map[string]Account, error) {
	accounts := make(map[string]Account, len(ids))
	err := l.readStored(ctx, selectAccounts, func(rows *sql.Rows) error {
		var (
			a       Account
			expired int64
		)
		err := scanAccount(rows, &a, &expired)
		a.Held -= expired
		accounts[a.ID] = l.withPending(a).withAvailable()
		return err
	}, possibleIDs(ids))
	if err != nil {
		return nil, err
	}
	return accounts, nil
}

// withPending adds the transaction's deferred changes, which writing them would
// show too, but at the price of locking the payees early.
func (l *Ledger) withPending(stored Account) Account {
	if l.tx == nil {
		return stored
	}
	p, _ := l.tx.Deferred().(*pending)
	if p == nil || p.accounts[stored.ID] == nil {
		return stored
	}
	a := p.accounts[stored.ID]
	if a.locked {
		return a.Account
	}
	stored.Balance += a.change.balance
	stored.Version += a.change.version
	return stored
}

// possibleIDs leaves out what cannot be an id, and would fail the query.
func possibleIDs(ids []string) []string {
	possible := make([]string, 0, len(ids))
	for _, id := range ids {
		if CheckID("id", id) == nil {
			possible = append(possible, id)
		}
	}
	return sortedSet(possible)
}
