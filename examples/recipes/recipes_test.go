package recipes

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/debitonce/debitonce"
	"github.com/debitonce/debitonce/debitoncetest"
	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/problem"
)

type shop struct {
	t     *testing.T
	books *ledger.Ledger
}

// eachShop gives a test books in which account "w" was topped up by payment "p".
func eachShop(t *testing.T, funds int64, test func(ctx context.Context, s shop)) {
	testenv.EachDatabase(t, func(t *testing.T, env *testenv.Env) {
		s := shop{t, ledger.New(env.DB, ledger.Config{})}
		defer s.books.Close()
		for _, id := range []string{"bank", "w", "water-co", "fees"} {
			_, err := s.books.OpenAccount(t.Context(), ledger.NewAccount{ID: id, Unit: "USD", External: id == "bank"})
			s.want("", err)
		}
		s.want("", errOf(topUp(t.Context(), s.books, "p", "w", funds)))
		test(t.Context(), s)
		if report, err := s.books.Verify(t.Context()); err != nil || !report.OK() {
			t.Errorf("the books do not add up: %v, %v", report.Faults, err)
		}
	})
}

func errOf(_ ledger.Receipt, err error) error { return err }

func (s shop) want(code problem.Code, err error) {
	s.t.Helper()
	if problem.CodeOf(err) != code || code == "" && err != nil {
		s.t.Fatalf("got %v, want %q", err, code)
	}
}

func (s shop) wantBalance(id string, want int64) {
	s.t.Helper()
	if account, err := s.books.Account(s.t.Context(), id); err != nil || account.Balance != want {
		s.t.Errorf("%s has %d, want %d: %v", id, account.Balance, want, err)
	}
}

func (s shop) freeze(id string, frozen bool) {
	_, err := s.books.UpdateAccount(s.t.Context(), id, ledger.AccountChange{Frozen: &frozen})
	s.want("", err)
}

// race makes as many calls at once as want has outcomes.
func (s shop) race(want map[string]int, call func(i int) error) {
	s.t.Helper()
	var (
		calls sync.WaitGroup
		mu    sync.Mutex
		got   = map[string]int{}
		total int
	)
	for _, count := range want {
		total += count
	}
	for i := range total {
		calls.Go(func() {
			outcome := "done"
			if err := call(i); err != nil {
				outcome = string(problem.CodeOf(err))
			}
			mu.Lock()
			defer mu.Unlock()
			got[outcome]++
		})
	}
	if calls.Wait(); !maps.Equal(got, want) {
		s.t.Errorf("got %v, want %v", got, want)
	}
}

func TestATopUpIsCreditedOnce(t *testing.T) {
	eachShop(t, 100, func(ctx context.Context, s shop) {
		s.race(map[string]int{"done": 5}, func(int) error { return errOf(topUp(ctx, s.books, "q", "w", 50)) })
		s.want(problem.Mismatch, errOf(topUp(ctx, s.books, "q", "w", 51)))
		s.wantBalance("w", 150)
	})
}

func TestAFeeIsPaidWithItsBillOrNotAtAll(t *testing.T) {
	eachShop(t, 100, func(ctx context.Context, s shop) {
		s.want(problem.InsufficientFunds, errOf(payWithFee(ctx, s.books, "bill", "w", 100, 3)))
		s.wantBalance("w", 100)
		s.want("", errOf(payWithFee(ctx, s.books, "bill", "w", 90, 3)))
		s.want("", errOf(payWithFee(ctx, s.books, "free", "w", 7, 0)))
		s.want("", errOf(s.books.Refund(ctx, ledger.Refund{ID: "r", Of: "bill", Legs: []ledger.Leg{{From: "w", To: "water-co", Amount: 90}}})))
		s.wantBalance("w", 90)
		s.wantBalance("fees", 3)
		if order, err := s.books.Order(ctx, "bill"); err != nil || order.State != ledger.Paid {
			t.Errorf("with its fee kept, the order is %s: %v", order.State, err)
		}
	})
}

func TestADailyLimitHolds(t *testing.T) {
	eachShop(t, 10_000_00, func(ctx context.Context, s shop) {
		spend := func(bill, day string) error { return payWithinLimit(ctx, s.books, bill, "w", day, 100_00) }
		s.want("", spend("first", "2030-01-01"))
		s.race(map[string]int{"done": 4, "over_ceiling": 4}, func(i int) error { return spend(fmt.Sprint("bill-", i), "2030-01-01") })
		s.want("", errOf(refund(ctx, s.books, "first")))
		s.want("", spend("after the refund", "2030-01-01"))
		s.want("", spend("next day", "2030-01-02"))
		s.wantBalance("water-co", 600_00)
	})
}

func TestARefundedBillIsPaidAgainOnce(t *testing.T) {
	eachShop(t, 100, func(ctx context.Context, s shop) {
		pay := func(attempt string) (ledger.Receipt, error) { return payBill(ctx, s.books, attempt, "bill", "w", 40) }
		s.want("", errOf(pay("first")))
		s.want(problem.Duplicate, errOf(pay("early")))
		s.race(map[string]int{"done": 3}, func(int) error { return errOf(refund(ctx, s.books, "first")) })
		if late, err := pay("first"); err != nil || late.State != ledger.Refunded {
			t.Errorf("a late copy got %+v, %v", late, err)
		}
		s.wantBalance("w", 100)
		s.race(map[string]int{"done": 1, "duplicate": 3}, func(i int) error { return errOf(pay(fmt.Sprint("again-", i))) })
		s.wantBalance("w", 60)
	})
}

func TestAChargebackBecomesADebtThatTopUpsRepayOnce(t *testing.T) {
	eachShop(t, 100, func(ctx context.Context, s shop) {
		s.want("", errOf(payBill(ctx, s.books, "try", "bill", "w", 70)))
		s.freeze("w", true)
		for range 2 {
			if receipt, err := chargeBack(ctx, s.books, "d", "p", "w"); err != nil || receipt.Shortfall != 70 {
				t.Fatalf("got %+v, %v", receipt, err)
			}
		}
		s.wantBalance("w", 0)
		s.wantBalance("debt:w", -70)
		s.freeze("w", false)
		s.race(map[string]int{"done": 10}, func(i int) error { return topUpAndRecover(ctx, s.books, fmt.Sprint(i%5), "w", 30) })
		s.wantBalance("debt:w", 0)
		s.wantBalance("w", 80)
	})
}

func TestATopUpThatRepaidADebtIsChargedBackToo(t *testing.T) {
	eachShop(t, 100, func(ctx context.Context, s shop) {
		s.want("", errOf(payBill(ctx, s.books, "try-1", "bill-1", "w", 70)))
		s.want("", errOf(chargeBack(ctx, s.books, "d1", "p", "w")))
		s.want("", topUpAndRecover(ctx, s.books, "q", "w", 100))
		s.want("", errOf(payBill(ctx, s.books, "try-2", "bill-2", "w", 20)))
		s.want("", errOf(chargeBack(ctx, s.books, "d2", "q", "w")))
		s.wantBalance("bank", 0)
		s.wantBalance("w", 0)
		s.wantBalance("debt:w", -90)
	})
}

func userID(*http.Request) string { return "wallet-1" }

func routes(app *debitonce.App) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /bills/{id}/pay", app.Guard.Pay(app.Books, middleware.Payment{Plan: func(r *http.Request) (ledger.Transfer, error) {
		return ledger.Transfer{ID: r.PathValue("id"), From: userID(r), To: "water-co", Amount: 42_50}, nil
	}}))
	return mux
}

func TestBillIsPaidOnce(t *testing.T) {
	app := debitoncetest.New(t, userID)
	app.Fund("wallet-1", "USD", 100_00)
	app.Fund("water-co", "USD", 0)
	handler := routes(app.App)

	for range 2 {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/bills/bill-1/pay", nil)
		r.Header.Set("Idempotency-Key", "key-1")
		if handler.ServeHTTP(w, r); w.Code != http.StatusOK {
			t.Fatalf("got %d %s", w.Code, w.Body)
		}
	}
	if balance := app.Balance("wallet-1"); balance != 57_50 {
		t.Errorf("the wallet has %d", balance)
	}
}

func TestAClientRetriesUntilItsAnswerIsFinal(t *testing.T) {
	app := debitoncetest.New(t, userID)
	app.Fund("wallet-1", "USD", 50_00)
	app.Fund("water-co", "USD", 0)
	var calls atomic.Int64
	handler := routes(app.App)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch call := calls.Add(1); {
		case call == 1: // It pays, and the answer is lost.
			handler.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		case call == 2:
			problem.Write(w, problem.InProgress)
		case r.URL.Path == "/signed-out":
			problem.Write(w, problem.Unauthorized)
		case call == 3, r.URL.Path == "/down":
			http.Error(w, "<h1>Bad Gateway</h1>", http.StatusBadGateway)
		default:
			handler.ServeHTTP(w, r)
		}
	}))
	defer server.Close()

	for i, want := range []int{http.StatusOK, http.StatusPaymentRequired} {
		if status, answer, err := post(t.Context(), server.Client(), fmt.Sprint(server.URL, "/bills/", i, "/pay"), fmt.Sprint(i), nil); status != want {
			t.Errorf("got %d %s, %v", status, answer, err)
		}
	}
	if balance := app.Balance("wallet-1"); balance != 7_50 || calls.Load() != 5 {
		t.Errorf("the wallet has %d after %d calls", balance, calls.Load())
	}
	if status, _, err := post(t.Context(), server.Client(), server.URL+"/signed-out", "k", nil); err == nil {
		t.Errorf("it took %d for a final answer", status)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if status, _, err := post(ctx, server.Client(), server.URL+"/down", "k", nil); err == nil {
		t.Errorf("with no final answer it gave %d", status)
	}
}
