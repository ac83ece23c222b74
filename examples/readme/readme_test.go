// Package readme runs the Go snippet of the README.
package readme

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/middleware"
)

func userID(*http.Request) string { return "wallet-1" }

func routes(t *testing.T, db *sqlx.DB, mux *http.ServeMux, existingHandler http.Handler) *ledger.Ledger {
	t.Helper()
	books := ledger.New(db, ledger.Config{})
	guard := middleware.New(db, userID, middleware.Config{}) // userID names the caller of a request

	// Runs once for each Idempotency-Key; a retry gets the first response.
	mux.Handle("POST /charge", guard.Wrap(existingHandler))

	// The key, the debit, your own SQL on tx and the response commit together.
	mux.Handle("POST /bills/{id}/pay", guard.Atomic(func(w http.ResponseWriter, r *http.Request, tx middleware.Tx) error {
		bill := ledger.Transfer{ID: r.PathValue("id"), From: userID(r), To: "water-co", Amount: 4250}
		receipt, err := books.In(tx).Transfer(r.Context(), bill)
		if err != nil {
			return err // 402 if short of funds, 409 if already paid
		}
		return json.NewEncoder(w).Encode(receipt)
	}))
	t.Cleanup(books.Close)
	t.Cleanup(guard.Close)
	return books
}

func TestSnippetIsTheREADMEs(t *testing.T) {
	words := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return strings.Join(strings.Fields(string(text)), " ")
	}
	_, snippet, found := strings.Cut(words("../../README.md"), "```go ")
	if snippet, _, _ = strings.Cut(snippet, " ```"); !found || !strings.Contains(words("readme_test.go"), snippet) {
		t.Fatalf("the README's snippet is not the one tested here: %s", snippet)
	}
}

func TestSnippetPaysOnce(t *testing.T) {
	mux, charges := http.NewServeMux(), 0
	books := routes(t, testenv.SQLite(t).DB, mux, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { charges++ }))
	books.OpenAccounts(t.Context(), ledger.NewAccount{ID: "wallet-1", Unit: "USD", Overdraft: 5000}, ledger.NewAccount{ID: "water-co", Unit: "USD"})
	for _, step := range []struct {
		path, key string
		status    int
	}{
		{"/charge", "a", 200}, {"/charge", "a", 200},
		{"/bills/1/pay", "b", 200}, {"/bills/1/pay", "b", 200}, {"/bills/1/pay", "c", 409}, {"/bills/2/pay", "d", 402},
	} {
		r, w := httptest.NewRequest(http.MethodPost, step.path, nil), httptest.NewRecorder()
		r.Header.Set("Idempotency-Key", step.key)
		if mux.ServeHTTP(w, r); w.Code != step.status {
			t.Errorf("%+v was answered %d %s", step, w.Code, w.Body)
		}
	}
	if biller, err := books.Account(t.Context(), "water-co"); err != nil || biller.Balance != 4250 || charges != 1 {
		t.Fatalf("the biller has %d, %v; %d charges", biller.Balance, err, charges)
	}
}
