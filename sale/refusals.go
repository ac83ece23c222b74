package sale

import (
	"context"
	"database/sql"
	"time"

	"github.com/debitonce/debitonce/internal/database"
	"github.com/debitonce/debitonce/problem"
)

const (
	// maxQueued is how long a queued order may still run. Its verdict is kept far longer.
	maxQueued    = 10 * time.Minute
	keepRefusals = 7 * 24 * time.Hour

	refusalOf    = `SELECT id, buyer, quantity, code, detail, at FROM debitonce_sale_refusals WHERE sale = $2 AND id = `
	intoRefusals = `INSERT INTO debitonce_sale_refusals (sale, at, id, buyer, quantity, code, detail) `
)

var (
	selectRefusals = &database.Statement{
		Postgres: `SELECT r.* FROM unnest((SELECT $1::text[])) AS k(id), LATERAL (` + refusalOf + `k.id OFFSET 0) r`,
		SQLite:   refusalOf + `$1`,
	}
	insertRefusals = &database.Statement{
		Postgres: intoRefusals + `SELECT $1, $2, * FROM unnest($3::text[], $4::text[], $5::bigint[], $6::text[], $7::text[]) ON CONFLICT DO NOTHING`,
		SQLite:   intoRefusals + `VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
	}
	pruneRefusals = &database.Statement{
		Postgres: `DELETE FROM debitonce_sale_refusals WHERE ctid = ANY(ARRAY(
			SELECT ctid FROM debitonce_sale_refusals WHERE at < $1 LIMIT $2 FOR UPDATE SKIP LOCKED))`,
		SQLite: `DELETE FROM debitonce_sale_refusals WHERE rowid IN (SELECT rowid FROM debitonce_sale_refusals WHERE at < $1 LIMIT $2)`,
	}
)

// errLost is the verdict on an order that is neither in the ledger nor in the queue.
var errLost = problem.New(problem.NotFound, lostDetail)

const lostDetail = "this sale has no such order. If it was queued it has been lost, and nothing was charged: send it again with the same id"

// readRefusals returns the stored verdicts.
func (s *shop) readRefusals(ctx context.Context, read reader, ids []string) (map[string]Order, error) {
	refusals := map[string]Order{}
	if len(ids) == 0 {
		return refusals, nil
	}
	return refusals, read(ctx, selectRefusals, func(rows *sql.Rows) error {
		var at int64
		o := Order{Sale: s.terms.ID, State: Refused}
		err := rows.Scan(&o.ID, &o.Buyer, &o.Quantity, &o.Code, &o.Detail, &at)
		o.At = timeOf(at)
		refusals[o.ID] = o
		return err
	}, distinct(ids), s.terms.ID)
}

// writeRefusals stores verdicts, and removes old ones faster than it adds.
func (s *shop) writeRefusals(ctx context.Context, tx *database.Tx, refused []*attempt, now int64) error {
	if len(refused) == 0 {
		return nil
	}
	if err := tx.Run(ctx, pruneRefusals, nil, now-keepRefusals.Microseconds(), 2*len(refused)+100); err != nil {
		return err
	}
	return tx.Run(ctx, insertRefusals, nil, s.terms.ID, now,
		column(refused, func(a *attempt) string { return a.ID }),
		column(refused, func(a *attempt) string { return a.Buyer }),
		column(refused, func(a *attempt) int64 { return a.Quantity }),
		column(refused, func(a *attempt) string { return string(problem.CodeOf(a.err)) }),
		column(refused, func(a *attempt) string { return problem.BodyOf(a.err).Detail }))
}
