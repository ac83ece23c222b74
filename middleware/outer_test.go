package middleware_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/problem"
)

// after runs look, as an outer middleware would, and then next.
func after(look func(*http.Request), next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		look(r)
		next.ServeHTTP(w, r)
	})
}

func TestAFormParsedByAnOuterHandlerStillCounts(t *testing.T) {
	guard := instance(t, testenv.SQLite(t), middleware.Config{})
	route := middleware.Route{Key: middleware.FormField("pay-bill", "bill"), Fingerprint: middleware.IgnoreFields("csrf"), Done: byBill.Done}
	inner := guard.With(route).Wrap(&counter{})
	h := after(func(r *http.Request) { r.PostFormValue("csrf") }, inner)
	first := post(h, "", "bill=b-1&amount=1&csrf=x", "Content-Type", formType).wantFresh(t, http.StatusCreated)
	post(h, "", "bill=b-1&amount=1&csrf=y", "Content-Type", formType).wantReplayOf(t, first)
	post(h, "", "bill=b-1&amount=2&csrf=x", "Content-Type", formType).wantCode(t, problem.Mismatch)

	upload := func(h http.Handler, content string) reply {
		const part = "--b\r\nContent-Disposition: form-data; name=%s\r\n\r\n%s\r\n"
		return post(h, "", fmt.Sprintf(part+part+"--b--", "bill", "b-2", `scan; filename="a.pdf"`, content), "Content-Type", "multipart/form-data; boundary=b")
	}
	first = upload(h, "one").wantFresh(t, http.StatusCreated)
	upload(inner, "one").wantReplayOf(t, first)
	upload(h, "two").wantCode(t, problem.Mismatch)
}

func TestABodyUsedUpByAnOuterHandlerIsRefused(t *testing.T) {
	h := after(func(r *http.Request) { _, _ = io.ReadAll(r.Body) }, instance(t, testenv.SQLite(t), middleware.Config{}).Wrap(&counter{}))
	if got := post(h, "k", `{"amount":1}`).wantCode(t, problem.Invalid); !strings.Contains(got.body, "put it back") {
		t.Fatalf("got %v", got)
	}
}

func TestRoutesBehindStripPrefixAreToldApart(t *testing.T) {
	h := instance(t, testenv.SQLite(t), middleware.Config{}).Wrap(&counter{})
	serve(http.StripPrefix("/charge", h), newRequest("/charge/7", "k", "")).wantFresh(t, http.StatusCreated)
	serve(http.StripPrefix("/refund", h), newRequest("/refund/7", "k", "")).wantCode(t, problem.Mismatch)
}

func TestAnAtomicHandlerCanIssueTheFirstToken(t *testing.T) {
	each(t, func(t *testing.T, env *testenv.Env) {
		guard := instance(t, env, middleware.Config{})
		post(guard.Atomic(func(_ http.ResponseWriter, r *http.Request, _ middleware.Tx) error {
			_, err := guard.Issue(r, bill(""))
			return err
		}), "k", "").wantFresh(t, http.StatusOK)
	})
}

func TestPanicsAreLoggedWithoutSecrets(t *testing.T) {
	core, logs := observer.New(zap.DebugLevel)
	guard := instance(t, testenv.SQLite(t), middleware.Config{Logger: zap.New(core), CallerIsCredential: true})
	for i, guarded := range []mode{wrapped, atomically} {
		issued, err := guard.Issue(newRequest("/", "", "", "Caller", "hunter2"), bill(""))
		if err != nil {
			t.Fatal(err)
		}
		h := guarded(guard.With(middleware.Route{Key: byToken.Key, Done: byBill.Done}), &counter{})
		serve(h, newRequest("/pay?order_token="+issued.Token, "", "", "Caller", "hunter2", "Panic", "yes"))
		text := fmt.Sprint(logs.All()[i].ContextMap())
		if !strings.Contains(text, "panic: ") || !strings.Contains(text, issued.Order) || strings.Contains(text, issued.Token) || strings.Contains(text, "hunter2") {
			t.Fatalf("logged %s", text)
		}
	}
}
