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
	selectExpiredRows = `SELECT key, operation, scope FROM debitonce_requests WHERE expires_at <= (SELECT {now}) ORDER BY expires_at LIMIT $1`
	listedRows        = ` WHERE (key, operation, scope) IN (SELECT * FROM unnest($1::text[], $2::text[], $3::text[]))`
	oneRow            = ` WHERE key = $1 AND operation = $2 AND scope = $3`
	isForgettable     = `(operation = '' OR state = 'not_done')`
)

var (
	// Locked rows are another instance's share of the sweep, or are being claimed anew.
	selectExpired = statement(selectExpiredRows+` FOR UPDATE SKIP LOCKED`, selectExpiredRows)
	// An unknown outcome has no expiry, so it is never selected. A used order number loses only its response.
	deleteKeys     = statement(`DELETE FROM debitonce_requests`+listedRows+` AND `+isForgettable, `DELETE FROM debitonce_requests`+oneRow+` AND `+isForgettable)
	clearResponses = statement(`UPDATE debitonce_requests SET expires_at = NULL, response = ''`+listedRows, `UPDATE debitonce_requests SET expires_at = NULL, response = x''`+oneRow)
)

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
		var all, orders []ID
		err := tx.Run(ctx, selectExpired, func(rows *sql.Rows) error {
			var id ID
			err := rows.Scan(&id.Key, &id.Operation, &id.Scope)
			if all = append(all, id); id.Operation != "" {
				orders = append(orders, id)
			}
			return err
		}, sweepRows)
		if swept = len(all); err != nil || swept == 0 {
			return err
		}
		keys, operations, scopes := idColumns(all)
		if err := tx.Run(ctx, deleteKeys, nil, keys, operations, scopes); err != nil || len(orders) == 0 {
			return err
		}
		keys, operations, scopes = idColumns(orders)
		return tx.Run(ctx, clearResponses, nil, keys, operations, scopes)
	})
	return swept, err
}
