package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/bench/internal/load"
	"github.com/debitonce/debitonce/internal/testenv/servers"
)

const (
	apiKey       = "bench-0123456789abcdef0123456789"
	keyHeader    = "Idempotency-Key"
	callerHeader = "X-User"
)

// trial is one run of one side of a row, with its own database and processes.
type trial struct {
	cleanups
	ctx        context.Context
	lab        *lab
	deployment deployment
	clients    int
	pool       int
	length     time.Duration
	meter      meter
	// multiple is how many times its usual size an overload is.
	multiple int
	// memoryCap, if set, is the most bytes that each server under test may map for its data.
	memoryCap int
	// distant asks for distance, which openBooks then sets.
	distant  bool
	distance *distance

	// data is what the database holds at the start.
	data dataset
	// redisURL is empty if the deployment has no Redis.
	dbURL, redisURL string
	db              *sqlx.DB
	legsBefore      int64
}

// openBooks gives the trial a database, ready for w.
func (t *trial) openBooks(w work) error {
	if w.reads != nil {
		t.data = *w.reads
	}
	at, err := t.lab.template(t.ctx, t.data, t.deployment == onSQLite)
	if err != nil {
		return err
	}
	if template := at; w.reads == nil {
		at.name = "trial"
		t.later(func() error { return t.lab.drop(at) })
		if err := t.lab.copy(t.ctx, template, at); err != nil {
			return err
		}
	}
	t.dbURL = t.lab.address(at)
	if t.db, err = t.lab.inspect(t.ctx, at); err != nil {
		return err
	}
	t.later(t.db.Close)
	if w.prepare != nil {
		if err := w.prepare(t); err != nil {
			return err
		}
	}
	if t.distant && t.deployment != onSQLite {
		if err := t.delayDatabase(); err != nil {
			return err
		}
	}
	if w.reads != nil {
		return nil
	}
	return t.db.GetContext(t.ctx, &t.legsBefore, countLegs)
}

// command is a process that the user's DEBITONCE_ variables cannot redirect.
func (t *trial) command(path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.ctx, path, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "DEBITONCE_") })
	if t.meter.Profile != "" {
		cmd.Env = append(cmd.Env, profileVariable+"="+t.meter.Profile)
	}
	return cmd
}

// debitonce is the real binary, on the trial's deployment.
func (t *trial) debitonce(args ...string) *exec.Cmd {
	args = append(args, "--db", t.dbURL)
	if t.redisURL != "" {
		args = append(args, "--redis", t.redisURL)
	}
	return t.command(t.lab.binary, args...)
}

// start runs a server until the trial ends, and adds it to pids.
func (t *trial) start(cmd *exec.Cmd, pids *[]int) (url string, err error) {
	program, err := servers.StartProgram(t.ctx, cmd)
	if err != nil {
		return "", err
	}
	t.later(func() error {
		if err := program.Stop(); err != nil {
			return fmt.Errorf("the server ended with %w:\n%.2000s", err, program.Output())
		}
		return nil
	})
	*pids = append(*pids, program.Pid())
	return program.URL, nil
}

// startServer starts a server under test, within the trial's cap on memory.
func (t *trial) startServer(cmd *exec.Cmd) (url string, err error) {
	if t.memoryCap > 0 {
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", fmt.Sprintf(`ulimit -d %d && exec "$@"`, t.memoryCap>>10), "sh"}, cmd.Args...)
	}
	return t.start(cmd, &t.meter.Servers)
}

func (t *trial) connectionLife() time.Duration { return 2*t.length + 2*time.Minute }

func (t *trial) dial(url string) (*load.Conn, error) {
	conn, err := load.Dial(url, apiKey, t.connectionLife())
	if err == nil {
		t.later(conn.Close)
	}
	return conn, err
}

// drive times send, with the clients spread over the servers at urls.
func (t *trial) drive(send request, urls ...string) (result, error) {
	clients, conns := make([]load.Client, t.clients), make([]*load.Conn, t.clients)
	for i, s := range newSources(t.clients, t.lab.size.Payers) {
		// Each connects as it sends its first request, since a full server closes connections that stay idle.
		clients[i] = func() (_ load.Outcome, err error) {
			if conns[i] == nil {
				if conns[i], err = load.Dial(urls[i%len(urls)], apiKey, t.connectionLife()); err != nil {
					return load.Done, err
				}
			}
			return send(conns[i], s)
		}
	}
	t.later(func() error {
		for _, conn := range conns {
			if conn != nil {
				_ = conn.Close()
			}
		}
		return nil
	})
	// Idle threads spin, and the cores are shared with the servers.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(1, runtime.NumCPU()/4)))
	return t.meter.measure(t.ctx, clients, t.length)
}
