package middleware_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/problem"
)

func TestAHandlerWithoutAWholeAnswerIsNoSuccess(t *testing.T) {
	for name, end := range map[string]http.HandlerFunc{
		"silent at its timeout": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"behind a framework that adds its default status": func(w http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			w.WriteHeader(http.StatusOK)
		},
		"cut short": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "10")
			fmt.Fprint(w, "pai")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var handler counter
			guard, route := instance(t, testenv.SQLite(t), middleware.Config{}), middleware.Route{Timeout: 200 * time.Millisecond, Optional: true}
			post(guard.With(route).Wrap(end), "wrap", "").wantCode(t, problem.OutcomeUnknown)
			post(guard.With(route).Wrap(end), "", "").wantCode(t, problem.OutcomeUnknown)
			post(guard.Wrap(&handler), "wrap", "").wantCode(t, problem.OutcomeUnknown)
			if got := post(atomically(guard.With(route), end), "atomic", ""); got.status < 500 || got.code() == problem.OutcomeUnknown {
				t.Errorf("under Atomic: %v", got)
			}
			post(atomically(guard.With(byKey), &handler), "atomic", "").wantFresh(t, http.StatusCreated)
			handler.want(t, 1)
		})
	}
}

func TestAfterItsTimeoutOnlyAHandlersSuccessIsBelieved(t *testing.T) {
	t.Parallel()
	var handler counter
	h := instance(t, testenv.SQLite(t), middleware.Config{}).With(middleware.Route{Timeout: time.Millisecond}).
		Wrap(after(func(r *http.Request) { <-r.Context().Done() }, &handler))
	for _, status := range []string{"400", "408"} {
		post(h, status, "", "Status", status)
		post(h, status, "").wantCode(t, problem.OutcomeUnknown)
	}
	first := post(h, "slow", "").wantFresh(t, http.StatusCreated)
	post(h, "slow", "").wantReplayOf(t, first)
	handler.want(t, 3)
}

func TestARefusalTooLargeToKeepNeverReadsAsDone(t *testing.T) {
	eachMode(t, func(t *testing.T, env *testenv.Env, guarded mode) {
		h := guarded(instance(t, env, middleware.Config{MaxResponseBytes: 10}).With(byKey), &counter{})
		post(h, "k", "a long page", "Status", "402").wantFresh(t, http.StatusPaymentRequired)
		post(h, "k", "a long page").wantReplayOf(t, reply{status: http.StatusPaymentRequired})
	})
}

func TestAnOperatorReopensAStoredRefusal(t *testing.T) {
	eachMode(t, func(t *testing.T, env *testenv.Env, guarded mode) {
		h, records := guarded(instance(t, env, middleware.Config{}).With(byKey), &counter{}), middleware.NewRecords(env.DB)
		reopen := func(key string) error {
			return records.Resolve(t.Context(), middleware.ID{Key: key, Scope: "wallet-1"}, middleware.Resolution{Outcome: middleware.NotDone, By: "operator-1", Reason: "our fault"})
		}
		for _, status := range []string{"302", "404"} {
			refusal := post(h, status, "", "Status", status)
			post(h, status, "").wantReplayOf(t, refusal)
			if err := reopen(status); err != nil {
				t.Fatal(err)
			}
			paid := post(h, status, "").wantFresh(t, http.StatusCreated)
			if err := reopen(status); problem.CodeOf(err) != problem.Duplicate {
				t.Errorf("reopening a success: %v", err)
			}
			post(h, status, "").wantReplayOf(t, paid)
		}
	})
}

func TestARetryUnderARefreshedCredentialNeverReadsAsUnpaid(t *testing.T) {
	t.Parallel()
	var handler counter
	env, held := testenv.SQLite(t), newStall(t)
	config := middleware.Config{CallerIsCredential: true, Wait: 10 * time.Millisecond}
	h, other := instance(t, env, config).Wrap(held.before(&handler)), instance(t, env, config).Wrap(&handler)
	running := held.start(t, func() reply { return post(h, "201", "", "Caller", "old") })
	post(h, "201", "", "Caller", "new").wantCode(t, problem.InProgress)
	post(other, "201", "", "Caller", "new").wantCode(t, problem.InProgress)
	held.release()
	<-running
	for status, code := range map[string]problem.Code{"201": problem.Duplicate, "303": problem.OtherCredential, "402": problem.OtherCredential, "502": problem.OutcomeUnknown} {
		post(h, status, "", "Caller", "old", "Status", status)
		post(h, status, "", "Caller", "new").wantCode(t, code)
	}
	handler.want(t, 4)
}

func TestGuardsThatDisagreeOnCredentialsNeverRunAKeyTwice(t *testing.T) {
	t.Parallel()
	var handler counter
	env, credentials := testenv.Postgres(t), middleware.Config{CallerIsCredential: true}
	post(instance(t, env, middleware.Config{}).Wrap(&handler), "k", "").wantFresh(t, http.StatusCreated)
	func() {
		defer func() {
			if cause := fmt.Sprint(recover()); !strings.Contains(cause, "CallerIsCredential") {
				t.Errorf("making the route gave %s", cause)
			}
		}()
		instance(t, env, credentials).Wrap(&handler)
	}()

	relayed, link := env.RelayDB(t)
	guard := instance(t, relayed, credentials)
	link.Refuse()
	madeInAnOutage := guard.Wrap(&handler)
	link.Heal()
	post(madeInAnOutage, "k", "").wantCode(t, problem.Unavailable)
	handler.want(t, 1)

	credentials.SeparateRequests = true
	post(instance(t, env, credentials).Wrap(&handler), "another", "").wantFresh(t, http.StatusCreated)
}

func TestAPromptSilenceIs200AsInNetHTTP(t *testing.T) {
	t.Parallel()
	runs := 0
	h := instance(t, testenv.SQLite(t), middleware.Config{}).Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { runs++ }))
	first := post(h, "k", "").wantFresh(t, http.StatusOK)
	if post(h, "k", "").wantReplayOf(t, first); runs != 1 {
		t.Errorf("it ran %d times", runs)
	}
}

func TestACredentialsHashIsKeyedAndTheFirstReleasesStillReplays(t *testing.T) {
	t.Parallel()
	const basic, bareHash = "Basic dXNlcjpodW50ZXIy", "credential:7ff4811137c1b52f79d2b38095aacb4b"
	hashes := map[string]bool{bareHash: true}
	for range 2 {
		env, config := testenv.SQLite(t), middleware.Config{CallerIsCredential: true, CacheBytes: -1}
		h := instance(t, env, config).Wrap(&counter{})
		first := post(h, "k", "", "Caller", basic)
		post(instance(t, env, config).Wrap(&counter{}), "k", "", "Caller", basic).wantReplayOf(t, first)
		found, err := middleware.NewRecords(env.DB).Lookup(t.Context(), "k")
		if err != nil || hashes[found[0].Caller] {
			t.Fatalf("another database has the same hash: %v, %v", found, err)
		}
		hashes[found[0].Caller] = true
		exec(t, env, "UPDATE debitonce_requests SET caller = '"+bareHash+"'")
		post(h, "k", "", "Caller", basic).wantReplayOf(t, first)
	}
}

func TestOnlyFieldsCoversWhatADecoderWouldTakeForTheField(t *testing.T) {
	t.Parallel()
	h := instance(t, testenv.SQLite(t), middleware.Config{}).With(middleware.Route{Fingerprint: middleware.OnlyFields("amount", "items.price")}).Wrap(&counter{})
	for _, body := range []string{
		`{"Amount":N,"nonce":X}`, `{"ITEMS":{"Price":N,"nonce":X}}`, `{"items":[{"price":N,"nonce":X}]}`, `[{"amount":N,"nonce":X}]`,
		`AMOUNT=N&nonce=X`, `amount[value]=N&nonce=X`, `items[0][price]=N&items[0][nonce]=X`, `items[][price]=N&nonce=X`,
	} {
		send := func(n, x string) reply {
			return post(h, body, strings.NewReplacer("AMOUNT", "AMOUNT", "N", n, "X", x).Replace(body), "Content-Type", formType)
		}
		first := send("1", "1").wantFresh(t, http.StatusCreated)
		send("1", "2").wantReplayOf(t, first)
		send("999", "1").wantCode(t, problem.Mismatch)
	}
	post(h, "none", `{}`)
	post(h, "none", `{"Amount":999}`).wantCode(t, problem.Mismatch)
}

func TestOnlyFieldsReplaysWhatTheFirstReleaseStored(t *testing.T) {
	t.Parallel()
	env := testenv.SQLite(t)
	h := instance(t, env, middleware.Config{CacheBytes: -1}).With(middleware.Route{Fingerprint: middleware.OnlyFields("amount")}).Wrap(&counter{})
	first := post(h, "k", `{"Amount":1}`)
	exec(t, env, "UPDATE debitonce_requests SET fingerprint = x'7FE2464AFB1EDDAA82B1DD3EC10394EC'")
	post(h, "k", `{"Amount":1}`).wantReplayOf(t, first)
}

func TestAnInnerGuardsRefusalDoesNotRunTheOuterHandlerAgain(t *testing.T) {
	t.Parallel()
	var inner, outer counter
	guard := instance(t, testenv.SQLite(t), middleware.Config{})
	throttled := guard.With(middleware.Route{Throttle: time.Hour}).Wrap(&inner)
	acting := guard.Wrap(after(func(*http.Request) { outer.runs.Add(1) }, throttled))
	post(acting, "first", "").wantFresh(t, http.StatusCreated)
	if got := post(acting, "k", "").wantCode(t, problem.TooFast); got.header.Get(middleware.OutcomeHeader) != "unknown" {
		t.Errorf("got %v", got)
	}
	post(acting, "k", "").wantCode(t, problem.OutcomeUnknown)
	outer.want(t, 2)

	turnsAway := guard.Wrap(after(func(*http.Request) { outer.runs.Add(1) }, guard.Wrap(&inner)))
	post(turnsAway, "401", "", "Status", "401")
	post(turnsAway, "401", "").wantCode(t, problem.OutcomeUnknown)

	// With only a ServeMux between the two guards, nothing can have acted.
	mux := http.NewServeMux()
	mux.Handle("/charge", throttled)
	post(guard.Wrap(mux), "free", "").wantCode(t, problem.TooFast)
	post(guard.Wrap(&inner), "free", "").wantFresh(t, http.StatusCreated)
}

var billClosed = problem.Define("bill_closed", http.StatusConflict)

func TestOnlyAPassingFailureOfAnAtomicHandlerInvitesARetry(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, env *testenv.Env) {
		s := newShop(t, env, 100)
		exec(t, env, "CREATE TABLE seats (id text PRIMARY KEY)")
		exec(t, env, "CREATE TABLE tickets (seat text REFERENCES seats DEFERRABLE INITIALLY DEFERRED)")
		type work func(context.Context, middleware.Tx) error
		type ending struct {
			work work
			code problem.Code
		}
		returning := func(err error) work { return func(context.Context, middleware.Tx) error { return err } }
		running := func(query string) work {
			return func(ctx context.Context, tx middleware.Tx) error { _, err := tx.ExecContext(ctx, query); return err }
		}
		endings := map[string]ending{
			"no rows":          {returning(sql.ErrNoRows), problem.Internal},
			"an empty body":    {returning(io.EOF), problem.Internal},
			"unique violation": {running("INSERT INTO seats VALUES ('a'), ('a')"), problem.Internal},
			"wrong SQL":        {running("SELECT FROM WHERE"), problem.Internal},
			"its own code":     {returning(problem.New(billClosed, "the bill is closed")), billClosed},
			"a timeout":        {returning(fmt.Errorf("asking the bank: %w", context.DeadlineExceeded)), problem.Unavailable},
			"no In": {func(ctx context.Context, _ middleware.Tx) error {
				_, err := s.books.Transfer(ctx, ledger.Transfer{ID: "t", From: "wallet-1", To: "water-co", Amount: 1})
				return err
			}, problem.Internal},
		}
		if env.DB.DriverName() != "sqlite" {
			endings["refused at commit"] = ending{running("INSERT INTO tickets VALUES ('none')"), problem.Internal}
			endings["a lost connection"] = ending{func(ctx context.Context, tx middleware.Tx) error {
				return fmt.Errorf("its cause is hidden: %s", running("SELECT pg_terminate_backend(pg_backend_pid())")(ctx, tx).Error())
			}, problem.Unavailable}
		}
		for name, end := range endings {
			got := post(s.guard.Atomic(func(_ http.ResponseWriter, r *http.Request, tx middleware.Tx) error { return end.work(r.Context(), tx) }), name, "")
			if got.code() != end.code || got.status != end.code.Status() || (got.header.Get("Retry-After") != "") != (end.code == problem.Unavailable) {
				t.Errorf("%s: got %v, want %s", name, got, end.code)
			}
			// A refusal is the key's answer, and a failure leaves the key free for when its cause is put right.
			if again := post(atomically(s.guard.With(byKey), &counter{}), name, ""); again.replayed() != (end.code == billClosed) {
				t.Errorf("%s, again: %v", name, again)
			}
		}
	})
}

func TestAtomicRefusesSettingsThatOnlyWrapCanHonour(t *testing.T) {
	guard := instance(t, testenv.SQLite(t), middleware.Config{})
	for _, route := range []middleware.Route{{Done: byBill.Done}, {NotDone: byBill.Done}, {Repeatable: true}} {
		func() {
			defer func() {
				if cause, _ := recover().(string); !strings.Contains(cause, "are for Wrap") {
					t.Errorf("%+v: panic %q", route, cause)
				}
			}()
			guard.With(route).Atomic(nil)
		}()
	}
}
