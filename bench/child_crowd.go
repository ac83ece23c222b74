package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/debitonce/debitonce/bench/internal/load"
)

// crowdReport is what a crowd saw. CutOff counts the connections that the server closed without an answer.
type crowdReport struct {
	Served, Refused, CutOff int
	// SlowRefusal is the 99th percentile of the time to a 503.
	SlowRefusal time.Duration
}

// crowdLog is shared by a crowd's connections.
type crowdLog struct {
	mu sync.Mutex
	crowdReport
	refusals []time.Duration
	wrong    error
}

// beCrowd overloads a server until SIGTERM, or for a minute at most, and prints what it saw.
func (c *child) beCrowd(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	runtime.GOMAXPROCS(1) // The cores are shared with the server.
	o := overloads()[c.Work]
	o.eager = o.eager && !c.Witness
	var (
		log              crowdLog
		started, running sync.WaitGroup
	)
	for _, s := range newSources(c.Connections, 1) {
		started.Add(1)
		running.Go(func() {
			started.Done()
			for ctx.Err() == nil {
				log.visit(ctx, o, c.Upstream, s)
			}
		})
	}
	started.Wait()
	fmt.Println(c.Upstream)
	running.Wait()
	if slices.Sort(log.refusals); len(log.refusals) > 0 {
		log.SlowRefusal = log.refusals[len(log.refusals)*99/100]
	}
	if log.wrong != nil {
		return log.wrong
	}
	return json.NewEncoder(os.Stdout).Encode(log.crowdReport)
}

// visit asks on one connection, for as long as the server keeps it open.
func (l *crowdLog) visit(ctx context.Context, o overload, url string, s *source) {
	var local net.Addr
	if runtime.GOOS == "linux" { // From one address, the search for a free port would take the crowd's whole core.
		local = &net.TCPAddr{IP: net.IPv4(127, 0, 0, byte(2+s.client%250))}
	}
	conn, err := load.DialFrom(ctx, local, url, apiKey, 2*time.Minute)
	if err != nil {
		return
	}
	defer conn.Close()
	conn.Discard = true
	if o.after != nil { // It stalls, and would never get an answer.
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	}
	for ctx.Err() == nil {
		start := time.Now()
		reply, err := o.ask(conn, s)
		if err != nil && ctx.Err() != nil {
			return
		}
		if served := l.note(o, reply, err, time.Since(start)); !served && !o.eager {
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
		if err != nil || reply.Closes {
			return
		}
	}
}

func (l *crowdLog) note(o overload, reply load.Reply, err error, took time.Duration) (served bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err != nil:
		l.CutOff++
	case reply.Status == http.StatusServiceUnavailable:
		l.Refused++
		l.refusals = append(l.refusals, took)
	case o.serves(reply):
		l.Served++
		return true
	default:
		l.wrong = fmt.Errorf("got %d: %.300s", reply.Status, reply.Body)
	}
	return false
}
