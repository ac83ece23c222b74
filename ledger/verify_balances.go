package ledger

import (
	"context"
	"database/sql"

	"github.com/debitonce/debitonce/internal/database"
)

var (
	selectAccountPage = &database.Statement{Postgres: `SELECT ` + accountColumns + `, a.moved_at,
		(SELECT coalesce(sum(amount), 0) FROM debitonce_reserves r WHERE r.account = a.id AND r.expires_at > 0)
		FROM debitonce_accounts a WHERE a.id > $1 ORDER BY a.id LIMIT $2`}
	selectEntryPage = &database.Statement{Postgres: `SELECT * FROM (
			SELECT from_account AS account, from_at AS at, id, -amount AS amount, from_balance FROM debitonce_journal
			WHERE from_account IS NOT NULL AND (from_account, from_at) > ($1, $2) ORDER BY 1, 2 LIMIT $3) AS debits
		UNION ALL SELECT * FROM (
			SELECT to_account, to_at, id, amount, to_balance FROM debitonce_journal
			WHERE to_account IS NOT NULL AND (to_account, to_at) > ($1, $2) ORDER BY 1, 2 LIMIT $3) AS credits
		ORDER BY 1, 2 LIMIT $3`}
)

type auditedAccount struct {
	Account
	movedAt, reserved int64
}

type auditedEntry struct {
	account, transfer   string
	at, amount, balance int64
}

// pager walks a sorted table. fetch returns the page after a row.
type pager[Row any] struct {
	fetch func(after Row) ([]Row, error)
	page  []Row
	last  Row
	done  bool
	err   error
}

// peek returns the next row, or nil at the end or after an error.
func (p *pager[Row]) peek() *Row {
	if len(p.page) == 0 && !p.done {
		p.page, p.err = p.fetch(p.last)
		p.done = p.err != nil || len(p.page) < verifyPage
	}
	if len(p.page) == 0 || p.err != nil {
		return nil
	}
	return &p.page[0]
}

func (p *pager[Row]) take() Row {
	p.last, p.page = p.page[0], p.page[1:]
	return p.last
}

// balances walks the accounts and the entries side by side.
func (a *audit) balances(ctx context.Context) error {
	accounts := pager[auditedAccount]{fetch: func(after auditedAccount) (page []auditedAccount, err error) {
		err = a.read(ctx, selectAccountPage, func(rows *sql.Rows) error {
			var row auditedAccount
			err := scanAccount(rows, &row.Account, &row.movedAt, &row.reserved)
			page = append(page, row)
			return err
		}, after.ID, verifyPage)
		return page, err
	}}
	entries := pager[auditedEntry]{fetch: func(after auditedEntry) (page []auditedEntry, err error) {
		err = a.read(ctx, selectEntryPage, func(rows *sql.Rows) error {
			var row auditedEntry
			err := rows.Scan(&row.account, &row.at, &row.transfer, &row.amount, &row.balance)
			page = append(page, row)
			return err
		}, after.account, after.at, verifyPage)
		return page, err
	}}
	for {
		account, entry := accounts.peek(), entries.peek()
		switch {
		case accounts.err != nil:
			return accounts.err
		case entries.err != nil || account == nil && entry == nil:
			return entries.err
		case account == nil || entry != nil && entry.account < account.ID:
			id := entry.account
			a.addUp(id, &entries)
			a.fault(id, "account %q has entries, but does not exist", id)
		default:
			if sum, lastAt := a.addUp(account.ID, &entries); entries.err == nil {
				a.checkAccount(accounts.take(), sum, lastAt)
			}
		}
	}
}

// addUp takes the account's entries, checking each running balance.
func (a *audit) addUp(id string, entries *pager[auditedEntry]) (sum, lastAt int64) {
	reported := false
	for next := entries.peek(); next != nil && next.account == id; next = entries.peek() {
		e := entries.take()
		a.Entries++
		sum, lastAt = sum+e.amount, e.at
		if e.balance != sum && !reported {
			reported = true
			a.fault(id, "account %q shows a balance of %d after transfer %q, but its entries up to there sum to %d", id, e.balance, e.transfer, sum)
		}
	}
	return sum, lastAt
}

func (a *audit) checkAccount(row auditedAccount, sum, lastAt int64) {
	a.Accounts++
	id := row.ID
	if row.Balance != sum {
		a.fault(id, "account %q has a balance of %d, but its entries sum to %d", id, row.Balance, sum)
	} else if row.movedAt != lastAt {
		a.fault(id, "account %q last moved at %s, but has no entry then", id, timeOf(row.movedAt))
	}
	if row.Held != row.reserved {
		a.fault(id, "account %q has %d held, but its holds sum to %d", id, row.Held, row.reserved)
	}
	if !(&account{Account: row.Account}).covers(0) {
		a.fault(id, "account %q is below its floor: balance %d, held %d, overdraft %d", id, row.Balance, row.Held, row.Overdraft)
	}
}
