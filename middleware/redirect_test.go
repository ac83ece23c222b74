package middleware_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/problem"
)

// follow sends a request as curl -L does, and returns the last reply.
func follow(h http.Handler, path, key, body string, headers ...string) (got reply) {
	for range 5 {
		r := newRequest(path, key, body, headers...)
		if got = serve(h, r); got.status/100 != 3 {
			break
		}
		next, _ := r.URL.Parse(got.header.Get("Location"))
		path = next.RequestURI()
	}
	return got
}

func redirecting(status int, location string, effect *counter) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		effect.runs.Add(1)
		w.Header().Set("Location", location)
		w.WriteHeader(status)
	})
}

func TestARedirectedRequestIsPaidOnceAndReplaysAtEachAddress(t *testing.T) {
	eachMode(t, func(t *testing.T, env *testenv.Env, guarded mode) {
		var pay, redirects counter
		mux := http.NewServeMux()
		mux.Handle("/v1/pay", redirecting(http.StatusPermanentRedirect, "https://shop.example/pay", &redirects))
		mux.Handle("/pay", redirecting(http.StatusTemporaryRedirect, "pay/", &redirects))
		mux.Handle("/", &pay)
		route := middleware.Route{Throttle: time.Hour}
		h := guarded(instance(t, env, middleware.Config{}).With(route), mux)
		first := follow(h, "/v1/pay", "k", "x").wantFresh(t, http.StatusCreated)
		other := guarded(instance(t, env, middleware.Config{}).With(route), mux)
		for _, path := range []string{"/v1/pay", "/pay", "/pay/"} {
			follow(h, path, "k", "x").wantReplayOf(t, first)
			follow(other, path, "k", "x").wantReplayOf(t, first)
			follow(h, path, "k", "other").wantCode(t, problem.Mismatch)
		}
		follow(h, "/refund", "k", "x").wantCode(t, problem.Mismatch)
		pay.want(t, 1)
		redirects.want(t, 2)
	})
}

func TestAHandlerThatActsAndThenRedirectsRunsOnce(t *testing.T) {
	eachMode(t, func(t *testing.T, env *testenv.Env, guarded mode) {
		for _, location := range []string{"/receipt", "/pay", "/pay?paid=1"} {
			var pay counter
			mux := http.NewServeMux()
			mux.Handle("/pay", redirecting(http.StatusTemporaryRedirect, location, &pay))
			mux.Handle("/receipt", &counter{})
			h := guarded(instance(t, env, middleware.Config{}).With(byKey), mux)
			follow(h, "/pay", location, "x", "Status", "401") // That the next step did nothing says nothing of the first.
			follow(h, "/pay", location, "x")
			follow(h, "/pay", location, "x")
			pay.want(t, 1)
		}
	})
}

func TestARoutersRedirectLeavesAnOrderPayable(t *testing.T) {
	eachMode(t, func(t *testing.T, env *testenv.Env, guarded mode) {
		var pay counter
		mux := http.NewServeMux()
		mux.Handle("/pay/", &pay) // ServeMux itself redirects /pay.
		h := guarded(instance(t, env, middleware.Config{}).With(byBill), mux)
		first := follow(h, "/pay", "", `{"bill":"b-1"}`).wantFresh(t, http.StatusCreated)
		follow(h, "/pay", "", `{"bill":"b-1"}`).wantReplayOf(t, first)
		follow(h, "/pay/", "", `{"bill":"b-1"}`).wantReplayOf(t, first)
		pay.want(t, 1)
	})
}

func TestARedirectToHTTPSLeavesTheKeyFree(t *testing.T) {
	guard := instance(t, testenv.SQLite(t), middleware.Config{})
	post(guard.Wrap(redirecting(http.StatusPermanentRedirect, "https://example.com/charge", &counter{})), "k", "").wantFresh(t, http.StatusPermanentRedirect)
	post(guard.Wrap(&counter{}), "k", "").wantFresh(t, http.StatusCreated)
}

func TestARedirectToTheVeryAddressOfTheRequestIsStored(t *testing.T) {
	eachMode(t, func(t *testing.T, env *testenv.Env, guarded mode) {
		for location, headers := range map[string][]string{
			"http://example.com/charge":       nil,
			"//EXAMPLE.com:80/charge":         nil,
			"https://shop.example:443/charge": {"X-Forwarded-Proto", "https", "X-Forwarded-Host", "shop.example, gateway"},
		} {
			var pay counter
			h := guarded(instance(t, env, middleware.Config{}).With(byKey), redirecting(http.StatusMovedPermanently, location, &pay))
			first := post(h, location, "", headers...).wantFresh(t, http.StatusMovedPermanently)
			post(h, location, "", headers...).wantReplayOf(t, first)
			pay.want(t, 1)
		}
	})
}

func TestARedirectThatLedToAPaymentCannotBeReopened(t *testing.T) {
	var pay counter
	env, mux := testenv.SQLite(t), http.NewServeMux()
	mux.Handle("/pay/", &pay)
	h := instance(t, env, middleware.Config{CacheBytes: -1}).Wrap(mux)
	first := follow(h, "/pay", "k", "").wantFresh(t, http.StatusCreated)
	err := middleware.NewRecords(env.DB).Resolve(t.Context(), middleware.ID{Key: "k", Scope: "wallet-1"},
		middleware.Resolution{Outcome: middleware.NotDone, By: "operator-1", Reason: "it shows a 307"})
	if problem.CodeOf(err) != problem.Duplicate {
		t.Errorf("reopening gave %v", err)
	}
	follow(h, "/pay/", "k", "").wantReplayOf(t, first)
	pay.want(t, 1)
}

func TestARefreshedCredentialAfterARedirectIsNoMismatch(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/pay/", &counter{})
	h := instance(t, testenv.SQLite(t), middleware.Config{CallerIsCredential: true}).Wrap(mux)
	follow(h, "/pay", "k", "", "Caller", "old").wantFresh(t, http.StatusCreated)
	follow(h, "/pay", "k", "", "Caller", "new").wantCode(t, problem.OtherCredential)
	follow(h, "/pay/", "k", "", "Caller", "new").wantCode(t, problem.OtherCredential)
}
