package main

import (
	"context"

	"github.com/jmoiron/sqlx"
)

// noLock lets many buyers read the same count, and each write it back less one.
func (s *shop) noLock(ctx context.Context, buyer string) (bool, error) {
	return s.inTx(ctx, func(tx *sqlx.Tx) (bool, error) { return s.checkThenWrite(ctx, tx, buyer) })
}

// cachedRead answers from a count in memory, and leaves the rest to saveLater.
func (s *shop) cachedRead(ctx context.Context, buyer string) (bool, error) {
	if _, bought := s.seen.Load(buyer); bought || s.cached.Load() <= 0 {
		return false, nil
	}
	select {
	case s.queue <- ticket{buyer: buyer}:
		return true, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (s *shop) saveLater(ctx context.Context) error {
	for t := range s.queue {
		var units int64
		if err := s.db.GetContext(ctx, &units, `UPDATE strategies_stock SET units = units - 1 WHERE run = $1 RETURNING units`, s.run); err != nil {
			return err
		}
		if _, err := s.addOrder(ctx, s.db, t.buyer); err != nil {
			return err
		}
		s.cached.Store(units)
		s.seen.Store(t.buyer, true)
	}
	return nil
}

// lockInsideTx unlocks before the commit, so the next buyer reads the old count.
func (s *shop) lockInsideTx(ctx context.Context, buyer string) (bool, error) {
	return s.inTx(ctx, func(tx *sqlx.Tx) (bool, error) {
		s.lock.Lock()
		defer s.lock.Unlock()
		return s.checkThenWrite(ctx, tx, buyer)
	})
}

// lockAroundTx is right until a second process starts.
func (s *shop) lockAroundTx(ctx context.Context, buyer string) (bool, error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	return s.noLock(ctx, buyer)
}

// processQueue has one goroutine serve all buyers, and turns away those who find its queue full.
func (s *shop) processQueue(ctx context.Context, buyer string) (bool, error) {
	t := ticket{buyer: buyer, answer: make(chan bool, 1)}
	select {
	case s.queue <- t:
	default:
		return false, nil
	}
	select {
	case sold := <-t.answer:
		return sold, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (s *shop) serveInTurn(ctx context.Context) error {
	for t := range s.queue {
		sold, err := s.noLock(ctx, t.buyer)
		if err != nil {
			return err
		}
		t.answer <- sold
	}
	return nil
}
