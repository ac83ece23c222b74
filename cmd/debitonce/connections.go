package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// lastCall is how long a stopping server still takes requests on open connections.
const lastCall = 500 * time.Millisecond

// connections is a listener that bounds a server's connections, and drains them.
// It does not wrap them as netutil.LimitListener does: without CloseWrite, a
// client whose request is refused half read gets a reset in place of the answer.
type connections struct {
	net.Listener
	server *http.Server
	limit  int64
	slots  *semaphore.Weighted

	accepting context.Context
	stop      context.CancelFunc
	draining  atomic.Bool
}

func watchConnections(server *http.Server, listener net.Listener, limit int) *connections {
	c := &connections{Listener: listener, server: server, limit: int64(limit), slots: semaphore.NewWeighted(int64(limit))}
	c.accepting, c.stop = context.WithCancel(context.Background())
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed || state == http.StateHijacked {
			c.slots.Release(1)
		}
	}
	handler := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.draining.Load() {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	})
	return c
}

func (c *connections) Accept() (net.Conn, error) {
	if c.slots.Acquire(c.accepting, 1) != nil {
		return nil, net.ErrClosed
	}
	conn, err := c.Listener.Accept()
	if err != nil {
		c.slots.Release(1)
	}
	return conn, err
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
