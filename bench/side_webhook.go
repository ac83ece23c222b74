package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"
)

// receiver is a webhook's other end. The zero value is down.
type receiver struct {
	status int
	pause  time.Duration
}

// notifying is api, with a server that also sends its events to the receiver.
func notifying(w work, to receiver) side {
	return onBooks(w, func(t *trial) (result, error) {
		var calls atomic.Int64
		hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			calls.Add(1)
			_, _ = io.Copy(io.Discard, r.Body) // Only then does the context end when the sender leaves.
			select {
			case <-time.After(to.pause):
			case <-r.Context().Done():
			}
			w.WriteHeader(to.status)
		}))
		t.later(func() error { hook.Close(); return nil })
		if to.status == 0 {
			hook.Close()
		}
		serve := t.serve()
		serve.Args = append(serve.Args, "--webhook", hook.URL, "--webhook-from-now", "--webhook-secret", "whsec_"+apiKey[6:30])
		r, err := t.driveServers(w, serve)
		r.Note = fmt.Sprintf("%d calls reached the receiver", calls.Load())
		return r, err
	})
}
