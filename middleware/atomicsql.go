package middleware

import (
	"context"
	"time"

	"github.com/debitonce/debitonce/internal/database"
)

// It always conflicts. A plain UPDATE could keep a plan from when the table was small, and under
// SERIALIZABLE would collide with the claims beside it in the index.
var storeResponse = statement(insertEntry+`VALUES ($1, $2, $3, 0, 0, 'done', '', '', $4, $6, $5, 0, NULL, NULL)
	ON CONFLICT (key, operation, scope) DO UPDATE SET status = excluded.status, response = excluded.response`, "")

// claim locks the request's row until the transaction ends. The row is written as done at once,
// since nobody sees it unless it commits.
func (run *atomicRun) claim(ctx context.Context, tx *database.Tx) error {
	e := &run.entry
	if e.id == (ID{}) {
		return nil
	}
	// Our own statements are bounded by lock timeouts. A context that can end would cost each a goroutine.
	ctx = context.WithoutCancel(ctx)
	switch answer, err := run.table.upsertEntry(ctx, tx, e, max(run.config.Wait-time.Since(run.req.arrived), 50*time.Millisecond)); {
	case err != nil && database.LockTimeout(err):
		return errInProgress
	case err != nil:
		return err
	case answer.taken && run.req.expiredAt(answer.at):
		return errExpired
	case answer.taken:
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
	e.status, e.response = run.response.status, run.response.stored()
	return tx.Run(context.WithoutCancel(ctx), storeResponse, nil, e.id.Key, e.id.Operation, e.id.Scope, e.status, orEmpty(e.response), e.digest[:])
}
