package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/debitonce/debitonce/sale"
	"github.com/debitonce/debitonce/sql/store"
)

// The orders have no unique index, so that each way's own check is what shows.
const tables = `
	CREATE TABLE IF NOT EXISTS strategies_stock (run text PRIMARY KEY, units int NOT NULL, version int NOT NULL DEFAULT 0);
	CREATE TABLE IF NOT EXISTS strategies_orders (run text NOT NULL, buyer text NOT NULL);
	CREATE INDEX IF NOT EXISTS strategies_buyers ON strategies_orders (run, buyer)`

type result struct {
	orders, left, repeatBuyers int
	took                       time.Duration
}

// measure stocks the shop, has the processes sell, and counts from the servers' own records.
func measure(ctx context.Context, t trial, w way) (r result, err error) {
	s, err := openShop(ctx, t)
	if err != nil {
		return r, err
	}
	defer s.close()
	defer s.clear(context.WithoutCancel(ctx))
	if err := s.stock(ctx, t, w); err != nil {
		return r, err
	}
	if r.took, err = sell(ctx, t); err != nil {
		return r, err
	}
	orders, key := `SELECT buyer FROM strategies_orders WHERE run = $1`, s.run
	switch w.stock {
	case inPostgres:
		r.left, err = s.units(ctx, s.db)
	case inRedis:
		r.left, err = s.redis.Get(ctx, s.key("units")).Int()
	case inLedger:
		var now sale.Sale
		now, err = s.sales.Get(ctx, s.run)
		r.left = int(now.Remaining)
		orders, key = `SELECT metadata::json->>'buyer' AS buyer FROM debitonce_journal WHERE from_account = $1`, now.StockAccount
	}
	count := `SELECT coalesce(sum(n), 0), count(*) FILTER (WHERE n > 1) FROM (SELECT count(*) AS n FROM (` + orders + `) o GROUP BY buyer) b`
	err = errors.Join(err, s.db.QueryRowContext(ctx, count, key).Scan(&r.orders, &r.repeatBuyers))
	return r, err
}

func (s *shop) stock(ctx context.Context, t trial, w way) error {
	if _, err := s.db.ExecContext(ctx, tables); err != nil {
		return err
	}
	if _, err := s.db.ExecContext(ctx, `INSERT INTO strategies_stock (run, units) VALUES ($1, $2)`, s.run, t.Stock); err != nil {
		return err
	}
	if w.stock != inLedger {
		return s.redis.Set(ctx, s.key("units"), t.Stock, 0).Err()
	}
	if err := store.Migrate(ctx, s.db); err != nil {
		return err
	}
	_, err := s.sales.Create(ctx, sale.Terms{ID: s.run, Quantity: int64(t.Stock)})
	return err
}

// clear leaves only the sale in the ledger, which never forgets.
func (s *shop) clear(ctx context.Context) {
	_, _ = s.db.ExecContext(ctx, `DROP TABLE IF EXISTS strategies_stock, strategies_orders`)
	s.redis.Del(ctx, s.key("units"), s.key("buyers"), s.key("orders"), s.key("lock"))
}

// sell starts the processes together, and restarts one that dies on purpose.
func sell(ctx context.Context, t trial) (time.Duration, error) {
	var ready sync.WaitGroup
	ready.Add(t.Processes)
	start := sync.OnceValue(time.Now)
	processes, ctx := errgroup.WithContext(ctx)
	for t.Process = range t.Processes {
		own := t
		processes.Go(func() error {
			arrive := sync.OnceFunc(ready.Done)
			defer arrive()
			together := func() { arrive(); ready.Wait(); start() }
			died, err := runProcess(ctx, own, together)
			if own.Kill = false; died {
				_, err = runProcess(ctx, own, together)
			}
			return err
		})
	}
	err := processes.Wait()
	return time.Since(start()), err
}

func runProcess(ctx context.Context, t trial, waitForOthers func()) (died bool, err error) {
	self, err := os.Executable()
	if err != nil {
		return false, err
	}
	job, _ := json.Marshal(t) // Strings and numbers cannot fail.
	cmd := exec.CommandContext(ctx, self)
	cmd.Env, cmd.Stderr = append(os.Environ(), jobVariable+"="+string(job)), os.Stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return false, err
	}
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if lines.Text() == "ready" {
			waitForOthers()
			_ = stdin.Close()
		}
		died = died || lines.Text() == "dying"
	}
	if err := cmd.Wait(); err != nil && !died {
		return false, fmt.Errorf("process %d: %w", t.Process+1, err)
	}
	return died, nil
}
