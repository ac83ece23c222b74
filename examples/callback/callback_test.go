package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/middleware"
)

const secret = "example"

// TestMain lets a test start this program as a process.
func TestMain(m *testing.M) {
	if os.Getenv("CALLBACK_RUN_MAIN") != "" {
		main()
	}
	m.Run()
}

func signed(url, key, status string, copyNumber int) *http.Request {
	body := fmt.Sprintf(`{"event":%d,"payment":"pay-1","status":%q,"wallet":"wallet-1","amount":2500}`, copyNumber, status)
	r, _ := http.NewRequest(http.MethodPost, url+"/callback", strings.NewReader(body))
	r.Header.Set("X-Signature", sign(key, []byte(body)))
	return r
}

func balance(t *testing.T, books *ledger.Ledger) int64 {
	wallet, err := books.Account(t.Context(), "wallet-1")
	if err != nil {
		t.Error(err)
	}
	return wallet.Balance
}

func TestForgeryAndPendingEventLeaveThePaymentOpen(t *testing.T) {
	env := testenv.SQLite(t)
	cmd := testenv.CommandAt(t, os.Args[0], "-listen", "127.0.0.1:0", "-db", env.DBURL)
	cmd.Env = append(cmd.Env, "CALLBACK_RUN_MAIN=1", "CALLBACK_SECRET="+secret)
	url := testenv.StartCommand(t, cmd).URL
	books := ledger.New(env.DB, ledger.Config{Logger: testenv.Logger(t)})
	defer books.Close()
	for i, step := range []struct {
		key, status string
		want        int
		balance     int64
	}{{"wrong", "succeeded", 401, 0}, {secret, "pending", 200, 0}, {secret, "succeeded", 200, 2500}, {secret, "succeeded", 200, 2500},
		{secret, "refunded", 400, 2500}, {"wrong", "succeeded", 401, 2500}} {
		response, err := http.DefaultClient.Do(signed(url, step.key, step.status, i))
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		if got := balance(t, books); response.StatusCode != step.want || got != step.balance {
			t.Fatalf("%+v: status %d, balance %d", step, response.StatusCode, got)
		}
	}
}

func TestATopUpThatSupportImportedIsAcknowledged(t *testing.T) {
	for amount, want := range map[int64]int{2500: http.StatusOK, 2400: http.StatusUnprocessableEntity} {
		testenv.EachDatabase(t, func(t *testing.T, env *testenv.Env) {
			books := ledger.New(env.DB, ledger.Config{})
			defer books.Close()
			guard := middleware.New(env.DB, provider, middleware.Config{Logger: testenv.Logger(t)})
			defer guard.Close()
			if err := openAccounts(t.Context(), books); err != nil {
				t.Fatal(err)
			}
			if _, err := books.Transfer(t.Context(), ledger.Transfer{ID: "top-up:pay-1", From: "bank", To: "wallet-1", Amount: amount}); err != nil {
				t.Fatal(err)
			}
			for i := range 2 {
				w := httptest.NewRecorder()
				callback(secret, guard, credit(books)).ServeHTTP(w, signed("", secret, "succeeded", i))
				if w.Code != want || (w.Body.String() == acknowledgement) != (want == http.StatusOK) || balance(t, books) != amount {
					t.Errorf("imported as %d, copy %d got %d %q, at a balance of %d", amount, i, w.Code, w.Body, balance(t, books))
				}
			}
		})
	}
}

func TestManyCopiesAtOnceAndTheFirstFails(t *testing.T) {
	testenv.Each(t, func(t *testing.T, env *testenv.Env) {
		books := ledger.New(env.DB, ledger.Config{Logger: testenv.Logger(t)})
		defer books.Close()
		guard := middleware.New(env.DB, provider, middleware.Config{Redis: env.Redis, Wait: time.Minute, Logger: testenv.Logger(t)})
		defer guard.Close()
		if err := openAccounts(t.Context(), books); err != nil {
			t.Fatal(err)
		}
		var runs, acknowledged atomic.Int64
		handler := callback(secret, guard, func(w http.ResponseWriter, r *http.Request, tx middleware.Tx) error {
			if err := credit(books)(w, r, tx); err != nil || runs.Add(1) > 1 {
				return err
			}
			return errors.New("failed after writing its acknowledgement")
		})
		var copies sync.WaitGroup
		for i := range 25 {
			copies.Go(func() {
				w := httptest.NewRecorder()
				if handler.ServeHTTP(w, signed("", secret, "succeeded", i)); strings.Contains(w.Body.String(), acknowledgement) {
					acknowledged.Add(1)
					if got := balance(t, books); got != 2500 {
						t.Errorf("acknowledged at a balance of %d", got)
					}
				}
			})
		}
		copies.Wait()
		if acknowledged.Load() != 24 || balance(t, books) != 2500 {
			t.Fatalf("%d acknowledged, balance %d", acknowledged.Load(), balance(t, books))
		}
	})
}
