package blocked_test

import (
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/internal/lib/blocked"
	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/internal/testenv"
)

// lockedAndFree opens the accounts "locked" and "free", and returns the stranger's transaction that holds the first.
func lockedAndFree(t *testing.T) (db *storage.DB, stranger *sqlx.Tx) {
	env := testenv.Postgres(t)
	env.DB.MustExec(`INSERT INTO debitonce_accounts (id, unit, overdraft, opened_overdraft, external) VALUES ('locked', 'u', 0, 0, false), ('free', 'u', 0, 0, false)`)
	stranger = env.OpenDB(t).MustBeginTx(t.Context(), nil)
	stranger.MustExec(`SELECT 1 FROM debitonce_accounts WHERE id = 'locked' FOR UPDATE`)
	return storage.For(env.DB), stranger
}

func TestAWaitInVainLeavesOnlyTheLockedAccountBlocked(t *testing.T) {
	db, stranger := lockedAndFree(t)
	defer stranger.Rollback()
	accounts, both := blocked.New(db), []string{"locked", "free"}
	defer accounts.Close()

	accounts.Suspect(both...)
	if left, other := accounts.Wait(t.Context(), both, 200*time.Millisecond), accounts.First([]string{"free"}); left != "locked" || other != "" {
		t.Fatalf("%q and %q are blocked", left, other)
	}
	if err := stranger.Rollback(); err != nil {
		t.Fatal(err)
	}
	if left := accounts.Wait(t.Context(), both, time.Minute); left != "" || !accounts.Empty() {
		t.Errorf("%q is still blocked", left)
	}
}

func TestOnlyTheAccountsOfOurOwnSlowBatchAreWaitedOut(t *testing.T) {
	db, stranger := lockedAndFree(t)
	defer stranger.Rollback()
	accounts, left := blocked.New(db), make(chan string, 1)
	defer accounts.Close()

	err := db.Write(t.Context(), storage.SharedCommit(time.Minute), func(tx *storage.Tx) error {
		if _, err := tx.LockAccounts(t.Context(), []string{"free"}, nil, ""); err != nil {
			return err
		}
		time.Sleep(storage.SlowBatch)
		accounts.Suspect("free", "locked")
		go func() { left <- accounts.Wait(t.Context(), []string{"free"}, 200*time.Millisecond) }()
		if got := accounts.Wait(t.Context(), []string{"locked"}, 600*time.Millisecond); got != "locked" {
			t.Errorf("the wait for a stranger's account gave %q", got)
		}
		return nil
	})
	if got := <-left; err != nil || got != "" || len(db.HeldBySlowBatches()) > 0 {
		t.Errorf("the wait for our own gave %q, and %v are still held: %v", got, db.HeldBySlowBatches(), err)
	}
}
