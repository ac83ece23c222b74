package middleware_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/sql/sqlite"
	"github.com/debitonce/debitonce/sql/store"
	"github.com/debitonce/debitonce/token"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func exampleDB() (db *sqlx.DB, remove func()) {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	db, err = sqlite.Open(context.Background(), filepath.Join(dir, "shop.db"))
	check(err)
	check(store.Migrate(context.Background(), db))
	return db, func() { check(db.Close()); check(os.RemoveAll(dir)) }
}

// userID stands for your own authentication.
func userID(*http.Request) string { return "wallet-1" }

func submit(h http.Handler, header, value string) {
	r, w := httptest.NewRequest(http.MethodPost, "/", nil), httptest.NewRecorder()
	r.Header.Set(header, value)
	h.ServeHTTP(w, r)
	fmt.Printf("%d %s, replayed: %t\n", w.Code, strings.TrimSpace(w.Body.String()), w.Header().Get(middleware.ReplayedHeader) != "")
}

func ExampleGuard_Wrap() {
	db, remove := exampleDB()
	defer remove()
	guard := middleware.New(db, userID, middleware.Config{})
	defer guard.Close()

	charges := 0
	charge := guard.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		charges++
		_, _ = fmt.Fprint(w, "charge ", charges)
	}))

	submit(charge, "Idempotency-Key", "first")
	submit(charge, "Idempotency-Key", "first")
	submit(charge, "Idempotency-Key", "second")
	// Output:
	// 200 charge 1, replayed: false
	// 200 charge 1, replayed: true
	// 200 charge 2, replayed: false
}

func ExampleEndpoint_Atomic() {
	ctx := context.Background()
	db, remove := exampleDB()
	defer remove()
	books := ledger.New(db, ledger.Config{})
	defer books.Close()
	for _, account := range []ledger.NewAccount{{ID: "wallet-1", Unit: "USD", Overdraft: 10000}, {ID: "water-co", Unit: "USD"}} {
		_, err := books.OpenAccount(ctx, account)
		check(err)
	}
	guard := middleware.New(db, userID, middleware.Config{})
	defer guard.Close()

	pay := guard.With(middleware.Route{Key: middleware.Token("pay-bill")}).Atomic(
		func(w http.ResponseWriter, r *http.Request, tx middleware.Tx) error {
			order := middleware.OrderOf(r.Context())
			receipt, err := books.In(tx).Transfer(r.Context(), ledger.Transfer{ID: order.Number, From: order.Payer, To: order.To, Amount: order.Amount})
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(w, "%s paid, balance %d", receipt.ID, receipt.Balance)
			return err
		})

	for range 2 { // two tabs, each with its own token
		checkout := httptest.NewRequest(http.MethodGet, "/bills/bill-7", nil)
		issued, err := guard.Issue(checkout, token.Order{Operation: "pay-bill", Number: "bill-7", To: "water-co", Amount: 4250})
		check(err)
		submit(pay, middleware.TokenHeader, issued.Token)
	}
	// Output:
	// 200 bill-7 paid, balance -4250, replayed: false
	// 200 bill-7 paid, balance -4250, replayed: true
}

func ExampleRecords_Resolve() {
	ctx := context.Background()
	db, remove := exampleDB()
	defer remove()
	guard := middleware.New(db, userID, middleware.Config{})
	defer guard.Close()
	answers := []int{http.StatusGatewayTimeout, http.StatusOK}
	charge := guard.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, http.StatusText(answers[0]), answers[0])
		answers = answers[1:]
	}))
	submit(charge, "Idempotency-Key", "k-1")
	submit(charge, "Idempotency-Key", "k-1")

	records := middleware.NewRecords(db)
	unknowns, err := records.Unknowns(ctx, 0, 100)
	check(err)
	check(records.Resolve(ctx, unknowns[0].ID, middleware.Resolution{Outcome: middleware.NotDone, By: "operator-1", Reason: "the provider has no such charge"}))
	submit(charge, "Idempotency-Key", "k-1")
	// Output:
	// 504 Gateway Timeout, replayed: false
	// 504 Gateway Timeout, replayed: true
	// 200 OK, replayed: false
}
