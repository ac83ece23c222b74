package middleware_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/problem"
)

func TestHandlersForALockedAccountLeaveTheConnectionsToOthers(t *testing.T) {
	t.Parallel()
	for _, locked := range []string{"wallet-1", "wallet-2"} { // the payer, then the payee
		env := testenv.Postgres(t)
		s := newShop(t, env, 1000)
		h := s.guard.Atomic(func(_ http.ResponseWriter, r *http.Request, tx middleware.Tx) error {
			from, to, _ := strings.Cut(r.Header.Get("Accounts"), " ")
			_, err := s.books.In(tx).Transfer(r.Context(), ledger.Transfer{ID: middleware.OrderOf(r.Context()).Number, From: from, To: to, Amount: 1})
			return err
		})
		tx := env.OpenDB(t).MustBeginTx(t.Context(), nil)
		defer tx.Rollback()
		tx.MustExec(`SELECT 1 FROM debitonce_accounts WHERE id = $1 FOR UPDATE`, locked)

		for i, got := range atOnce(120, func(i int) reply {
			if i%6 == 0 {
				return post(h, fmt.Sprint(i), "", "Accounts", "bank water-co")
			}
			return post(h, fmt.Sprint(i), "", "Accounts", "wallet-1 wallet-2")
		}) {
			if i%6 == 0 {
				got.wantFresh(t, http.StatusOK)
			} else if got.wantCode(t, problem.Unavailable); !strings.Contains(got.body, locked) && !strings.Contains(got.body, "wallet-1") {
				// A handler that waits for the payee keeps the payer locked, so either may be named.
				t.Fatalf("the refusal does not name the account: %v", got)
			}
		}
		if err := tx.Rollback(); err != nil {
			t.Fatal(err)
		}
		post(h, "1", "", "Accounts", "wallet-1 wallet-2").wantFresh(t, http.StatusOK)
	}
}

func TestHandlersWaitForASlowBatchOfOurOwn(t *testing.T) {
	t.Parallel()
	if testenv.Distributed() {
		return // Citus takes no trigger.
	}
	s := newShop(t, testenv.Postgres(t), 1000)
	orderToken := s.issue(bill("by-atomic"))
	slow := s.env.SlowWrite(t, "slow", func() error {
		_, err := s.books.Transfer(t.Context(), ledger.Transfer{ID: "slow", From: "wallet-1", To: "water-co", Amount: 1})
		return err
	})
	for _, got := range atOnce(2, func(i int) reply {
		if i == 0 {
			return s.pay(orderToken)
		}
		return post(s.guard.Pay(s.books, metered), "key", "", "Bill", "by-pay")
	}) {
		got.wantFresh(t, http.StatusCreated)
	}
	if err := <-slow; err != nil {
		t.Fatal(err)
	}
	s.want(799, 2)
}
