package main

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/problem"
	"github.com/debitonce/debitonce/sale"
)

// forUpdate is right. Every buyer, loser or not, waits for the row.
func (s *shop) forUpdate(ctx context.Context, buyer string) (bool, error) {
	return s.inTx(ctx, func(tx *sqlx.Tx) (bool, error) {
		var units int
		if err := tx.GetContext(ctx, &units, `SELECT units FROM strategies_stock WHERE run = $1 FOR UPDATE`, s.run); units <= 0 || err != nil {
			return false, err
		}
		if bought, err := s.hasBought(ctx, tx, buyer); bought || err != nil {
			return false, err
		}
		if _, err := tx.ExecContext(ctx, `UPDATE strategies_stock SET units = $2 WHERE run = $1`, s.run, units-1); err != nil {
			return false, err
		}
		return s.addOrder(ctx, tx, buyer)
	})
}

// versionColumn is right. Of all who read one version, one wins and the rest start again.
func (s *shop) versionColumn(ctx context.Context, buyer string) (bool, error) {
	for {
		var units, version int
		err := s.db.QueryRowContext(ctx, `SELECT units, version FROM strategies_stock WHERE run = $1`, s.run).Scan(&units, &version)
		if units <= 0 || err != nil {
			return false, err
		}
		if bought, err := s.hasBought(ctx, s.db, buyer); bought || err != nil {
			return false, err
		}
		sold, err := s.inTx(ctx, func(tx *sqlx.Tx) (bool, error) {
			const update = `UPDATE strategies_stock SET units = units - 1, version = version + 1 WHERE run = $1 AND version = $2`
			if current, err := changed(tx.ExecContext(ctx, update, s.run, version)); !current || err != nil {
				return false, err
			}
			return s.addOrder(ctx, tx, buyer)
		})
		if sold || err != nil {
			return sold, err
		}
	}
}

// guardedUpdate is right, and losers take no lock. Each winner still holds the row through its own commit.
func (s *shop) guardedUpdate(ctx context.Context, buyer string) (bool, error) {
	return s.inTx(ctx, func(tx *sqlx.Tx) (bool, error) {
		if took, err := changed(tx.ExecContext(ctx, `UPDATE strategies_stock SET units = units - 1 WHERE run = $1 AND units > 0`, s.run)); !took || err != nil {
			return false, err
		}
		if bought, err := s.hasBought(ctx, tx, buyer); bought || err != nil {
			return false, err
		}
		return s.addOrder(ctx, tx, buyer)
	})
}

// debitonce is the guarded UPDATE with many winners in each commit, behind a Lua gate that is only a hint.
// Each click has its own order id, so it is the limit that stops the second, as in the other ways.
func (s *shop) debitonce(ctx context.Context, buyer string) (bool, error) {
	_, err := s.sales.Buy(ctx, sale.Purchase{Sale: s.run, ID: rand.Text(), Buyer: buyer})
	if errors.Is(err, problem.SoldOut) || errors.Is(err, problem.LimitReached) {
		return false, nil
	}
	return err == nil, err
}
