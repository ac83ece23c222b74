package middleware

import (
	"context"
	"database/sql"
	"time"

	"go.uber.org/zap"

	"github.com/debitonce/debitonce/internal/database"
)

const sweepRows = 500

const (
	// The subquery makes the clock a constant, which an index can search by.
	selectExpiredRows = `SELECT key, attempt, operation <> '' AND state = 'done' FROM debitonce_requests
		WHERE expires_at <= (SELECT {now}) ORDER BY expires_at LIMIT $1`
	clearResponse = `UPDATE debitonce_requests SET expires_at = NULL, response = `
)

var (
	// An unknown outcome has no expiry, so it is never selected. Locked rows are another instance's
	// share of the sweep, or are being claimed anew.
	selectExpired  = statement(selectExpiredRows+` FOR UPDATE SKIP LOCKED`, selectExpiredRows)
	deleteRows     = statement(`DELETE FROM debitonce_requests`+listedRows, `DELETE FROM debitonce_requests`+listedRow)
	clearResponses = statement(clearResponse+`''`+listedRows, clearResponse+`x''`+listedRow)
)

// rowList is the arguments of listedRows.
type rowList struct {
	keys     []string
	attempts []int64
}

func (l *rowList) add(key string, attempt int64) {
	l.keys, l.attempts = append(l.keys, key), append(l.attempts, attempt)
}

// expire drops what has outlived the retention, in short transactions with room between them for traffic.
func (g *Guard) expire(ctx context.Context) {
	g.cache.age()
	g.throttle.forget()
	for {
		started := time.Now()
		swept, err := g.sweep(ctx)
		if err != nil && ctx.Err() == nil {
			g.config.Logger.Warn("expired responses were not removed", zap.Error(err))
		}
		if err != nil || swept < sweepRows || !sleep(ctx, time.Since(started)) {
			return
		}
	}
}

func (g *Guard) sweep(ctx context.Context) (swept int, err error) {
	err = g.db.Write(ctx, database.Batch, func(tx *database.Tx) error {
		var forgotten, usedOrders rowList // A used order number loses only its response.
		err := tx.Run(ctx, selectExpired, func(rows *sql.Rows) error {
			var (
				key         string
				attempt     int64
				isUsedOrder bool
			)
			err := rows.Scan(&key, &attempt, &isUsedOrder)
			if swept++; isUsedOrder {
				usedOrders.add(key, attempt)
			} else {
				forgotten.add(key, attempt)
			}
			return err
		}, sweepRows)
		if err != nil || swept == 0 {
			return err
		}
		if err := tx.Run(ctx, deleteRows, nil, forgotten.keys, forgotten.attempts); err != nil {
			return err
		}
		return tx.Run(ctx, clearResponses, nil, usedOrders.keys, usedOrders.attempts)
	})
	return swept, err
}
