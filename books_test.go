package debitonce_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/debitonce/debitonce"
	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/problem"
	"github.com/debitonce/debitonce/sale"
	"github.com/debitonce/debitonce/sql/store"
	"github.com/debitonce/debitonce/token"
)

// threeBooks opens the default book and two named ones on one pool, each with the same accounts.
func threeBooks(t *testing.T, env *testenv.Env) []*debitonce.App {
	t.Helper()
	first, _ := env.Book(t)
	second, _ := env.Book(t)
	var apps []*debitonce.App
	for _, name := range []string{"", first, second} {
		app, err := debitonce.Open(t.Context(), env.DB, debitonce.Config{Caller: caller, Book: name, Redis: env.Redis})
		must(t, err)
		t.Cleanup(app.Close)
		for _, opened := range app.Books.OpenAccounts(t.Context(), ledger.NewAccount{ID: "wallet-1", Unit: "USD", Overdraft: 1000}, ledger.NewAccount{ID: "shop", Unit: "USD"}) {
			if must(t, opened.Err); opened.Account.Replayed {
				t.Fatalf("book %q had another's account", name)
			}
		}
		apps = append(apps, app)
	}
	return apps
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachBookHasItsOwnIDsAndBalances(t *testing.T) {
	t.Parallel()
	for _, driver := range testenv.Drivers {
		t.Run(driver.Name, func(t *testing.T) {
			apps := threeBooks(t, driver.Migrated(t, testenv.EmptyPostgres(t)))
			const payments = 40 // enough for the statements to be prepared
			for n := range payments {
				for i, app := range apps {
					paid, err := app.Books.Transfer(t.Context(), ledger.Transfer{ID: fmt.Sprint("bill-", n), From: "wallet-1", To: "shop", Amount: int64(i + 1)})
					if err != nil || paid.Replayed {
						t.Fatalf("book %d: %+v, %v", i, paid, err)
					}
				}
			}
			for i, app := range apps {
				shop, err := app.Books.Account(t.Context(), "shop")
				report, verifyErr := app.Books.Verify(t.Context())
				if err != nil || verifyErr != nil || shop.Balance != int64(payments*(i+1)) || !report.OK() {
					t.Errorf("book %d: %+v, %+v, %v, %v", i, shop, report, err, verifyErr)
				}
			}
		})
	}
}

func TestACursorWorksOnlyInItsBook(t *testing.T) {
	t.Parallel()
	apps, ctx := threeBooks(t, testenv.Postgres(t)), t.Context()
	for _, app := range apps {
		for _, result := range app.Books.Do(ctx,
			ledger.Transfer{ID: "t1", From: "wallet-1", To: "shop", Amount: 1}, ledger.Transfer{ID: "t2", From: "wallet-1", To: "shop", Amount: 1},
			ledger.Hold{ID: "h1", From: "wallet-1", To: "shop", Amount: 1}, ledger.Hold{ID: "h2", From: "wallet-1", To: "shop", Amount: 1}) {
			must(t, result.Err)
		}
	}
	for name, next := range map[string]func(app *debitonce.App, after string) (string, error){
		"entries": func(app *debitonce.App, after string) (string, error) {
			page, err := app.Books.Entries(ctx, "shop", ledger.Page{After: after, Limit: 1})
			return page.Next, err
		},
		"accounts": func(app *debitonce.App, after string) (string, error) {
			page, err := app.Books.ListAccounts(ctx, ledger.AccountQuery{After: after, Limit: 1})
			return page.Next, err
		},
		"transfers": func(app *debitonce.App, after string) (string, error) {
			page, err := app.Books.ListTransfers(ctx, ledger.TransferQuery{After: after, Limit: 1})
			return page.Next, err
		},
		"holds": func(app *debitonce.App, after string) (string, error) {
			page, err := app.Books.ListHolds(ctx, ledger.HoldQuery{After: after, Limit: 1})
			return page.Next, err
		},
		"events": func(app *debitonce.App, after string) (string, error) {
			page, err := app.Events.Read(ctx, after, 1)
			return page.Next, err
		},
	} {
		for i, from := range apps {
			cursor, err := next(from, "")
			if err != nil || cursor == "" {
				t.Fatalf("%s of book %d: %q, %v", name, i, cursor, err)
			}
			for j, in := range apps {
				if _, err := next(in, cursor); i == j && err != nil || i != j && !errors.Is(err, problem.Invalid) {
					t.Errorf("%s: book %d's cursor in book %d: %v", name, i, j, err)
				}
			}
		}
	}
}

func TestATokenWorksOnlyInItsBookEvenUnderOneSigningKey(t *testing.T) {
	t.Parallel()
	env := testenv.PostgresRedis(t)
	apps := threeBooks(t, env)
	for _, keys := range [][][]byte{nil, {[]byte(strings.Repeat("k", token.MinKeyBytes))}} {
		var services []*token.Service
		for _, app := range apps {
			service := token.New(app.DB, token.Config{Redis: env.Redis, SigningKeys: keys})
			defer service.Close()
			services = append(services, service)
		}
		for i, from := range services {
			issued, err := from.Issue(t.Context(), token.Order{Operation: "pay", Payer: "wallet-1", To: "shop", Amount: 1})
			must(t, err)
			for j, in := range services {
				if _, err := in.Verify(t.Context(), "pay", issued.Token, "wallet-1"); i == j && err != nil || i != j && !errors.Is(err, problem.TokenInvalid) {
					t.Errorf("book %d's token in book %d: %v", i, j, err)
				}
			}
		}
	}
}

func TestAStoredResponseIsReplayedOnlyInItsBook(t *testing.T) {
	t.Parallel()
	apps := threeBooks(t, testenv.PostgresRedis(t))
	for round := range 2 {
		for i, app := range apps {
			w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil)
			r.Header.Set(middleware.KeyHeader, "one-key")
			app.Guard.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, round, i) })).ServeHTTP(w, r)
			if w.Body.String() != fmt.Sprint(0, i) {
				t.Errorf("round %d in book %d got %d %s", round, i, w.Code, w.Body)
			}
		}
	}
}

func TestASaleSoldOutInOneBookSellsInTheNext(t *testing.T) {
	t.Parallel()
	for i, app := range threeBooks(t, testenv.PostgresRedis(t)) {
		_, err := app.Sales.Create(t.Context(), sale.Terms{ID: "drop", Quantity: 1})
		must(t, err)
		if order, err := app.Sales.Buy(t.Context(), sale.Purchase{Sale: "drop", ID: "o1", Buyer: "ann", Quantity: 1}); err != nil || order.Replayed {
			t.Fatalf("book %d: %+v, %v", i, order, err)
		}
		if _, err := app.Sales.Buy(t.Context(), sale.Purchase{Sale: "drop", ID: "o2", Buyer: "bob", Quantity: 1}); !errors.Is(err, problem.SoldOut) {
			t.Fatalf("book %d: %v", i, err)
		}
	}
}

func TestAGuardRefusesAnotherBooksLedger(t *testing.T) {
	t.Parallel()
	apps := threeBooks(t, testenv.Postgres(t))
	guard, books, bill := apps[1].Guard, apps[2].Books, ledger.Transfer{ID: "bill", From: "wallet-1", To: "shop", Amount: 1}
	for name, route := range map[string]http.Handler{
		"pay": guard.Pay(books, middleware.Payment{Plan: func(*http.Request) (ledger.Transfer, error) { return bill, nil }}),
		"atomic": guard.Atomic(func(_ http.ResponseWriter, r *http.Request, tx store.Tx) error {
			_, err := books.In(tx).Transfer(r.Context(), bill)
			return err
		}),
	} {
		if status := post(route, name); status != http.StatusInternalServerError {
			t.Errorf("%s answered %d", name, status)
		}
	}
	for i, app := range apps {
		if shop, err := app.Books.Account(t.Context(), "shop"); err != nil || shop.Balance != 0 {
			t.Errorf("book %d: %+v, %v", i, shop, err)
		}
	}
}

func TestOnlyCreateBookMakesABook(t *testing.T) {
	t.Parallel()
	env := testenv.Postgres(t)
	name := env.BookName(t)
	if _, err := debitonce.Open(t.Context(), env.DB, debitonce.Config{Caller: caller, Book: name}); !errors.Is(err, store.ErrNoBook) {
		t.Errorf("before it is made: %v", err)
	}
	var (
		twins   sync.WaitGroup
		created atomic.Int32
	)
	for range 4 {
		twins.Go(func() {
			if _, err := store.CreateBook(t.Context(), env.DB, name); err == nil {
				created.Add(1)
			} else if !errors.Is(err, store.ErrBookExists) {
				t.Error(err)
			}
		})
	}
	twins.Wait()
	if books, err := store.Books(t.Context(), env.DB); err != nil || created.Load() != 1 || len(books) != 1 || books[0].Name != name {
		t.Errorf("%d created it, and the list has %v, %v", created.Load(), books, err)
	}

	var role string
	must(t, env.DB.Get(&role, `SELECT current_user::text`))
	for _, bad := range []string{"", "Acme", `a"b`, "a'b", "a.b", "a b", "-a", "é", "a\n", "public", "pg_temp", "default", strings.Repeat("a", 64), role} {
		if _, err := store.CreateBook(t.Context(), env.DB, bad); !errors.Is(err, problem.Invalid) {
			t.Errorf("the name %q: %v", bad, err)
		}
	}
	if _, err := store.CreateBook(t.Context(), testenv.SQLite(t).DB, "acme"); err == nil || !strings.Contains(err.Error(), "a SQLite file is one book") {
		t.Errorf("on SQLite: %v", err)
	}
}
