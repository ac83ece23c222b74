package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"math"

	"github.com/debitonce/debitonce/internal/lib/batch"
	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/problem"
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
	// Closed stops them too. Only an empty account closes.
	Closed bool
	// Ceiling is the most that Balance may be, or nil.
	Ceiling *int64
	// Metadata is a JSON object, or nil.
	Metadata json.RawMessage
	// Version rises with each operation that changes the account.
	Version int64
	// Replayed says that OpenAccount found it already opened.
	Replayed bool
}

func publicAccount(a storage.DescribedAccount) Account {
	account := Account{
		ID: a.ID, Unit: a.Unit, Balance: a.Balance, Held: a.Held, Available: saturatingAdd(a.Balance, a.Overdraft-a.Held),
		Overdraft: a.Overdraft, External: a.External, Frozen: a.Frozen, Closed: a.Closed, Metadata: rawMetadata(a.Metadata), Version: a.Version,
	}
	if a.Ceiling.Valid {
		account.Ceiling = new(a.Ceiling.Int64)
	}
	return account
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

// accountsPerRead bounds a shared read, since each account may bring its metadata.
const accountsPerRead = 256

// Account returns one account, or not_found. Concurrent calls share a query, which starts after they do.
func (l *Ledger) Account(ctx context.Context, id string) (Account, error) {
	if err := CheckID("the account's id", id); err != nil {
		return Account{}, err
	}
	accounts, err := l.readAccount(ctx, id)
	row, found := accounts[id]
	if err != nil || !found {
		return Account{}, cmp.Or(err, errNoAccount(id))
	}
	return publicAccount(row), nil
}

// storedAccounts is accounts by id. Several callers may be reading it.
type storedAccounts map[string]storage.DescribedAccount

func (l *Ledger) readAccount(ctx context.Context, id string) (storedAccounts, error) {
	if l.tx != nil {
		return l.readAccounts(ctx, []string{id})
	}
	accounts, err := l.accountReads.Do(ctx, id)
	return accounts, onlyRead(err)
}

func (l *Ledger) accountsBatch(calls []*batch.Call[string, storedAccounts]) {
	accounts, err := l.readAccounts(context.Background(), sortedSet(mapped(calls, func(call *batch.Call[string, storedAccounts]) string { return call.In })))
	for _, call := range calls {
		call.Out, call.Err = accounts, err
	}
}

// Accounts returns those of the accounts that exist, by id.
func (l *Ledger) Accounts(ctx context.Context, ids ...string) (map[string]Account, error) {
	rows, err := l.readAccounts(ctx, possibleIDs(ids))
	if err != nil {
		return nil, err
	}
	accounts := make(map[string]Account, len(rows))
	for id, row := range rows {
		accounts[id] = publicAccount(row)
	}
	return accounts, nil
}

func (l *Ledger) readAccounts(ctx context.Context, ids []string) (storedAccounts, error) {
	accounts := make(storedAccounts, len(ids))
	return accounts, l.readStored(func(r storage.Reader) error {
		rows, err := r.Accounts(ctx, ids)
		for _, row := range rows {
			row.Account = l.withPending(row.Account)
			accounts[row.ID] = row
		}
		return err
	})
}

// withPending adds the transaction's deferred changes, which writing them would
// show too, but at the price of locking the payees early.
func (l *Ledger) withPending(stored storage.Account) storage.Account {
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

// NoCeiling removes the ceiling, when it is the Ceiling of an AccountChange.
const NoCeiling int64 = math.MaxInt64

// AccountChange sets whichever of its fields are not nil.
type AccountChange struct {
	Frozen    *bool
	Overdraft *int64
	Ceiling   *int64
	Closed    *bool
	// Metadata replaces the account's. An empty object removes it.
	Metadata json.RawMessage
}

// UpdateAccount changes an account's settings. It refuses an overdraft smaller than the part in use with
// insufficient_funds, a ceiling below the balance with over_ceiling, and closing an account that has
// a balance or open holds with not_empty.
func (l *Ledger) UpdateAccount(ctx context.Context, id string, change AccountChange) (Account, error) {
	metadata, err := canonicalMetadata(change.Metadata)
	if err := cmp.Or(CheckID("the account's id", id), checkLimit("overdraft", change.Overdraft), checkLimit("ceiling", change.Ceiling), err); err != nil {
		return Account{}, err
	}
	var updated storage.DescribedAccount
	err = l.transact(ctx, func(ctx context.Context, tx *storage.Tx) error {
		b := newBook(1)
		if err := l.committer.lockAlone(ctx, tx, b, id); err != nil {
			return err
		}
		if err := b.freeExpired(ctx, tx, []string{id}); err != nil {
			return err
		}
		rows, err := tx.Accounts(ctx, []string{id})
		if err != nil || b.accounts[id] == nil {
			return cmp.Or(err, errNoAccount(id))
		}
		current := storage.DescribedAccount{Account: b.accounts[id].Account, Metadata: rows[0].Metadata}
		if updated, err = changeAccount(current, change, metadata); err != nil {
			return err
		}
		if _, err := tx.ApplyChanges(ctx, b.changes()); err != nil {
			return err
		}
		if err := tx.UpdateAccount(ctx, updated); err != nil || updated == current {
			return err
		}
		if updated.Metadata != current.Metadata && updated.Metadata != "" {
			if err := tx.KeepAccountMetadata(ctx, updated); err != nil {
				return err
			}
		}
		return tx.RecordEvents(ctx, []storage.Event{accountEvent(storage.AccountChanged, publicAccount(updated), Actor(ctx))})
	})
	if err != nil {
		return Account{}, err
	}
	return publicAccount(updated), nil
}

func changeAccount(current storage.DescribedAccount, change AccountChange, metadata string) (storage.DescribedAccount, error) {
	a := current
	a.Frozen, a.Closed, a.Overdraft = *cmp.Or(change.Frozen, &a.Frozen), *cmp.Or(change.Closed, &a.Closed), *cmp.Or(change.Overdraft, &a.Overdraft)
	if change.Ceiling != nil {
		a.Ceiling = storedCeiling(change.Ceiling)
	}
	if len(change.Metadata) > 0 {
		a.Metadata = metadata
	}
	switch {
	case !(&account{Account: a.Account}).covers(0):
		return a, problem.New(problem.InsufficientFunds, "account %q is using more than an overdraft of %d; freeze it, or have it paid down first", a.ID, a.Overdraft)
	case overCeiling(&a.Account, 0):
		return a, problem.New(problem.OverCeiling, "account %q has more than a ceiling of %d; have it spent or paid out first", a.ID, a.Ceiling.Int64)
	case a.Closed && (a.Balance != 0 || a.Held != 0):
		return a, problem.New(problem.NotEmpty, "account %q has a balance or an open hold, and only an empty account closes", a.ID)
	case a != current:
		a.Version++
	}
	return a, nil
}

func storedCeiling(ceiling *int64) sql.NullInt64 {
	if ceiling == nil || *ceiling == NoCeiling {
		return sql.NullInt64{}
	}
	return sql.NullInt64{Int64: *ceiling, Valid: true}
}

func checkLimit(field string, limit *int64) error {
	if limit != nil && *limit < 0 {
		return problem.New(problem.Invalid, "%s is %d, and must not be negative", field, *limit)
	}
	return nil
}
