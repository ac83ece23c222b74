package ledger

import (
	"context"

	"github.com/debitonce/debitonce/internal/database"
	"github.com/debitonce/debitonce/problem"
)

// AccountChange sets whichever of its fields are not nil.
type AccountChange struct {
	Frozen    *bool
	Overdraft *int64
}

var updateAccount = &database.Statement{Postgres: `UPDATE debitonce_accounts SET frozen = $2, overdraft = $3, version = $4 WHERE id = $1`}

// UpdateAccount freezes or thaws an account, or changes its overdraft. An
// overdraft smaller than the part in use is refused with insufficient_funds.
func (l *Ledger) UpdateAccount(ctx context.Context, id string, change AccountChange) (Account, error) {
	if err := CheckID("the account's id", id); err != nil {
		return Account{}, err
	}
	if change.Overdraft != nil && *change.Overdraft < 0 {
		return Account{}, errOverdraft(*change.Overdraft)
	}
	var updated Account
	err := l.transact(ctx, func(ctx context.Context, tx *database.Tx) error {
		b := newBook(1)
		if _, err := b.lock(ctx, tx, []string{id}, nil, id); err != nil {
			return err
		}
		if err := b.freeExpired(ctx, tx, []string{id}); err != nil {
			return err
		}
		var err error
		if updated, err = changeAccount(id, b.accounts[id], change); err != nil {
			return err
		}
		if err := b.write(ctx, tx); err != nil {
			return err
		}
		return tx.Run(ctx, updateAccount, nil, id, updated.Frozen, updated.Overdraft, updated.Version)
	})
	if err != nil {
		return Account{}, err
	}
	return updated.withAvailable(), nil
}

func changeAccount(id string, current *account, change AccountChange) (Account, error) {
	if current == nil {
		return Account{}, errNoAccount(id)
	}
	a := *current
	if change.Frozen != nil {
		a.Frozen = *change.Frozen
	}
	if change.Overdraft != nil {
		a.Overdraft = *change.Overdraft
	}
	if !a.covers(0) {
		return Account{}, problem.New(problem.InsufficientFunds, "account %q is using more than an overdraft of %d; freeze it, or have it paid down first", id, a.Overdraft)
	}
	if a.Account != current.Account {
		a.Version++
	}
	return a.Account, nil
}

func errOverdraft(overdraft int64) error {
	return problem.New(problem.Invalid, "overdraft is %d, and must not be negative", overdraft)
}
