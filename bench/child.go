package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/debitonce/debitonce/sql/pgxstore"

	"github.com/jmoiron/sqlx"
	"github.com/redis/go-redis/v9"

	"github.com/debitonce/debitonce/bench/internal/baseline"
	"github.com/debitonce/debitonce/bench/internal/load"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/sale"
	"github.com/debitonce/debitonce/token"
)

// childVariable makes this program do the job on its standard input.
const childVariable = "BENCH_CHILD"

// ballastBytes is the ballast of debitonce's servers, so that every process collects garbage alike.
const ballastBytes = 24 << 20

type role int

const (
	callLibrary role = iota
	callByHand
	serveByHand
	serveBare
	serveWrap
	serveAtomic
	servePay
	serveDBOS
	serveFiber
	servePlainProxy
	beCrowd
)

// job tells a child process what to be.
type job struct {
	Role      role
	DB, Redis string
	Pool      int

	// For servers.
	Status   int
	Body     string
	Upstream string
	Handler  billHandler

	// For a crowd, whose server is Upstream.
	Connections int
	Witness     bool

	// For callers.
	Work            string
	Clients, Payers int
	Length          time.Duration
	Meter           meter
}

func (t *trial) child(j job) *exec.Cmd {
	j.Pool, j.Clients, j.Payers, j.Length, j.Meter = t.pool, t.clients, t.lab.size.Payers, t.length, t.meter
	self, selfErr := os.Executable()
	input, inputErr := json.Marshal(j)
	cmd := t.command(self)
	cmd.Env, cmd.Stdin = append(cmd.Env, childVariable+"=1"), bytes.NewReader(input)
	cmd.Err = errors.Join(selfErr, inputErr, cmd.Err)
	return cmd
}

// child is a job in progress.
type child struct {
	job
	cleanups
	db    *sqlx.DB
	redis redis.UniversalClient
}

func runChild(ctx context.Context) (err error) {
	ballast := make([]byte, ballastBytes)
	defer runtime.KeepAlive(ballast)
	var c child
	defer func() { err = errors.Join(err, c.close()) }()
	if err := json.NewDecoder(os.Stdin).Decode(&c.job); err != nil {
		return fmt.Errorf("read the job: %w", err)
	}
	if err := c.connect(ctx); err != nil {
		return err
	}
	switch c.Role {
	case callLibrary, callByHand:
		return c.call(ctx)
	case beCrowd:
		return c.beCrowd(ctx)
	case serveFiber:
		return c.serveFiber(ctx)
	default:
		return c.serve(ctx)
	}
}

func (c *child) connect(ctx context.Context) (err error) {
	if c.Handler.Pgx {
		pool, err := pgxpool.New(ctx, c.DB+"&pool_max_conns=32")
		if err != nil {
			return err
		}
		c.later(func() error { pool.Close(); return nil })
		c.db = pgxstore.DB(pool)
	} else if c.DB != "" {
		if c.db, err = openDB(ctx, c.DB); err != nil {
			return err
		}
		c.later(c.db.Close)
	}
	if c.Redis == "" {
		return nil
	}
	settings, err := redis.ParseURL(c.Redis)
	if err != nil {
		return err
	}
	if c.Role == serveFiber {
		settings.PoolSize = c.Pool
	}
	c.redis = redis.NewClient(settings)
	c.later(c.redis.Close)
	return nil
}

// call times a work's Go form from inside this process, and prints the result.
func (c *child) call(ctx context.Context) (err error) {
	var l library
	do := works[c.Work].inGo
	if c.Role == callByHand {
		do = works[c.Work].byHand
		if l.bank, err = baseline.New(ctx, c.db, c.redis, c.Pool); err != nil {
			return err
		}
	} else {
		l.books = ledger.New(c.db, ledger.Config{})
		defer l.books.Close()
		l.tokens = token.New(c.db, token.Config{Redis: c.redis})
		defer l.tokens.Close()
		l.sales = sale.New(c.db, l.books, sale.Config{Redis: c.redis})
		defer l.sales.Close()
	}
	clients := make([]load.Client, c.Clients)
	for i, s := range newSources(c.Clients, c.Payers) {
		clients[i] = func() (load.Outcome, error) { return do(context.Background(), &l, s) }
	}
	c.Meter.Servers, c.Meter.Generators = []int{os.Getpid()}, nil
	measured, err := c.Meter.measure(ctx, clients, c.Length)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(measured)
}
