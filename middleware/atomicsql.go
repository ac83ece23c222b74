package middleware

import (
	"context"
	"database/sql"
	"strconv"
	"time"

	"github.com/debitonce/debitonce/internal/database"
)

var (
	// The row is written as done at once, since nobody sees it unless it commits. The statement waits
	// for an uncommitted twin, so it has its own lock timeout, $15, and then puts the usual one back.
	claimInTx = statement(`WITH clock AS MATERIALIZED (
			SELECT {now} AS now, $6::text AS state, current_setting('lock_timeout') AS usual, set_config('lock_timeout', $15, true)) `+
		insertEntry+`SELECT $1::text, $2::text, $3::text, $4::bigint, $5::bigint, state, $7::text, $8::text, $9::bytea, $10::int, $11::bytea, `+entryTimes+`
		FROM clock`+onConflict+` RETURNING attempt, {now}, set_config('lock_timeout', (SELECT usual FROM clock), true)`,
		sqliteUpsert+`, $15`)

	// It always conflicts. A plain UPDATE could keep a plan from when the table was small, and under
	// SERIALIZABLE would collide with the claims beside it in the index.
	storeResponse = statement(insertEntry+`VALUES ($1, $2, $3, 0, 0, 'done', '', '', $5, $4, $5, 0, NULL, NULL)
		ON CONFLICT (key, operation, scope) DO UPDATE SET status = excluded.status, response = excluded.response`, "")
)

// claim locks the request's row until the transaction ends.
func (run *atomicRun) claim(ctx context.Context, tx *database.Tx) error {
	e := &run.entry
	if e.id == (ID{}) {
		return nil
	}
	// Our own statements are bounded by lock timeouts. A context that can end would cost each a goroutine.
	ctx = context.WithoutCancel(ctx)
	wait := max(run.config.Wait-time.Since(run.req.arrived), 50*time.Millisecond)
	args := append(make([]any, 0, 15), e.id.Key, e.id.Operation, e.id.Scope, e.attempt, e.follows, string(e.state), e.owner, e.target, e.digest[:], e.status, orEmpty(e.response))
	args = append(append(args, run.table.lifetimes()...), strconv.FormatInt(wait.Milliseconds(), 10))
	var attempt, at int64
	switch err := tx.Run(ctx, claimInTx, database.Into(&attempt, &at, new(sql.RawBytes)), args...); {
	case database.LockTimeout(err):
		return errInProgress
	case err != nil:
		return err
	case attempt != 0 && run.req.expiredAt(at):
		return errExpired
	case attempt != 0:
		return nil
	}
	holders, err := findAll(ctx, tx, []ID{e.id})
	if err != nil {
		return err
	}
	if run.holder = holders[e.id]; run.holder == nil {
		return database.ErrRaced
	}
	return errRollBack
}

func (run *atomicRun) storeResponse(ctx context.Context, tx *database.Tx) error {
	e := &run.entry
	if e.id == (ID{}) {
		return nil
	}
	e.status, e.response = run.response.status, run.response.stored(run.req.w)
	return tx.Run(context.WithoutCancel(ctx), storeResponse, nil, e.id.Key, e.id.Operation, e.id.Scope, e.status, orEmpty(e.response))
}

// orEmpty keeps nil from being sent as NULL.
func orEmpty(blob []byte) []byte {
	if blob == nil {
		return []byte{}
	}
	return blob
}
