package middleware

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/problem"
)

const (
	// maxRuns bounds how often a handler is run for one request while it loses races.
	maxRuns = 12
	// A handler that timed out on a lock leaves its connection to others for lockPause, and tries again until lockPatience is up.
	lockPause    = 200 * time.Millisecond
	lockPatience = 5 * time.Second
)

// errRollBack ends a transaction whose outcome is already known to its owner.
var errRollBack = errors.New("rolled back on purpose")

var errNested = failure(errors.New("a guarded transaction is inside another"), false, "the route is set up wrongly")

// atomicRun is one transaction of an Atomic request.
type atomicRun struct {
	*guarded
	req      *request
	entry    entry
	claimed  bool
	holder   *record   // whoever has the claim instead
	response *recorder // nil until the handler has returned without error
	lasting  bool      // whether response is a refusal that a key keeps
}

func (g *guarded) attemptAtomic(req *request, handler AtomicFunc) (*record, error) {
	if storage.InTx(req.r.Context()) {
		return nil, errNested
	}
	ctx, cancel := g.handlerContext(req)
	defer cancel()
	// A handler that issued the first token would otherwise wait for its own transaction to make the key.
	if err := g.tokens.Ready(ctx); err != nil {
		return nil, err
	}
	asked := time.Now()
	run, err := g.transact(ctx, req, newEntry(req, Done), func(run *atomicRun, tx *storage.Tx) error {
		return run.handle(ctx, tx, handler)
	})
	if err != nil {
		return g.notCommitted(ctx, req, run, err)
	}
	req.fresh = run.response
	return run.entry.final(asked.Add(g.config.Retention)), nil
}

// notCommitted answers a request whose transaction left nothing: by the record of whoever has the claim, or by its refusal.
func (g *guarded) notCommitted(ctx context.Context, req *request, run *atomicRun, err error) (*record, error) {
	switch {
	case run.holder != nil:
		return run.holder, nil
	case !errors.Is(err, errRollBack):
		run.response.discard()
		if !run.claimed || req.id.Operation != "" || ctx.Err() != nil || !isLasting(problem.CodeOf(err)) {
			return nil, err
		}
		run.response, req.refusal = g.newRecorder(req), err
		g.config.OnError(run.response, req.r, err)
		run.response.finish()
	case !run.lasting:
		req.passOn(run.response, NotDone)
		req.refusal = notDoneCode(run.response.status)
		return nil, nil
	default:
		req.refusal = problem.Invalid
	}
	return g.keepRefusal(ctx, req, run)
}

// notDoneCode is the code under which hooks count a response of the handler's own that left nothing done.
func notDoneCode(status int) error {
	if status >= http.StatusInternalServerError {
		return problem.Unavailable
	}
	return problem.Invalid
}

// keepRefusal stores a refusal after its rollback. If a twin took the key meanwhile, the twin's answer
// is this request's too, or one key would have told of both a refusal and a payment.
func (g *guarded) keepRefusal(ctx context.Context, req *request, refused *atomicRun) (*record, error) {
	if req.id == (ID{}) {
		req.fresh = refused.response
		return nil, nil
	}
	refusal, asked := refused.entry, time.Now()
	refusal.setResponse(refused.response.status, refused.response.stored(refused.response.whole()))
	run, err := g.transact(ctx, req, refusal, func(*atomicRun, *storage.Tx) error { return nil })
	if err == nil {
		req.fresh = refused.response
		return refusal.final(asked.Add(g.config.Retention)), nil
	}
	refused.response.discard()
	if run.holder != nil {
		return run.holder, nil
	}
	return nil, err
}

// transact claims e and runs work in one transaction, again if it loses a race. Its errors are
// errRollBack or have a code.
func (g *guarded) transact(ctx context.Context, req *request, e entry, work func(*atomicRun, *storage.Tx) error) (*atomicRun, error) {
	giveUp := time.Now().Add(lockPatience)
	for runs := 1; ; runs++ {
		run := &atomicRun{guarded: g, req: req, entry: e}
		err := g.db.Write(ctx, g.kind, func(tx *storage.Tx) error {
			if err := run.claim(ctx, tx); err != nil {
				return err
			}
			run.claimed = true
			return work(run, tx)
		})
		if err == nil || errors.Is(err, errRollBack) {
			return run, err
		}
		if problem.CodeOf(err) == problem.Unavailable && storage.Lasting(err) {
			return run, failure(err, false, "the database refused the handler's transaction")
		}
		if !storage.Retryable(err) || time.Now().After(giveUp) && storage.LockTimeout(err) || problem.CodeOf(err) == problem.OutcomeUnknown || runs == maxRuns || ctx.Err() != nil {
			return run, storage.NotDone(err)
		}
		run.response.discard()
		if storage.Backoff(runs); storage.LockTimeout(err) {
			time.Sleep(lockPause)
		}
	}
}

// handle runs the handler and stores its response, before the deferred writes lock the payee's row.
func (run *atomicRun) handle(ctx context.Context, tx *storage.Tx, handler AtomicFunc) (err error) {
	response := run.newRecorder(run.req)
	defer func() {
		if cause := recover(); cause != nil {
			err = panicError(cause)
		}
		if run.response == nil {
			response.discard()
			if problem.CodeOf(err) == "" {
				err = failure(err, ctx.Err() != nil || tx.Passing(err), "the handler failed and was rolled back")
			}
		}
	}()
	if err := handler(response, run.req.forHandler(storage.WithTx(ctx, tx)), tx); err != nil {
		return err
	}
	signal, timedOut := response.finish(), ctx.Err() != nil
	switch {
	case response.err != nil:
		return response.err
	case response.saidNothing() && timedOut:
		return ctx.Err()
	case response.cutShort(run.req.r.Method):
		return errors.New("the response is shorter than its Content-Length")
	}
	run.response = response
	run.noteResponse(response)
	again := signal == NotDone || run.req.notProcessed(Response{Status: response.status, Header: response.header})
	if again || response.status >= http.StatusBadRequest {
		run.lasting = !again && !timedOut && !run.req.innerNotDone.Load() && run.req.id.Operation == "" && response.status < statusAbandoned
		return errRollBack
	}
	markHold(response, tx)
	return run.storeResponse(tx)
}

// claim locks the request's row until the transaction ends. The row is written as done at once,
// since nobody sees it unless it commits.
func (run *atomicRun) claim(ctx context.Context, tx *storage.Tx) error {
	e := &run.entry
	if e.id == (ID{}) {
		return nil
	}
	// Our own statements are bounded by lock timeouts. A context that can end would cost each a goroutine.
	ctx = context.WithoutCancel(ctx)
	switch answer, err := run.table.writeOne(ctx, tx, e, max(run.config.Wait-time.Since(run.req.arrived), 50*time.Millisecond)); {
	case err != nil && storage.LockTimeout(err):
		return errInProgress
	case err != nil:
		return err
	case answer.taken && run.req.expiredAt(answer.at):
		return errExpired
	case answer.taken:
		return nil
	}
	holders, err := findAll(ctx, tx.Reader, []ID{e.id})
	if err != nil {
		return err
	}
	if run.holder = holders[e.id]; run.holder == nil {
		return storage.ErrRaced
	}
	run.holder.unconfirmed = true
	return errRollBack
}

func (run *atomicRun) storeResponse(tx *storage.Tx) error {
	e := &run.entry
	if e.id == (ID{}) {
		return nil
	}
	e.setResponse(run.response.status, run.response.stored(run.response.whole()))
	return tx.StoreResponse(e.row())
}
