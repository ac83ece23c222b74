package middleware_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/problem"
)

func TestWhatAReplayCarries(t *testing.T) {
	eachMode(t, func(t *testing.T, env *testenv.Env, guarded mode) {
		const body = "{\"b\": 1.10,  \"a\":\"\x00\xff\"}\n\n"
		handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.SetCookie(w, &http.Cookie{Name: "session", Value: "s"})
			w.Header()["Link"] = []string{"<a>", "<b>: c\nSet-Cookie: d"}
			w.Header().Set("Saw", w.Header().Get("Request-Id")+r.Header.Get("Accept-Encoding"))
			_, _ = io.WriteString(w, body)
		})
		send := func(config middleware.Config, requestID string) reply {
			h := guarded(instance(t, env, config).With(byKey), handler)
			return post(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Request-Id", requestID)
				h.ServeHTTP(w, r)
			}), "k", "", "Accept-Encoding", "gzip")
		}
		first, second := send(middleware.Config{}, "r-1").wantFresh(t, http.StatusOK), send(middleware.Config{}, "r-2")
		second.wantReplayOf(t, reply{status: http.StatusOK, body: body})
		if first.header.Get("Set-Cookie") == "" || first.header.Get("Request-Id") != "r-1" {
			t.Errorf("first headers: %v", first.header)
		}
		if h := second.header; h.Get("Set-Cookie") != "" || h.Get("Request-Id") != "r-2" || h.Get("Saw") != "r-1" || !slices.Equal(h["Link"], []string{"<a>", "<b>: c Set-Cookie: d"}) {
			t.Errorf("replayed headers: %v", h)
		}
	})
}

func TestEmptyAndOversizedResponses(t *testing.T) {
	eachMode(t, func(t *testing.T, env *testenv.Env, guarded mode) {
		handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.ContentLength > 0 {
				_, _ = io.CopyBuffer(w, struct{ io.Reader }{r.Body}, make([]byte, 3000))
			}
		})
		config := middleware.Config{MaxResponseBytes: 100_000}
		h, other := guarded(instance(t, env, config).With(byKey), handler), guarded(instance(t, env, config).With(byKey), handler)
		for _, size := range []int{0, 100_000, 100_001, 300_000} {
			key, body := fmt.Sprint(size), strings.Repeat("0123456", size/7+1)[:size]
			first := post(h, key, body).wantFresh(t, http.StatusOK)
			if first.body != body {
				t.Fatalf("the first client got %d of %d bytes", len(first.body), size)
			}
			for _, repeat := range []reply{post(h, key, body), post(other, key, body)} {
				if size <= config.MaxResponseBytes {
					repeat.wantReplayOf(t, first)
				} else {
					repeat.wantCode(t, problem.Duplicate)
				}
			}
		}
	})
}

// spy is a client's end of a response, which notes whether the result was committed at its first byte.
type spy struct {
	*httptest.ResponseRecorder
	onFirstByte func()
}

func (s spy) WriteHeader(status int) { s.onFirstByte(); s.ResponseRecorder.WriteHeader(status) }
func (s spy) Flush()                 { s.onFirstByte() }

func TestNoByteIsSentBeforeTheCommit(t *testing.T) {
	eachMode(t, func(t *testing.T, env *testenv.Env, guarded mode) {
		h := guarded(instance(t, env, middleware.Config{}).With(byKey), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusEarlyHints)
			w.WriteHeader(http.StatusAccepted)
			control := http.NewResponseController(w)
			_ = control.Flush()
			if _, _, err := control.Hijack(); !errors.Is(err, http.ErrNotSupported) {
				t.Errorf("Hijack: %v", err)
			}
		}))
		w := spy{httptest.NewRecorder(), func() {
			if count(t, env, "debitonce_requests WHERE state = 'done' AND status = 202") != 1 {
				t.Error("a byte went out before the commit")
			}
		}}
		if h.ServeHTTP(w, newRequest("/charge", "k", "")); w.Code != http.StatusAccepted {
			t.Fatalf("status %d", w.Code)
		}
	})
}

type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) { e.read += len(p); return len(p), nil }

func TestABodyOfUnknownLengthIsReadNoFurtherThanTheLimit(t *testing.T) {
	var handler counter
	h := instance(t, testenv.SQLite(t), middleware.Config{}).Wrap(&handler)
	body, r := &endless{}, newRequest("/charge", "k", "")
	r.Body, r.ContentLength = io.NopCloser(body), -1
	serve(h, r).wantCode(t, problem.TooLarge)
	if body.read > 1<<20+1 {
		t.Fatalf("read %d bytes", body.read)
	}
	r.Body = io.NopCloser(io.MultiReader(strings.NewReader("half"), failingReader{}))
	serve(h, r).wantCode(t, problem.Invalid)
	post(h, "k", "half and the rest").wantFresh(t, http.StatusCreated)
}

type failingReader struct{}

func (failingReader) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }
