package debitonce_test

import (
	"bytes"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/debitonce/debitonce"
	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/observe"
	"github.com/debitonce/debitonce/sql/store"
)

func caller(*http.Request) string { return "wallet-1" }

func post(route http.Handler, key string) int {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil)
	r.Header.Set(middleware.KeyHeader, key)
	route.ServeHTTP(w, r)
	return w.Code
}

func TestOpenNamesWhatIsMissing(t *testing.T) {
	db := testenv.OpenDB(t, testenv.EmptySQLite(t))
	if _, err := debitonce.Open(t.Context(), db, debitonce.Config{}); err == nil || !strings.Contains(err.Error(), "Config.Caller") {
		t.Errorf("with no caller: %v", err)
	}
	if _, err := debitonce.Open(t.Context(), db, debitonce.Config{Caller: caller, NoMigrate: true}); !errors.Is(err, store.ErrSchemaOlder) {
		t.Errorf("with no schema: %v", err)
	}
}

func TestLoggerAndHooksReachThePartsAndCloseLetsAPaymentFinish(t *testing.T) {
	var (
		log      bytes.Buffer
		outcomes = make(chan string, 8)
	)
	app, err := debitonce.Open(t.Context(), testenv.OpenDB(t, testenv.EmptySQLite(t)), debitonce.Config{
		Caller: caller,
		Logger: observe.Slog(slog.New(slog.NewTextHandler(&log, nil))),
		Hooks:  observe.Hooks{OnOutcome: func(operation, outcome string, _ time.Duration) { outcomes <- operation + " " + outcome }},
	})
	if err != nil {
		t.Fatal(err)
	}
	app.Books.OpenAccounts(t.Context(), ledger.NewAccount{ID: "wallet-1", Unit: "USD", Overdraft: 5}, ledger.NewAccount{ID: "shop", Unit: "USD"})
	broken := app.Guard.Pay(app.Books, middleware.Payment{Plan: func(*http.Request) (ledger.Transfer, error) { panic("no price") }})
	if status := post(broken, "a"); status != http.StatusInternalServerError || <-outcomes != "pay internal" ||
		!strings.Contains(log.String(), "level=ERROR") || !strings.Contains(log.String(), "no price") {
		t.Fatalf("status %d, and the log has %s", status, &log)
	}

	closed := make(chan struct{})
	status := post(app.Guard.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		go func() { app.Close(); close(closed) }()
		time.Sleep(50 * time.Millisecond) // A Close that did not wait has closed the ledger by now.
		if _, err := app.Books.Transfer(r.Context(), ledger.Transfer{ID: "b", From: "wallet-1", To: "shop", Amount: 5}); err == nil {
			w.WriteHeader(http.StatusCreated)
		}
	})), "b")
	if <-closed; status != http.StatusCreated || <-outcomes != "transfer done" {
		t.Fatalf("the payment under way got %d", status)
	}
}

func TestAnAppDrainsItsEventsThoughNobodyReadsThem(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, env *testenv.Env) {
		app, err := debitonce.Open(t.Context(), env.DB, debitonce.Config{Caller: caller})
		if err != nil {
			t.Fatal(err)
		}
		defer app.Close()
		if err := app.Books.OpenAccounts(t.Context(), ledger.NewAccount{ID: "wallet-1", Unit: "USD"})[0].Err; err != nil {
			t.Fatal(err)
		}
		testenv.Eventually(t, "an empty outbox", func() bool {
			var waiting int
			must(t, env.DB.Get(&waiting, `SELECT count(*) FROM debitonce_outbox`))
			return waiting == 0
		})
		if page, err := app.Events.Read(t.Context(), "", 10); err != nil || len(page.Events) != 1 {
			t.Errorf("got %+v, %v; want the opening", page, err)
		}
	})
}
