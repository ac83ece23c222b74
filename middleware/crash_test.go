package middleware_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	osexec "os/exec"
	"testing"
	"time"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/problem"
)

// TestDoomedProcess is the child of the crash tests. It serves one request, and waits in the handler to be killed.
func TestDoomedProcess(t *testing.T) {
	dbURL := os.Getenv("DOOMED_DB")
	if dbURL == "" {
		return // Not a skip, since nothing is missing.
	}
	db, config := testenv.OpenDB(t, dbURL), middleware.Config{Lease: 100 * time.Millisecond}
	if redisURL := os.Getenv("DOOMED_REDIS"); redisURL != "" {
		config.Redis = testenv.OpenRedis(t, redisURL)
	}
	guard, pay := middleware.New(db, callerHeader, config), payBill(ledger.New(db, ledger.Config{}))
	awaitDeath := func() {
		fmt.Println(httptest.NewServer(http.NotFoundHandler()).URL) // StartCommand returns when it sees an address.
		time.Sleep(time.Minute)
	}
	if orderToken := os.Getenv("DOOMED_TOKEN"); orderToken != "" {
		t.Fatal(post(guard.With(byToken).Atomic(func(w http.ResponseWriter, r *http.Request, tx middleware.Tx) error {
			err := pay(w, r, tx)
			if err == nil {
				awaitDeath()
			}
			return err
		}), "", "", middleware.TokenHeader, orderToken))
	}
	t.Fatal(post(guard.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if response, err := http.Post(os.Getenv("DOOMED_UPSTREAM"), "", nil); err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			awaitDeath()
		}
	})), "k", ""))
}

func killInHandler(t *testing.T, env *testenv.Env, variable string) {
	t.Helper()
	cmd := osexec.Command(os.Args[0], "-test.run=^TestDoomedProcess$")
	cmd.Env = append(os.Environ(), "DOOMED_DB="+env.DBURL, "DOOMED_REDIS="+env.RedisURL, variable)
	testenv.StartCommand(t, cmd).Kill()
}

// This is also the kill between GETDEL and the commit, which leaves the token spent and the counter raised.
func TestKilledInsideAnAtomicHandler(t *testing.T) {
	each(t, func(t *testing.T, env *testenv.Env) {
		s := newShop(t, env, 1000)
		orderToken := s.issue(bill("b-1"))
		killInHandler(t, env, "DOOMED_TOKEN="+orderToken)
		s.want(1000, 0)
		receipt := s.pay(orderToken).wantFresh(t, http.StatusCreated)
		s.pay(orderToken).wantReplayOf(t, receipt)
		s.want(900, 1)
	})
}

func TestKilledAfterTheUpstreamActed(t *testing.T) {
	each(t, func(t *testing.T, env *testenv.Env) {
		var calls counter
		upstream := httptest.NewServer(&calls)
		defer upstream.Close()
		killInHandler(t, env, "DOOMED_UPSTREAM="+upstream.URL)
		h := instance(t, env, middleware.Config{}).Wrap(&calls)
		post(h, "k", "").wantCode(t, problem.OutcomeUnknown) // It waits out the lease.
		post(h, "k", "").wantCode(t, problem.OutcomeUnknown)
		calls.want(t, 1)
		if unknowns, err := middleware.NewRecords(env.DB).Unknowns(t.Context(), 0, 0); err != nil || len(unknowns) != 1 || unknowns[0].ID != keyK {
			t.Fatalf("unknowns: %v, %v", unknowns, err)
		}
	})
}
