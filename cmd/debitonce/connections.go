package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/debitonce/debitonce/problem"
)

const (
	// lastCall is how long a stopping server still takes requests on open connections.
	lastCall = 500 * time.Millisecond
	// grace is how long a full server waits for the rest of a request's body, or for a reader's next request.
	grace = 500 * time.Millisecond
	// payerGrace is how long it waits on a connection that is new, or whose last request was a write.
	payerGrace = 2 * time.Second
	// retryAfter is what a refusal for overload asks a client to wait.
	retryAfter = time.Second
)

// connections is a listener that bounds a server's connections, and drains them. When it is full, it
// makes room by closing those that have been idle, or in the middle of sending a request, past their grace.
//
// It does not wrap them as netutil.LimitListener does: without CloseWrite, a
// client whose request is refused half read gets a reset in place of the answer.
type connections struct {
	net.Listener
	server *http.Server
	limit  int64
	slots  *semaphore.Weighted
	open   sync.Map // net.Conn to *client
	count  atomic.Int64

	accepting      context.Context
	stop           context.CancelFunc
	full, draining atomic.Bool
}

// client is the state of one connection.
type client struct {
	// closableAt is when the client's grace ends, or 0 while the client waits for the server.
	closableAt atomic.Int64
	// readAgainAt is when the Retry-After of its last refused read is up.
	readAgainAt atomic.Int64
}

func (c *client) await(grace time.Duration) { c.closableAt.Store(int64(time.Since(started) + grace)) }

var started = time.Now()

type clientKey struct{}

func watchConnections(server *http.Server, listener net.Listener, limit int) *connections {
	c := &connections{Listener: listener, server: server, limit: int64(limit), slots: semaphore.NewWeighted(int64(limit))}
	c.accepting, c.stop = context.WithCancel(context.Background())
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		state := new(client)
		state.await(payerGrace)
		c.open.Store(conn, state)
		c.count.Add(1)
		return context.WithValue(ctx, clientKey{}, state)
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed || state == http.StateHijacked {
			c.open.Delete(conn)
			c.count.Add(-1)
			c.slots.Release(1)
		}
	}
	handler := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		state, _ := r.Context().Value(clientKey{}).(*client)
		// Refusing thousands of readers who ask again at once would take all the processor time that payments need.
		if r.Method == http.MethodGet && c.count.Load() > c.limit/2 {
			time.Sleep(time.Duration(state.readAgainAt.Load()) - time.Since(started))
		}
		// Readers that are never idle would otherwise keep a full server to themselves.
		if c.draining.Load() || r.Method == http.MethodGet && c.full.Load() {
			w.Header().Set("Connection", "close")
		}
		defer func() {
			if r.Method == http.MethodGet && isPassingRefusal(w.Header()) {
				state.readAgainAt.Store(int64(time.Since(started) + retryAfter))
			}
			if r.Method == http.MethodGet || state.closableAt.Load() != 0 {
				state.await(grace)
			} else {
				state.await(payerGrace)
			}
		}()
		handler.ServeHTTP(w, state.watch(r))
	})
	return c
}

// isPassingRefusal is false for a queued order, whose answer has Retry-After too.
func isPassingRefusal(header http.Header) bool {
	return len(header["Retry-After"]) > 0 && header.Get("Content-Type") == problem.ContentType
}

// watch ends the wait for the client once r has arrived whole. The copy leaves net/http its own body.
func (c *client) watch(r *http.Request) *http.Request {
	if r.Body == http.NoBody {
		c.closableAt.Store(0)
		return r
	}
	c.await(grace)
	watched := &watchedRequest{request: *r, ReadCloser: r.Body, client: c}
	watched.request.Body = watched
	return &watched.request
}

type watchedRequest struct {
	io.ReadCloser
	request http.Request
	client  *client
}

func (r *watchedRequest) Read(data []byte) (int, error) {
	n, err := r.ReadCloser.Read(data)
	if err == io.EOF && r.client != nil {
		r.client.closableAt.Store(0)
		r.client = nil
	}
	return n, err
}

func (c *connections) Accept() (net.Conn, error) {
	conn, err := c.Listener.Accept()
	if err != nil || c.slots.TryAcquire(1) {
		return conn, err
	}
	c.full.Store(true)
	defer c.full.Store(false)
	for c.accepting.Err() == nil {
		// A busy server frees slots all the time, and is then spared the search for stalled clients.
		ctx, cancel := context.WithTimeout(c.accepting, grace/50)
		err := c.slots.Acquire(ctx, 1)
		if cancel(); err == nil {
			return conn, nil
		}
		c.closeStalled()
	}
	_ = conn.Close()
	return nil, net.ErrClosed
}

// closeStalled closes up to a sixteenth of the connections. None of them has a whole request unanswered.
func (c *connections) closeStalled() {
	type stalled struct {
		conn  net.Conn
		state *client
		at    int64
	}
	var found []stalled
	now := int64(time.Since(started))
	for key, value := range c.open.Range {
		conn, _ := key.(net.Conn)
		state, _ := value.(*client)
		if at := state.closableAt.Load(); at != 0 && at < now {
			found = append(found, stalled{conn, state, at})
		}
	}
	slices.SortFunc(found, func(a, b stalled) int { return cmp.Compare(a.at, b.at) })
	for _, s := range found[:min(len(found), int(c.limit/16)+1)] {
		if s.state.closableAt.CompareAndSwap(s.at, 0) {
			go s.conn.Close() // Under TLS it may wait for the client.
		}
	}
}

func (c *connections) Close() error {
	c.stop()
	return c.Listener.Close()
}

// drain stops the server once Serve has returned. Shutdown alone would hang up on a request
// that is just arriving, so busy connections first get an answer that tells them to leave.
func (c *connections) drain(timeout time.Duration) error {
	c.draining.Store(true)
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	brief, cancelBrief := context.WithTimeout(ctx, lastCall)
	defer cancelBrief()
	_ = c.slots.Acquire(brief, c.limit) // Every slot is free once the last client has left.
	if c.server.Shutdown(ctx) != nil {
		return errors.Join(fmt.Errorf("requests still running after %s were cut off", timeout), c.server.Close())
	}
	return nil
}
