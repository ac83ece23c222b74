package ledger

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/internal/database"
	"github.com/debitonce/debitonce/internal/testenv"
)

// withTwoAccounts is a PostgreSQL database that holds a and b, both without a floor.
func withTwoAccounts(t *testing.T) *sqlx.DB {
	t.Helper()
	db := testenv.Postgres(t).DB
	db.MustExec(`INSERT INTO debitonce_accounts (id, unit, overdraft, opened_overdraft, external) VALUES ('a', 'u', 0, 0, true), ('b', 'u', 0, 0, true)`)
	return db
}

// A batch's plans are cached, perhaps just after a vacuum found the tables
// empty. Each must still look rows up by key once the tables have grown.
func TestPlansMadeOnEmptyTablesGoByKey(t *testing.T) {
	t.Parallel()
	db := withTwoAccounts(t)
	db.MustExec(`VACUUM ANALYZE debitonce_accounts, debitonce_journal, debitonce_holds, debitonce_reserves`)
	var (
		parameter = regexp.MustCompile(`\$\d+`)
		scan      = regexp.MustCompile(`Scan .*on debitonce_`)
		byKey     = regexp.MustCompile(`(Index|Recheck) Cond`)
	)
	for _, s := range []*database.Statement{
		writeMany, writePayerFirst, writePayeeFirst, lastOne, lastFew,
		lockAccounts, lockPayer, selectExpired, selectLines, selectHolds, selectRefunded, deleteReserves, selectLocked, selectTerms,
	} {
		parameters := len(sortedSet(parameter.FindAllString(s.Postgres, -1)))
		var plan []string
		err := database.For(db).Write(t.Context(), database.Batch, func(tx *database.Tx) error {
			if _, err := tx.ExecContext(t.Context(), `PREPARE plan AS `+s.Postgres); err != nil {
				return err
			}
			if err := tx.SelectContext(t.Context(), &plan, `EXPLAIN EXECUTE plan(NULL`+strings.Repeat(", NULL", parameters-1)+`)`); err != nil {
				return err
			}
			_, err := tx.ExecContext(t.Context(), `DEALLOCATE plan`)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		for i, step := range plan {
			if scan.MatchString(step) && (i+1 == len(plan) || !byKey.MatchString(plan[i+1])) {
				t.Errorf("a whole table is read:\n%s", strings.Join(plan, "\n"))
			}
		}
	}
}

// Transfers in opposite directions would otherwise deadlock.
func TestOneLineLocksItsAccountsInOrder(t *testing.T) {
	t.Parallel()
	db := withTwoAccounts(t)
	for _, transfer := range []Transfer{{ID: "up", From: "a", To: "b", Amount: 1}, {ID: "down", From: "b", To: "a", Amount: 1}} {
		r, err := transfer.request()
		if err != nil {
			t.Fatal(err)
		}
		rival := db.MustBeginTx(t.Context(), nil)
		var rivalPID int
		if err := rival.Get(&rivalPID, `SELECT pg_backend_pid() FROM debitonce_accounts WHERE id = 'a' FOR UPDATE`); err != nil {
			t.Fatal(err)
		}
		written := make(chan error)
		go func() {
			// This kind waits for a lock as long as it takes.
			written <- database.For(db).Write(t.Context(), database.Migration, func(tx *database.Tx) error { return guess(t.Context(), tx, []*request{&r}) })
		}()
		testenv.Eventually(t, "the write to wait", func() (waits bool) {
			return rival.Get(&waits, `SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND $1 = ANY(pg_blocking_pids(pid)))`, rivalPID) == nil && waits
		})
		_, lockedEarly := rival.Exec(`SELECT FROM debitonce_accounts WHERE id = 'b' FOR UPDATE NOWAIT`)
		if err := errors.Join(lockedEarly, rival.Rollback(), <-written); err != nil {
			t.Errorf("%s: %v", transfer.ID, err)
		}
	}
}
