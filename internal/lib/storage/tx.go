package storage

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/debitonce/debitonce/problem"
)

// Tx is an open transaction. It meets store.Tx.
type Tx struct {
	Reader
	conn Conn
	// own and kind are nil in a transaction that someone else began.
	own  Transaction
	kind *Kind
	end  func()
	// unsent are writes without a result, which travel with the next statement.
	unsent       []Query
	hasSaleLocks bool
	worker       worker // on Citus

	// mu is held by whichever of a handler's goroutines is using the transaction. It guards the rest.
	mu       sync.Mutex
	exposed  bool // to a handler's own SQL
	canDefer bool
	deferred Deferred
	failed   error
	ended    bool
	// afterRollback is what must be done if the work fails, and beforeRetry if it is to run again.
	afterRollback, beforeRetry []func() error
	openedHolds                map[string]struct{}
	rowQueue                   chan struct{} // in which QueueFor took a place
}

func (d *DB) newTx(conn Conn) *Tx {
	tx := &Tx{conn: conn}
	tx.Reader = Reader{db: d, tx: tx}
	return tx
}

// send runs the unsent writes and then the queries.
func (t *Tx) send(ctx context.Context, queries ...Query) error {
	t.checkOpen()
	queries, t.unsent = slices.DeleteFunc(append(t.unsent, queries...), func(q Query) bool { return q.SQL == "" }), nil
	if len(queries) == 0 {
		return nil
	}
	return NotDone(t.conn.Run(ctx, queries...))
}

// later leaves a write to travel with the next statement, or before COMMIT. Its error surfaces there.
func (t *Tx) later(name string, args ...any) {
	t.unsent = append(t.unsent, t.query(name, nil, args...))
}

// patience bounds the wait for a connection or for SQLite's one writer, and the time spent on retries.
const patience = 5 * time.Second

// Write runs do in a transaction, then the deferred write, then COMMIT.
//
// An error from do is returned as it is, unless a write of ours failed first. Any other is
// unavailable (rolled back) or outcome_unknown. A panic rolls back. ctx bounds only the wait
// to begin, since cancelling a commit would end its wait for a standby.
func (d *DB) Write(ctx context.Context, kind *Kind, do func(*Tx) error) error {
	unsure, err := d.writeOnce(ctx, kind, do)
	if err == nil && unsure {
		// The standby has this commit if it has a later one.
		_, err = d.writeOnce(context.WithoutCancel(ctx), Batch, touchLog)
		return notConfirmed(err)
	}
	return err
}

func (d *DB) writeOnce(ctx context.Context, kind *Kind, do func(*Tx) error) (unsure bool, err error) {
	var tx *Tx
	defer func() { err = tx.rolledBack(err) }() // It runs last, once the connection is free.
	txCtx, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	timer := time.AfterFunc(patience, abandon)
	unlink := context.AfterFunc(ctx, abandon)
	tx, end, err := d.begin(txCtx, kind)
	inTime, linked := timer.Stop(), unlink()
	if err == nil {
		defer end()
	}
	switch {
	case !inTime:
		return false, problem.Wrap(problem.Unavailable, err, "timed out waiting for the database, which is down or held by other transactions; nothing was done, so retry")
	case !linked:
		return false, NotDone(ctx.Err())
	case err != nil:
		return false, NotDone(err)
	}
	return tx.finish(do(tx))
}

// finish commits, unless the work or a write of ours failed.
func (t *Tx) finish(work error) (unsure bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = true
	if work != nil {
		// Whatever a handler made of a lost race or of an aborted transaction, ours is the cause.
		if t.failed != nil && (Retryable(t.failed) || aborted(work)) {
			return false, NotDone(t.failed)
		}
		return false, work
	}
	if err := t.Flush(); err != nil {
		return false, err
	}
	if unsure, err = t.own.Commit(); err != nil {
		return false, commitFailed(err)
	}
	return unsure || t.worker.hasStandby, nil // Citus keeps a worker's warnings to itself.
}

// begin returns a transaction, and the function that ends it.
func (d *DB) begin(ctx context.Context, kind *Kind) (tx *Tx, end func(), err error) {
	if err := d.detectCitus(ctx); err != nil {
		return nil, nil, err
	}
	for {
		if tx, end, err = d.beginOnce(ctx, kind); err != nil || !d.onCitus() || kind == migration {
			return tx, end, err
		}
		if err = tx.pinBook(ctx, kind.onCitus.settings...); err == nil {
			return tx, end, nil
		}
		if end(); !LockTimeout(err) { // Otherwise a move is about to end.
			return nil, nil, err
		}
	}
}

func (d *DB) beginOnce(ctx context.Context, kind *Kind) (_ *Tx, end func(), err error) {
	release, err := d.admit(ctx, kind)
	if err != nil {
		return nil, nil, err
	}
	own, err := d.driver.Begin(ctx, d.pool, d.adapt(kind))
	if err != nil {
		release()
		return nil, nil, err
	}
	tx := d.newTx(own)
	tx.own, tx.kind, tx.canDefer = own, kind, kind.handler
	tx.end = sync.OnceFunc(func() {
		tx.mu.Lock()
		defer tx.mu.Unlock()
		tx.ended = true
		own.Close()
		tx.forgetLocks()
		if tx.rowQueue != nil {
			<-tx.rowQueue
		}
		release()
	})
	return tx, tx.end, nil
}

// Abandon rolls back a transaction that Write began, from any goroutine. Its owner must then return an error.
func (t *Tx) Abandon() {
	if t.own.Abort(); t.db.OneWriter() {
		t.end() // The next writer need not wait for the owner.
	}
}

// Retry is Write of a Batch, run again for a few seconds while it loses races.
// Every error it returns has a code.
func (d *DB) Retry(ctx context.Context, do func(*Tx) error) error {
	giveUp := time.Now().Add(patience)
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

// View runs read in a transaction of the kind Snapshot or Lookup.
func (d *DB) View(ctx context.Context, kind *Kind, read func(Reader) error) error {
	if err := d.detectCitus(ctx); err != nil {
		return err
	}
	release, err := d.connect(ctx, false)
	if err != nil {
		return err
	}
	defer release()
	own, err := d.driver.Begin(ctx, d.pool, d.adapt(kind))
	if err != nil {
		return NotDone(err)
	}
	defer own.Close()
	if d.onCitus() {
		return d.newTx(own).viewOnWorker(ctx, kind, read)
	}
	return read(d.newTx(own).Reader)
}
