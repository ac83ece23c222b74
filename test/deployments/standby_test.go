package deployments

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/problem"
	"github.com/debitonce/debitonce/sale"
	"github.com/debitonce/debitonce/token"
)

// lonePrimary is a server whose synchronous standby can be taken away. It is set to
// synchronous_commit = local and hides warnings, neither of which may weaken a payment.
type lonePrimary struct {
	t     *testing.T
	admin *sqlx.DB
}

const waitingForStandby = ` FROM pg_stat_activity WHERE wait_event = 'SyncRep'`

func (p lonePrimary) setStandby(name string) {
	p.t.Helper()
	p.admin.MustExec(`ALTER SYSTEM SET synchronous_standby_names = '` + name + `'`)
	p.admin.MustExec(`SELECT pg_reload_conf()`)
	if name == "" {
		return
	}
	// The setting has reached the server's own processes once a commit waits.
	testenv.Eventually(p.t, "commits to wait", func() bool {
		return !errors.Is(p.waits(func() error {
			_, err := p.admin.Exec(`BEGIN; SET LOCAL synchronous_commit = on; CREATE TABLE probe (); DROP TABLE probe; COMMIT`)
			return err
		}, "pg_terminate_backend"), errAnswered)
	})
}

var errAnswered = errors.New("it was answered without waiting for the standby")

// waits runs call, ends its first wait for the standby by signal, and terminates any later one.
func (p lonePrimary) waits(call func() error, signal string) (result error) {
	p.t.Helper()
	done, waited := make(chan error, 1), false
	go func() { done <- call() }()
	testenv.Eventually(p.t, "an answer", func() bool {
		select {
		case result = <-done:
			return true
		default:
		}
		var signalled int
		check(p.t, p.admin.Get(&signalled, `SELECT count(`+signal+`(pid))`+waitingForStandby))
		if signalled > 0 {
			waited, signal = true, "pg_terminate_backend"
		}
		return false
	})
	if !waited {
		return errAnswered
	}
	return result
}

func TestNoSuccessUntilTheStandbyHasIt(t *testing.T) {
	t.Parallel()
	server := testenv.PrivatePostgres(t, "synchronous_commit=local", "client_min_messages=error")
	primary := lonePrimary{t: t, admin: testenv.OpenDB(t, server.URL())}
	for _, driver := range testenv.Drivers {
		t.Run(driver.Name, func(t *testing.T) {
			primary.t = t
			database := strings.NewReplacer(".", "_", "-", "_").Replace(strings.ToLower(driver.Name))
			primary.admin.MustExec(`CREATE DATABASE ` + database)
			writes := writesOn(t, driver.Migrated(t, strings.Replace(server.URL(), "/postgres?", "/"+database+"?", 1)).DB)
			primary.setStandby("absent")
			for name, write := range writes {
				// The first commit becomes visible without the standby, and the rest are its repeats.
				for i, signal := range []string{"pg_cancel_backend", "pg_terminate_backend", "pg_cancel_backend"} {
					if err := primary.waits(write, signal); !errors.Is(err, problem.OutcomeUnknown) {
						t.Errorf("%s, try %d: %v", name, i+1, err)
					}
				}
			}
			primary.setStandby("")
			for name, write := range writes {
				if err := write(); err != nil && !errors.Is(err, ledger.ErrAlreadyDone) {
					t.Errorf("%s, with the standby no longer needed: %v", name, err)
				}
			}
		})
	}
}

// Wrap's commit can be a single statement, with no transaction around it to make the settings.
func TestWrapWaitsForTheStandby(t *testing.T) {
	t.Parallel()
	server := testenv.PrivatePostgres(t, "synchronous_commit=local", "client_min_messages=error")
	primary := lonePrimary{t: t, admin: testenv.OpenDB(t, server.URL())}
	guard := middleware.New(testenv.Migrated(t, server.URL()).DB, func(*http.Request) string { return "me" }, middleware.Config{Logger: testenv.Logger(t)})
	t.Cleanup(guard.Close)
	running, standbyGone, answer := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	send := post("k", guard.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(running)
		<-standbyGone
		w.WriteHeader(http.StatusOK)
	})))
	go func() { answer <- send() }()
	<-running
	primary.setStandby("absent")
	first := func() error { close(standbyGone); return <-answer }
	for i, write := range []func() error{first, send, send} {
		if err := primary.waits(write, "pg_cancel_backend"); !errors.Is(err, problem.OutcomeUnknown) {
			t.Errorf("try %d: %v", i+1, err)
		}
	}
	primary.setStandby("")
	check(t, send())
}

func post(key string, handler http.Handler) func() error {
	return func() error {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil)
		r.Header.Set(middleware.KeyHeader, key)
		if handler.ServeHTTP(w, r); w.Code == http.StatusOK {
			return nil
		} else if strings.Contains(w.Body.String(), string(problem.OutcomeUnknown)) {
			return problem.OutcomeUnknown
		}
		return errors.New(w.Body.String())
	}
}

// writesOn returns a write through each interface that answers a repeat from what it reads.
func writesOn(t *testing.T, db *sqlx.DB) map[string]func() error {
	ctx := context.Background()
	books := ledger.New(db, ledger.Config{})
	sales := sale.New(db, books, sale.Config{})
	guard := middleware.New(db, func(*http.Request) string { return "me" }, middleware.Config{Logger: testenv.Logger(t)})
	t.Cleanup(func() { guard.Close(); sales.Close(); books.Close() })
	for _, opened := range books.OpenAccounts(ctx, ledger.NewAccount{ID: "bank", Unit: "u", External: true}, ledger.NewAccount{ID: "shop", Unit: "u"}) {
		check(t, opened.Err)
	}
	_, err := sales.Create(ctx, sale.Terms{ID: "tickets", Quantity: 1})
	check(t, err)
	_, err = guard.Issue(httptest.NewRequest(http.MethodGet, "/", nil), token.Order{Operation: "make the signing key"})
	check(t, err)
	transfer := func(books *ledger.Ledger, id string) error {
		_, err := books.Transfer(ctx, ledger.Transfer{ID: id, From: "bank", To: "shop", Amount: 1})
		return err
	}
	atomic := func(key string, route middleware.Route) func() error {
		return post(key, guard.With(route).Atomic(func(_ http.ResponseWriter, _ *http.Request, tx middleware.Tx) error {
			return transfer(books.In(tx), key)
		}))
	}
	return map[string]func() error{
		"a transfer":         func() error { return transfer(books, "batched") },
		"Atomic":             atomic("plain", middleware.Route{}),
		"Atomic, throttled":  atomic("throttled", middleware.Route{Throttle: 1}),
		"opening an account": func() error { _, err := books.OpenAccount(ctx, ledger.NewAccount{ID: "new", Unit: "u"}); return err },
		"opening a sale":     func() error { _, err := sales.Create(ctx, sale.Terms{ID: "new", Quantity: 1}); return err },
		"a sale's last unit": func() error {
			_, err := sales.Buy(ctx, sale.Purchase{Sale: "tickets", ID: "win", Buyer: "b"})
			return err
		},
		"a repeat in one's own transaction": func() error {
			if _, err := books.Receipt(ctx, "joined"); err != nil {
				return transfer(books, "joined")
			}
			tx, err := db.BeginTx(ctx, &sql.TxOptions{})
			if err != nil {
				return err
			}
			defer tx.Rollback()
			return transfer(books.In(tx), "joined")
		},
	}
}

func TestAnInstanceOnAStandbyIsNotReady(t *testing.T) {
	t.Parallel()
	primary := testenv.PrivatePostgres(t)
	serving := testenv.Start(t, "serve", "--db", primary.URL())
	testenv.Eventually(t, "the log to name the database", func() bool {
		return strings.Contains(serving.Output(), `"database":"postgres","schema":"public"`)
	})
	standby, err := primary.StartStandby(t.Context())
	testenv.Own(t, standby, err)
	url := testenv.Start(t, "serve", "--db", standby.URL()).URL + "/readyz"
	ready := func() bool {
		response, err := http.Get(url)
		check(t, err)
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	}
	if ready() {
		t.Error("it is ready, though every write would fail")
	}
	check(t, standby.Promote(t.Context()))
	testenv.Eventually(t, "readiness after the promotion", ready)
}

func TestAStandbyGivesNoAnswerAboutThePastThatCouldChange(t *testing.T) {
	t.Parallel()
	primary := testenv.PrivatePostgres(t)
	books := ledger.New(testenv.Migrated(t, primary.URL()).DB, ledger.Config{})
	defer books.Close()
	check(t, books.OpenAccounts(t.Context(), ledger.NewAccount{ID: "shop", Unit: "USD"})[0].Err)
	standby, err := primary.StartStandby(t.Context())
	testenv.Own(t, standby, err)
	copied := ledger.New(testenv.OpenDB(t, standby.URL()), ledger.Config{})
	defer copied.Close()

	_, err = copied.Account(t.Context(), "shop")
	check(t, err)
	_, balanceErr := copied.BalanceAt(t.Context(), "shop", time.Now().Add(-time.Millisecond))
	_, reportErr := copied.TrialBalance(t.Context(), time.Time{}, func(ledger.Balance) error { return nil })
	for _, err := range []error{balanceErr, reportErr} {
		if err == nil || !strings.Contains(err.Error(), "ask the primary") {
			t.Errorf("got %v", err)
		}
	}
}
