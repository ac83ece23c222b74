package blocked_test

import (
	"testing"
	"time"

	"github.com/debitonce/debitonce/internal/lib/blocked"
	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/internal/testenv"
)

func TestAWaitInVainLeavesOnlyTheLockedAccountBlocked(t *testing.T) {
	env := testenv.Postgres(t)
	env.DB.MustExec(`INSERT INTO debitonce_accounts (id, unit, overdraft, opened_overdraft, external) VALUES ('locked', 'u', 0, 0, false), ('free', 'u', 0, 0, false)`)
	tx := env.OpenDB(t).MustBeginTx(t.Context(), nil)
	defer tx.Rollback()
	tx.MustExec(`SELECT 1 FROM debitonce_accounts WHERE id = 'locked' FOR UPDATE`)
	accounts, both := blocked.New(storage.For(env.DB)), []string{"locked", "free"}
	defer accounts.Close()

	accounts.Suspect(both...)
	if left, other := accounts.Wait(t.Context(), both, 200*time.Millisecond), accounts.First([]string{"free"}); left != "locked" || other != "" {
		t.Fatalf("%q and %q are blocked", left, other)
	}
	if err := tx.Rollback(); err != nil {
		t.Fatal(err)
	}
	if left := accounts.Wait(t.Context(), both, time.Minute); left != "" || !accounts.Empty() {
		t.Errorf("%q is still blocked", left)
	}
}
