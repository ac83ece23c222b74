package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	// jobVariable makes this program one of a trial's processes.
	jobVariable = "STRATEGIES_JOB"
	clicks      = 2
)

// serveBuyers says that it is ready, waits for standard input to close, and
// then serves its share of the clicks. With two processes, each gets one of every buyer's.
func serveBuyers(ctx context.Context, job string) error {
	var t trial
	if err := json.Unmarshal([]byte(job), &t); err != nil {
		return err
	}
	w, err := wayNamed(t.Way)
	if err != nil {
		return err
	}
	s, err := openShop(ctx, t)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.warmUp(ctx, t); err != nil {
		return err
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)

	all, ctx := errgroup.WithContext(ctx)
	if w.background != nil {
		all.Go(func() error { return w.background(s, ctx) })
	}
	all.Go(func() error {
		defer close(s.queue)
		defer s.closing.Store(true)
		return s.rush(ctx, t, w)
	})
	return all.Wait()
}

// warmUp fills the pool, so that no way is timed while it connects.
func (s *shop) warmUp(ctx context.Context, t trial) error {
	for range min(t.Clients/t.Processes, s.db.Stats().MaxOpenConnections-1) {
		conn, err := s.db.Conn(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
	}
	units, err := s.units(ctx, s.db)
	s.cached.Store(int64(units))
	return err
}

func (s *shop) rush(ctx context.Context, t trial, w way) error {
	var next, sold atomic.Int64
	clients, ctx := errgroup.WithContext(ctx)
	for range t.Clients / t.Processes {
		clients.Go(func() error {
			for {
				click := int(next.Add(1)-1)*t.Processes + t.Process
				if click >= clicks*t.Buyers {
					return nil
				}
				won, err := w.buy(s, ctx, fmt.Sprint("buyer-", click/clicks))
				if err != nil {
					return err
				}
				if won && t.Kill && t.Process == 0 && sold.Add(1) > int64(t.Stock/8) {
					return die()
				}
			}
		})
	}
	return clients.Wait()
}

// die is kill -9: no deferred call, undo or rollback of ours runs.
func die() error {
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	fmt.Println("dying")
	return self.Kill()
}
