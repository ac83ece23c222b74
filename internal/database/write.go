package database

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/debitonce/debitonce/problem"
)

// Kind says whose SQL a transaction runs, which decides its settings.
type Kind struct {
	begin    string
	options  sql.TxOptions
	settings string
}

// A server that acknowledges commits before they are on disk is overruled.
const durable = `; SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

var (
	// Batch is a short READ COMMITTED transaction of our own SQL. It soon gives
	// up on a lock, since many requests wait behind it. Its plans are cached and
	// always go by index: rows are then locked in the order given, and a plan
	// made while a table was small stays good as it grows.
	Batch = &Kind{
		begin:   `BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE`,
		options: sql.TxOptions{Isolation: sql.LevelReadCommitted},
		settings: `SET LOCAL lock_timeout = 200; SET LOCAL idle_in_transaction_session_timeout = 5000; ` +
			`SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL jit = off; SET LOCAL enable_seqscan = off; ` +
			`SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off`,
	}
	// Handler is a transaction that runs a user's code, at the database's
	// default isolation. The timeouts free the locks of a frozen process.
	Handler = &Kind{
		begin:    `BEGIN READ WRITE`,
		settings: `SET LOCAL lock_timeout = 5000; SET LOCAL idle_in_transaction_session_timeout = 30000`,
	}
	// Migration is a READ COMMITTED transaction with no time limits.
	Migration = &Kind{begin: Batch.begin, options: Batch.options, settings: `SET LOCAL lock_timeout = 0`}
)

// beginTimeout bounds the wait for a connection, or for SQLite's one writer.
const beginTimeout = 5 * time.Second

// Write runs do in a transaction, then the deferred writes, then COMMIT.
//
// An error from do is returned as it is, unless it only echoes the failure of a
// deferred write; pass the database's through NotDone. Any other is unavailable
// (rolled back) or outcome_unknown. A panic rolls back. ctx bounds only the wait
// to begin: a cancelled commit can report success before a synchronous standby has it.
func (d *DB) Write(ctx context.Context, kind *Kind, do func(*Tx) error) error {
	txCtx, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	timer := time.AfterFunc(beginTimeout, abandon)
	unlink := context.AfterFunc(ctx, abandon)
	tx, end, err := d.begin(txCtx, kind)
	inTime, linked := timer.Stop(), unlink()
	if err == nil {
		defer end()
	}
	if !inTime {
		return problem.Wrap(problem.Unavailable, err, "timed out waiting for the database, which is down or held by other transactions; nothing was done, so retry")
	}
	if !linked {
		return NotDone(ctx.Err())
	}
	if err != nil {
		return NotDone(err)
	}
	if err := do(tx); err != nil {
		if tx.failed != nil && Aborted(err) {
			return NotDone(tx.failed)
		}
		return err
	}
	tx.ending = true
	if err := tx.Flush(); err != nil {
		return NotDone(err)
	}
	if err := tx.commit(); err != nil {
		return commitFailed(err)
	}
	return nil
}

// Retry is Write of a Batch, run again for a few seconds while it loses races.
// Every error it returns has a code.
func (d *DB) Retry(ctx context.Context, do func(*Tx) error) error {
	giveUp := time.Now().Add(beginTimeout)
	for attempt := 0; ; attempt++ {
		err := d.Write(ctx, Batch, do)
		if !Retryable(err) || time.Now().After(giveUp) {
			return NotDone(err)
		}
		Backoff(attempt)
	}
}

// Backoff sleeps before a retry, for a random time so that rivals part ways.
func Backoff(attempt int) {
	if attempt > 0 {
		time.Sleep(rand.N(time.Millisecond << min(attempt, 6))) //nolint:gosec // Jitter is no secret.
	}
}

// Snapshot runs read against one unchanging view of the database, and blocks no writer.
func (d *DB) Snapshot(ctx context.Context, read func(*Tx) error) error {
	tx, err := d.pool.BeginTxx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return NotDone(err)
	}
	defer func() { _ = tx.Rollback() }()
	return read(&Tx{db: d, sql: tx, ours: tx})
}

// begin returns a transaction, and the function that ends it if it is still open.
func (d *DB) begin(ctx context.Context, kind *Kind) (_ *Tx, end func(), err error) {
	release, err := d.admit(ctx, kind)
	if err != nil {
		return nil, nil, err
	}
	d.prepareWanted(ctx)
	shortcuts := &Shortcuts{Begin: kind.begin + "; " + kind.settings}
	tx, err := d.pool.BeginTxx(context.WithValue(ctx, shortcutsKey{}, shortcuts), &kind.options)
	if err != nil {
		release()
		return nil, nil, err
	}
	begun := &Tx{db: d, sql: tx, ours: tx, kind: kind, shortcuts: shortcuts, commit: sync.OnceValue(tx.Commit), canDefer: true}
	end = func() {
		_ = tx.Rollback() // After a commit this does nothing.
		if begun.turn != nil {
			<-begun.turn
		}
		release()
	}
	if d.postgres && !shortcuts.Taken {
		if _, err := tx.ExecContext(ctx, kind.settings+durable); err != nil {
			end()
			return nil, nil, err
		}
	}
	return begun, end, nil
}
