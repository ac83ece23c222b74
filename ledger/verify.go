package ledger

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/debitonce/debitonce/internal/database"
)

// MaxFaults is the most faults that a Report lists.
const MaxFaults = 100

const verifyPage = 5000

// Report is what Verify found.
type Report struct {
	// How many of each were checked.
	Accounts, Entries, Holds, Refunded int64
	// Faults lists the first MaxFaults, and FaultCount counts all.
	Faults     []Fault
	FaultCount int64
}

// OK reports whether the books are right.
func (r Report) OK() bool { return r.FaultCount == 0 }

// Fault is one thing wrong with the books.
type Fault struct {
	// Account is the account concerned, or "" if it is a whole unit.
	Account string
	// Detail is a sentence that names it.
	Detail string
}

func (f Fault) String() string { return f.Detail }

// Verify checks that each unit sums to zero, that every balance equals its
// entries and keeps to its floor, and that holds and refunds add up. It reads
// one snapshot in pages, so it runs under live traffic and in bounded memory.
// Wrong books are in the report; the error is for a check that could not finish.
func (l *Ledger) Verify(ctx context.Context) (Report, error) {
	var a audit
	err := l.db.Snapshot(ctx, func(tx *database.Tx) error {
		a.read = tx.Run
		for _, check := range []func(context.Context) error{a.balances, a.units, a.holds, a.refunds} {
			if err := check(ctx); err != nil {
				return database.NotDone(err)
			}
		}
		return nil
	})
	return a.Report, err
}

type audit struct {
	Report
	read reader
}

func (a *audit) fault(account, format string, args ...any) {
	if a.FaultCount++; a.FaultCount <= MaxFaults {
		a.Faults = append(a.Faults, Fault{Account: account, Detail: fmt.Sprintf(format, args...)})
	}
}

// SQLite's sum fails on overflow, so it adds the two halves of each balance apart.
var selectUnbalanced = &database.Statement{
	Postgres: `SELECT unit, sum(balance)::text FROM debitonce_accounts GROUP BY unit HAVING sum(balance) <> 0`,
	SQLite: `SELECT unit, format('%.0f', total(balance)) FROM debitonce_accounts GROUP BY unit
		HAVING sum(balance >> 32) + (sum(balance & 0xffffffff) >> 32) <> 0 OR sum(balance & 0xffffffff) & 0xffffffff <> 0`,
}

func (a *audit) units(ctx context.Context) error {
	return a.read(ctx, selectUnbalanced, func(rows *sql.Rows) error {
		var unit, sum string
		err := rows.Scan(&unit, &sum)
		a.fault("", "the accounts in unit %q sum to %s, not to zero", unit, sum)
		return err
	})
}
