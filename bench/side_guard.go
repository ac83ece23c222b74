package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/debitonce/debitonce/bench/internal/load"
)

// traffic is requests under idempotency keys, to a handler with a fixed answer.
type traffic struct {
	// replays sends the same keys again and again. Otherwise every key is new.
	replays bool
	// mostKeys bounds the keys that are replayed, which are otherwise one for each payer.
	mostKeys int
	body     string
}

const smallBody = `{"id":"ch_01JGZ8Q4T7W2N5K9R3M6X0B1VD","status":"succeeded","amount":4250,"currency":"USD"}`

// largeBody is 100 KB of JSON with random ids, which compresses about as badly as a real one.
func largeBody() string {
	var body strings.Builder
	for body.WriteString("["); body.Len() < 100_000; {
		fmt.Fprintf(&body, `{"id":%q,"amount":%d},`, newID(), rand.IntN(10_000))
	}
	return body.String() + "null]"
}

// front is what stands before the handler.
type front int

const (
	nothing front = iota
	wrapFront
	fiberFront
	durableFiberFront
	proxyFront
	plainProxyFront
)

func (f front) isOurs() bool { return f == wrapFront || f == proxyFront }

func (f front) isFiber() bool { return f == fiberFront || f == durableFiberFront }

// start returns the address for clients, and that of the process that has the handler.
func (f front) start(t *trial, handler job) (url, handlerURL string, err error) {
	switch handler.Role = serveBare; f {
	case wrapFront:
		handler.Role, handler.DB, handler.Redis = serveWrap, t.dbURL, t.redisURL
	case durableFiberFront:
		if err := t.syncRedisAlways(); err != nil {
			return "", "", err
		}
		fallthrough
	case fiberFront:
		handler.Role, handler.Redis = serveFiber, t.lab.redis.URL()
	case proxyFront, plainProxyFront:
		if handlerURL, err = t.start(t.child(handler), &t.meter.Generators); err != nil {
			return "", "", err
		}
		url, err = t.startServer(f.proxy(t, handlerURL))
		return url, handlerURL, err
	case nothing:
	}
	url, err = t.startServer(t.child(handler))
	return url, url, err
}

// syncRedisAlways has Redis answer a write only once it is on disk, as PostgreSQL does, until the trial ends.
func (t *trial) syncRedisAlways() error {
	set := func(name, value string) error { return t.lab.keys.ConfigSet(t.ctx, name, value).Err() }
	t.later(func() error { return set("appendonly", "no") })
	// A rewrite of the file would slow the peer, and would be put off on a server with room.
	err := cmp.Or(set("appendfsync", "always"), set("auto-aof-rewrite-percentage", "0"), set("appendonly", "yes"))
	for ; err == nil; time.Sleep(10 * time.Millisecond) { // Until its first file is written, Redis syncs nothing.
		info := t.lab.keys.InfoMap(t.ctx, "persistence")
		if err = info.Err(); info.Item("Persistence", "aof_rewrite_in_progress") == "0" && info.Item("Persistence", "aof_rewrite_scheduled") == "0" {
			break
		}
	}
	return err
}

func (f front) proxy(t *trial, upstream string) *exec.Cmd {
	if f == plainProxyFront {
		return t.child(job{Role: servePlainProxy, Upstream: upstream})
	}
	return t.debitonce("proxy", "--listen", "127.0.0.1:0", "--upstream", upstream, "--scope-header", callerHeader)
}

// behind sends the traffic through f, and checks how often the handler ran and what was stored.
func (tr traffic) behind(f front) side {
	name := [...]string{nothing: "bare net/http", fiberFront: "Fiber, no disk", durableFiberFront: "Fiber, fsync always", plainProxyFront: "httputil.ReverseProxy"}[f]
	return side{name: name, pooled: f.isFiber(), redisOnly: f.isFiber(), run: func(t *trial) (result, error) {
		if f.isOurs() {
			if err := t.openBooks(work{}); err != nil {
				return result{}, err
			}
		}
		url, handlerURL, err := f.start(t, job{Status: http.StatusCreated, Body: tr.body})
		if err != nil {
			return result{}, err
		}
		known, err := tr.prime(t, url)
		if err != nil {
			return result{}, err
		}
		r, err := t.drive(tr.request(known, f), url)
		if err != nil {
			return r, err
		}
		runs := int64(len(known))
		if !tr.replays || f == nothing || f == plainProxyFront {
			runs += r.Tally[load.Done]
		}
		if f.isOurs() {
			err = t.checkStoredResponses(runs)
		} else if f.isFiber() {
			err = t.checkRedisKeys(runs)
		}
		return r, cmp.Or(err, t.checkRuns(handlerURL, runs))
	}}
}

// prime sends, for the first time, the requests that will be replayed.
func (tr traffic) prime(t *trial, url string) ([]payment, error) {
	if !tr.replays {
		return nil, nil
	}
	known := make([]payment, min(t.lab.size.Payers, cmp.Or(tr.mostKeys, t.lab.size.Payers)))
	sources := newSources(t.lab.size.MostClients/4, t.lab.size.Payers)
	var senders errgroup.Group
	for _, s := range sources {
		conn, err := t.dial(url)
		senders.Go(func() error {
			for i := s.client; i < len(known) && err == nil; i += len(sources) {
				known[i] = toOneBiller(s)
				_, err = created.of(postUnderKey(conn, s, known[i]))
			}
			return err
		})
	}
	return known, senders.Wait()
}

func (tr traffic) request(known []payment, f front) request {
	next, expected := toOneBiller, created
	if tr.replays {
		next = func(*source) payment { return known[rand.IntN(len(known))] }
		if f.isOurs() { // No other front marks a replay.
			expected = replayed
		}
	}
	return func(c *load.Conn, s *source) (load.Outcome, error) {
		reply, err := postUnderKey(c, s, next(s))
		if err == nil && reply.Status == expected.status && string(reply.Body) != tr.body {
			err = fmt.Errorf("the answer is not the handler's: %.300s", reply.Body)
		}
		return expected.of(reply, err)
	}
}

// bareRefusals answers a sale's orders with a fixed sold_out.
var bareRefusals = side{name: "bare net/http", run: func(t *trial) (result, error) {
	const body = `{"title":"Conflict","status":409,"code":"sold_out","detail":"sale \"tickets\" is sold out"}`
	url, _, err := nothing.start(t, job{Status: http.StatusConflict, Body: body})
	if err != nil {
		return result{}, err
	}
	r, err := t.drive(losing.overHTTP, url)
	return r, cmp.Or(err, t.checkRuns(url, r.Tally[load.Refused]))
}}

// countingLosers runs a sold-out sale for a multiple of the usual time.
func countingLosers(times float64) side {
	return side{run: func(t *trial) (result, error) {
		t.length = time.Duration(float64(t.length) * times)
		r, err := api(losing).run(t)
		r.Note = fmt.Sprintf("%d losers", r.Tally[load.Refused])
		return r, err
	}}
}
