package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/debitonce/debitonce/problem"
)

func TestACrowdedServerHoldsARefusedReaderToItsRetryAfter(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { problem.Write(w, problem.Unavailable) }))
	server.Listener = watchConnections(server.Config, server.Listener, 1)
	server.Start()
	defer server.Close()
	start := time.Now()
	for range 2 {
		response, err := server.Client().Get(server.URL)
		if err != nil || response.Header.Get("Retry-After") != "1" {
			t.Fatal(response, err)
		}
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
	if took := time.Since(start); took < retryAfter {
		t.Errorf("the second read was answered after %s", took)
	}
}

func TestOnlyARefusalHoldsAReaderToItsRetryAfter(t *testing.T) {
	t.Parallel()
	for err, want := range map[error]bool{problem.Unavailable: true, problem.NotFound: false} {
		answer := httptest.NewRecorder()
		if problem.Write(answer, err); isPassingRefusal(answer.Header()) != want {
			t.Errorf("%v: want %v", err, want)
		}
	}
	if queued := (http.Header{"Retry-After": {"1"}, "Content-Type": {"application/json"}}); isPassingRefusal(queued) {
		t.Error("the poll of a queued order counts as refused")
	}
}
