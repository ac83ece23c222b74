// Package debitoncetest gives a test real books and a guard, with nothing to install.
package debitoncetest

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/jmoiron/sqlx"
	"go.uber.org/zap/zaptest"

	"github.com/debitonce/debitonce"
	"github.com/debitonce/debitonce/internal/lib/unguarded"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/sql/sqlite"
	"github.com/debitonce/debitonce/token"
)

// App is a debitonce.App on a new SQLite file. It logs to the test.
type App struct {
	*debitonce.App
	// DB is for the tables of your own.
	DB *sqlx.DB

	tb testing.TB
}

// New returns an App whose guard knows senders by caller. When the test ends it is
// closed, and the test fails if the books do not add up.
func New(tb testing.TB, caller func(*http.Request) string) *App {
	tb.Helper()
	db, err := sqlite.Open(tb.Context(), filepath.Join(tb.TempDir(), "books.db"))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = db.Close() })
	app, err := debitonce.Open(tb.Context(), db, debitonce.Config{Caller: caller, Logger: zaptest.NewLogger(tb)})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		app.Close()
		if report, err := app.Books.Verify(context.Background()); err != nil || !report.OK() {
			tb.Errorf("the books do not add up: %v, %v", report.Faults, err)
		}
	})
	return &App{App: app, DB: db, tb: tb}
}

// Fund opens an account if need be, and pays amount into it from an external account named "outside:" and the unit.
func (a *App) Fund(account, unit string, amount int64) {
	a.tb.Helper()
	ctx, outside := a.tb.Context(), "outside:"+unit
	opened := a.Books.OpenAccounts(ctx, ledger.NewAccount{ID: outside, Unit: unit, External: true}, ledger.NewAccount{ID: account, Unit: unit})
	err := errors.Join(opened[0].Err, opened[1].Err)
	if err == nil && amount != 0 {
		_, err = a.Books.Transfer(ctx, ledger.Transfer{ID: "fund-" + rand.Text(), From: outside, To: account, Amount: amount})
	}
	if err != nil {
		a.tb.Fatal(err)
	}
}

// Balance returns an account's balance, and fails the test if there is no such account.
func (a *App) Balance(account string) int64 {
	a.tb.Helper()
	found, err := a.Books.Account(a.tb.Context(), account)
	if err != nil {
		a.tb.Fatal(err)
	}
	return found.Balance
}

// WithToken returns a copy of r that carries a token for order, issued to r's sender, as a checkout page would send it.
func (a *App) WithToken(r *http.Request, order token.Order) *http.Request {
	a.tb.Helper()
	issued, err := a.Guard.Issue(r, order)
	if err != nil {
		a.tb.Fatal(err)
	}
	r = r.Clone(r.Context())
	r.Header.Set(middleware.TokenHeader, issued.Token)
	return r
}

// WithOrder returns a copy of r for which middleware.OrderOf gives order. It is for calling a handler or a Plan with no guard before it.
func WithOrder(r *http.Request, order token.Order) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), unguarded.OrderKey{}, order))
}
