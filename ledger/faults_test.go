package ledger_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/problem"
)

func TestLostCommitIsUnknownUntilRepeated(t *testing.T) {
	t.Parallel()
	s := newShop(t, testenv.Postgres(t))
	s.wallet("w", 100)
	relayed, relay := s.env.RelayDB(t)
	books := newLedger(t, relayed.DB)
	for id, c := range map[string]struct {
		drop      func(string) <-chan struct{}
		committed bool
	}{"reply lost": {relay.DropReply, true}, "request lost": {relay.DropRequest, false}} {
		c.drop("COMMIT")
		_, err := books.Transfer(t.Context(), pay(id, "w", 50))
		wantCode(t, err, problem.OutcomeUnknown)
		if again, err := books.Transfer(t.Context(), pay(id, "w", 50)); err != nil || again.Replayed != c.committed {
			t.Fatalf("%s: the repeat got %+v, %v", id, again, err)
		}
	}
	s.wantBalance("w", 0, 0)
}

func TestDatabaseDownIsUnavailable(t *testing.T) {
	t.Parallel()
	s := newShop(t, testenv.Postgres(t))
	s.wallet("w", 100)
	relayed, relay := s.env.RelayDB(t)
	books := newLedger(t, relayed.DB)
	_, err := books.Transfer(t.Context(), pay("before", "w", 1))
	wantCode(t, err, "")
	relay.Refuse()
	for _, id := range []string{"before", "during"} {
		_, err = books.Transfer(t.Context(), pay(id, "w", 1))
		wantCode(t, err, problem.Unavailable)
	}
	relay.Heal()
	_, err = books.Transfer(t.Context(), pay("during", "w", 1))
	wantCode(t, err, "")
	s.wantBalance("w", 98, 0)
}

func TestASlowBatchOfOurOwnIsWaitedFor(t *testing.T) {
	t.Parallel()
	if testenv.Distributed() {
		return // Citus takes no trigger.
	}
	env := testenv.Postgres(t)
	s := newShop(t, env)
	s.wallet("w", 100)
	slow := env.SlowWrite(t, "slow", func() error { return s.Do(t.Context(), pay("slow", "w", 1))[0].Err })
	s.must(pay("bill", "w", 1))
	wantCode(t, <-slow, "")
	s.wantBalance("w", 98, 0)
}

func TestLockedAccountHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	s := newShop(t, testenv.Postgres(t))
	s.wallet("locked", 100)
	s.wallet("free", 100)
	tx := s.env.OpenDB(t).MustBeginTx(t.Context(), nil)
	defer tx.Rollback()
	tx.MustExec(`SELECT 1 FROM debitonce_accounts WHERE id = 'locked' FOR UPDATE`)

	// The second needs the first's credit, so it must wait its turn.
	inOrder := []ledger.Op{ledger.Transfer{ID: "gift", From: "locked", To: "free", Amount: 100}, pay("big", "free", 150)}
	waited := make(chan []ledger.Result)
	go func() { waited <- s.Do(t.Context(), inOrder...) }()
	wantOutcomes(t, race(50, func(i int) ledger.Result { return s.Do(t.Context(), pay(name("bill", i), "free", 1))[0] }), map[string]int{"done": 50})
	for _, result := range <-waited {
		if wantCode(t, result.Err, problem.Unavailable); !strings.Contains(result.Err.Error(), `account "locked"`) {
			t.Fatalf("the error does not name the account: %v", result.Err)
		}
	}

	if _, err := newLedger(t, s.env.DB).UpdateAccount(t.Context(), "locked", ledger.AccountChange{Frozen: new(true)}); !strings.Contains(err.Error(), `account "locked"`) {
		t.Fatalf("a change to the account: %v", err)
	}

	go func() { waited <- s.Do(t.Context(), inOrder...) }()
	wantCode(t, tx.Rollback(), "")
	for _, result := range <-waited {
		wantCode(t, result.Err, "")
	}
	s.wantBalance("biller", 200, 0)
}

func TestLockedAccountFailsOnlyTheRowsThatDependOnIt(t *testing.T) {
	t.Parallel()
	s := newShop(t, testenv.Postgres(t))
	for _, id := range []string{"locked", "payee-locked", "funded-by-it", "free"} {
		s.wallet(id, 10_000)
	}
	tx := s.env.OpenDB(t).MustBeginTx(t.Context(), nil)
	defer tx.Rollback()
	tx.MustExec(`SELECT 1 FROM debitonce_accounts WHERE id LIKE '%locked' FOR UPDATE`)

	ops := make([]ledger.Op, 3000)
	for i := range ops {
		ops[i] = pay(name("bill", i), "free", 1)
	}
	suffer := map[int]ledger.Op{
		5:    pay("from-locked", "locked", 1),
		6:    ledger.Transfer{ID: "to-locked", From: "free", To: "payee-locked", Amount: 1},
		7:    ledger.Transfer{ID: "gift", From: "locked", To: "funded-by-it", Amount: 1},
		2500: pay("needs-the-gift", "funded-by-it", 10_001),
		2501: ledger.Refund{ID: "back", Of: "needs-the-gift"},
	}
	for i, op := range suffer {
		ops[i] = op
	}
	for i, result := range s.Do(t.Context(), ops...) {
		if _, suffers := suffer[i]; suffers != (result.Err != nil) || suffers && problem.CodeOf(result.Err) != problem.Unavailable {
			t.Fatalf("row %d: %v", i, result.Err)
		}
	}
	s.wantBalance("biller", int64(len(ops)-len(suffer)), 0)
}

func TestRowTheDatabaseRejectsHarmsNoNeighbour(t *testing.T) {
	t.Parallel()
	s := newShop(t, testenv.Postgres(t))
	s.wallet("w", 100)
	s.exec(`ALTER TABLE debitonce_journal ADD CHECK (id <> 'bill-5')`)
	var ops []ledger.Op
	for i := range 9 {
		ops = append(ops, pay(name("bill", i), "w", 1))
	}
	for i, result := range s.Do(t.Context(), ops...) {
		if (result.Err != nil) != (i == 5) {
			t.Errorf("row %d: %v", i, result.Err)
		}
	}
	s.wantBalance("w", 92, 0)
}

func TestCallerWhoLeavesIsToldTheTruth(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		const count = 200
		s.wallet("w", count)
		errs := make([]error, count)
		race(count, func(i int) ledger.Result {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*20*time.Microsecond)
			defer cancel()
			_, errs[i] = s.Transfer(ctx, pay(name("bill", i), "w", 1))
			return ledger.Result{}
		})
		s.Close()
		s.refuse(pay("late", "w", 1), problem.Unavailable)
		for i, told := range errs {
			_, err := s.Receipt(t.Context(), name("bill", i))
			if problem.CodeOf(told) != problem.OutcomeUnknown && (told == nil) != (err == nil) {
				t.Errorf("bill %d: told %v, but the books say %v", i, told, err)
			}
		}
	})
}

func TestPoolOfOneConnectionIsEnough(t *testing.T) {
	eachWay(t, func(t *testing.T, s *shop, do func(ledger.Op) ledger.Result) {
		s.env.DB.SetMaxOpenConns(1)
		s.wallet("w", 100)
		wantOutcomes(t, race(20, func(i int) ledger.Result { return do(pay(name("bill", i), "w", 10)) }), map[string]int{"done": 10, "insufficient_funds": 10})
	})
}
