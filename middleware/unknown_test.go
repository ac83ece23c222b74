package middleware_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/problem"
)

var keyK = middleware.ID{Key: "k", Scope: "wallet-1"}

func resolve(t *testing.T, env *testenv.Env, id middleware.ID, outcome middleware.Outcome) error {
	return middleware.NewRecords(env.DB).Resolve(t.Context(), id, middleware.Resolution{Outcome: outcome, By: "operator-1", Reason: "checked the provider's statement"})
}

func lapseLeases(t *testing.T, env *testenv.Env) {
	exec(t, env, "UPDATE debitonce_requests SET lease_until = 1 WHERE state = 'running'")
}

func TestListAndResolveUnknowns(t *testing.T) {
	each(t, func(t *testing.T, env *testenv.Env) {
		var handler counter
		h, records := instance(t, env, middleware.Config{}).Wrap(&handler), middleware.NewRecords(env.DB)
		post(h, "fine", "")
		keys := []string{"k", "done", "with-response"}
		for _, key := range keys {
			serve(h, newRequest("/charge?secret=1", key, "", "Panic", "yes")).wantCode(t, problem.OutcomeUnknown)
		}
		retry := func(key string) reply { return serve(h, newRequest("/charge?secret=1", key, "")) }
		exec(t, env, "UPDATE debitonce_requests SET started_at = started_at - 7200000000 WHERE key = 'with-response'")

		all, err := records.Unknowns(t.Context(), 0, 0)
		if err != nil || len(all) != 3 || all[0].Key != "with-response" || all[0].Target != "POST /charge" || all[0].Caller != "wallet-1" {
			t.Fatalf("unknowns: %+v, %v", all, err)
		}
		if old, err := records.Unknowns(t.Context(), time.Hour, 10); err != nil || len(old) != 1 || old[0].Age < 2*time.Hour {
			t.Fatalf("old unknowns: %+v, %v", old, err)
		}
		if age, n, err := records.OldestUnknown(t.Context()); err != nil || n != 3 || age < 2*time.Hour || age > 3*time.Hour {
			t.Fatalf("oldest: %v of %d, %v", age, n, err)
		}

		for want, err := range map[problem.Code]error{
			problem.NotFound:  resolve(t, env, middleware.ID{Key: "k", Scope: "wallet-2"}, middleware.Done),
			problem.Duplicate: resolve(t, env, middleware.ID{Key: "fine", Scope: "wallet-1"}, middleware.NotDone),
			problem.Invalid:   records.Resolve(t.Context(), keyK, middleware.Resolution{Outcome: middleware.Done, By: "operator-1"}),
		} {
			if !errors.Is(err, want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
		given := &middleware.Response{Status: http.StatusOK, Body: []byte("success")}
		if err := errors.Join(
			resolve(t, env, keyK, middleware.NotDone),
			resolve(t, env, middleware.ID{Key: "done", Scope: "wallet-1"}, middleware.Done),
			records.Resolve(t.Context(), all[0].ID, middleware.Resolution{Outcome: middleware.Done, By: "operator-1", Reason: "credited", Response: given}),
		); err != nil {
			t.Fatal(err)
		}
		retry("k").wantFresh(t, http.StatusCreated)
		retry("done").wantCode(t, problem.Duplicate)
		retry("with-response").wantReplayOf(t, reply{status: http.StatusOK, body: "success"})

		found, err := records.Lookup(t.Context(), "k")
		if err != nil || len(found) != 1 || !found[0].Replayable || len(found[0].Resolutions) != 1 || found[0].Resolutions[0].By != "operator-1" {
			t.Fatalf("lookup: %+v, %v", found, err)
		}
		if age, n, err := records.OldestUnknown(t.Context()); err != nil || n != 0 || age != 0 {
			t.Fatalf("oldest: %v of %d, %v", age, n, err)
		}
	})
}

func TestALeaseIsRenewedWhileTheHandlerRuns(t *testing.T) {
	each(t, func(t *testing.T, env *testenv.Env) {
		slow := newStall(t)
		h := instance(t, env, middleware.Config{Lease: 60 * time.Millisecond}).Wrap(slow.before(&counter{}))
		running := slow.start(t, func() reply { return post(h, "k", "") })
		testenv.Eventually(t, "several renewals", func() bool { return count(t, env, "debitonce_requests WHERE lease_until > started_at + 200000") == 1 })
		slow.release()
		(<-running).wantFresh(t, http.StatusCreated)
	})
}

func TestASlowAttemptOutlivesItsLeaseThenFinishes(t *testing.T) {
	each(t, func(t *testing.T, env *testenv.Env) {
		var handler counter
		slow := newStall(t)
		h, elsewhere := instance(t, env, middleware.Config{Lease: time.Hour}).Wrap(slow.before(&handler)), instance(t, env, middleware.Config{}).Wrap(&handler)
		running := slow.start(t, func() reply { return post(h, "k", "") })
		if err := resolve(t, env, keyK, middleware.NotDone); !errors.Is(err, problem.InProgress) {
			t.Fatalf("resolving a running attempt: %v", err)
		}
		lapseLeases(t, env)
		post(elsewhere, "k", "").wantCode(t, problem.OutcomeUnknown)
		slow.release()
		first := (<-running).wantFresh(t, http.StatusCreated)
		post(elsewhere, "k", "").wantReplayOf(t, first)
		handler.want(t, 1)
	})
}

func TestALateResultCannotOverwriteItsSuccessor(t *testing.T) {
	each(t, func(t *testing.T, env *testenv.Env) {
		var handler counter
		slow := newStall(t)
		h, elsewhere := instance(t, env, middleware.Config{Lease: time.Hour}).Wrap(slow.before(&handler)), instance(t, env, middleware.Config{CacheBytes: -1}).Wrap(&handler)
		running := slow.start(t, func() reply { return post(h, "k", "") })
		lapseLeases(t, env)
		if err := resolve(t, env, keyK, middleware.NotDone); err != nil {
			t.Fatal(err)
		}
		second := post(elsewhere, "k", "").wantFresh(t, http.StatusCreated)
		slow.release()
		(<-running).wantCode(t, problem.OutcomeUnknown)
		post(h, "k", "").wantReplayOf(t, second)
	})
}

func TestALateResultCorrectsAWrongNotDone(t *testing.T) {
	each(t, func(t *testing.T, env *testenv.Env) {
		slow := newStall(t)
		h := instance(t, env, middleware.Config{Lease: time.Hour, CacheBytes: -1}).Wrap(slow.before(&counter{}))
		running := slow.start(t, func() reply { return post(h, "k", "") })
		lapseLeases(t, env)
		if err := resolve(t, env, keyK, middleware.NotDone); err != nil {
			t.Fatal(err)
		}
		slow.release()
		first := (<-running).wantFresh(t, http.StatusCreated)
		post(h, "k", "").wantReplayOf(t, first)
	})
}

func TestAHandlerThatNeverReturnsBecomesUnknown(t *testing.T) {
	each(t, func(t *testing.T, env *testenv.Env) {
		hung := newStall(t)
		config := middleware.Config{Lease: 30 * time.Millisecond, Wait: 10 * time.Millisecond}
		h := instance(t, env, config).With(middleware.Route{Timeout: 30 * time.Millisecond}).Wrap(hung.before(&counter{}))
		hung.start(t, func() reply { return post(h, "k", "") })
		for _, h := range []http.Handler{h, instance(t, env, config).Wrap(&counter{})} {
			testenv.Eventually(t, "outcome_unknown", func() bool { return post(h, "k", "").code() == problem.OutcomeUnknown })
		}
	})
}

func TestARepeatableRouteRunsAnUnknownAgain(t *testing.T) {
	each(t, func(t *testing.T, env *testenv.Env) {
		var handler counter
		h := instance(t, env, middleware.Config{}).With(middleware.Route{Repeatable: true}).Wrap(&handler)
		post(h, "k", "x", "Panic", "yes").wantCode(t, problem.OutcomeUnknown)
		post(h, "k", "y").wantCode(t, problem.Mismatch)
		post(h, "k", "x", "Status", "401").wantFresh(t, http.StatusUnauthorized)
		if count(t, env, "debitonce_requests WHERE state = 'unknown'") != 1 {
			t.Fatal("a repeat that did nothing erased the doubt about the first attempt")
		}
		done := post(h, "k", "x").wantFresh(t, http.StatusCreated)
		post(h, "k", "x").wantReplayOf(t, done)
		handler.want(t, 3)
	})
}

func TestCloseWaitsForRunningAttempts(t *testing.T) {
	env, slow := testenv.SQLite(t), newStall(t)
	guard := instance(t, env, middleware.Config{Wait: time.Millisecond})
	h := guard.Wrap(slow.before(&counter{}))
	running := slow.start(t, func() reply { return post(h, "k", "") })
	closed := make(chan struct{})
	go func() { guard.Close(); close(closed) }()
	testenv.Eventually(t, "new requests to be refused", func() bool { return post(h, "k", "").code() == problem.Unavailable })
	slow.release()
	<-closed
	if (<-running).wantFresh(t, http.StatusCreated); count(t, env, "debitonce_requests WHERE state = 'done'") != 1 {
		t.Fatal("the result was not stored")
	}
}
