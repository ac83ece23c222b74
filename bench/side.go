package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os/exec"

	"github.com/debitonce/debitonce/bench/internal/baseline"
	"github.com/debitonce/debitonce/bench/internal/load"
)

// side is the product or the baseline of a row.
type side struct {
	name string
	// pooled says that its rate depends on a pool size, which is then found by a sweep.
	pooled bool
	// redisOnly says that it uses no database, so the pool is Redis's.
	redisOnly bool
	run       func(*trial) (result, error)
}

func (s side) named(name string) side {
	s.name = name
	return s
}

// after changes the trial before the side runs.
func (s side) after(change func(*trial)) side {
	run := s.run
	s.run = func(t *trial) (result, error) {
		change(t)
		return run(t)
	}
	return s
}

// onBooks runs timed on a database ready for w, and checks the books.
func onBooks(w work, timed func(*trial) (result, error)) side {
	return side{run: func(t *trial) (result, error) {
		if err := t.openBooks(w); err != nil {
			return result{}, err
		}
		r, err := timed(t)
		if err != nil {
			return r, err
		}
		r.Timed *= max(1, w.counts)
		return r, t.checkBooks(w, r)
	}}
}

// driveServers starts the commands as the servers under test, and sends them w.
func (t *trial) driveServers(w work, commands ...*exec.Cmd) (r result, err error) {
	urls := make([]string, len(commands))
	for i, cmd := range commands {
		if urls[i], err = t.startServer(cmd); err != nil {
			return r, err
		}
	}
	return t.drive(w.overHTTP, urls...)
}

func (t *trial) serve() *exec.Cmd {
	return t.debitonce("serve", "--listen", "127.0.0.1:0", "--api-key", apiKey)
}

func api(w work) side {
	return onBooks(w, func(t *trial) (result, error) { return t.driveServers(w, t.serve()) })
}

func twoInstances(w work) side {
	return onBooks(w, func(t *trial) (result, error) { return t.driveServers(w, t.serve(), t.serve()) })
}

func atomicHandler(next pattern, handler billHandler) side {
	w := payingUnderKey(next)
	w.legs = int64(len(handler.transfer(baseline.Payment{}).Legs))
	return onBooks(w, func(t *trial) (result, error) {
		r, err := t.driveServers(w, t.child(job{Role: serveAtomic, DB: t.dbURL, Redis: t.redisURL, Handler: handler}))
		return r, cmp.Or(err, t.checkStoredResponses(r.Tally[load.Done]))
	})
}

func byHandOverHTTP(w work) side {
	s := onBooks(w, func(t *trial) (result, error) {
		return t.driveServers(w, t.child(job{Role: serveByHand, DB: t.dbURL, Redis: t.redisURL}))
	})
	s.pooled = true
	return s
}

func inGo(name string) side { return calling(callLibrary, name) }

func byHandInGo(name string) side {
	s := calling(callByHand, name)
	s.pooled = true
	return s
}

func calling(as role, name string) side {
	return onBooks(works[name], func(t *trial) (r result, err error) {
		cmd := t.child(job{Role: as, DB: t.dbURL, Redis: t.redisURL, Work: name})
		var complaints bytes.Buffer
		cmd.Stderr = &complaints
		out, err := cmd.Output()
		if err != nil {
			return r, fmt.Errorf("%w: %.2000s", err, &complaints)
		}
		err = json.Unmarshal(out, &r)
		return r, err
	})
}
