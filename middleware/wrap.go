package middleware

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"time"

	"go.uber.org/zap"

	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/problem"
)

// untilStored outlasts any wait of a result for its turn to be stored.
const untilStored = 24 * time.Hour

func (g *guarded) attemptWrapped(req *request, next http.Handler) (*record, error) {
	if req.id == (ID{}) {
		return nil, g.runUnkeyed(req, next)
	}
	claim, holder, err := g.claim(req)
	if claim == nil {
		return holder, err
	}
	g.leases.hold(claim, time.Now().Add(g.route.Timeout))
	defer g.leases.drop(claim)

	response, result := g.newRecorder(req), *claim
	result.state = Unknown
	var end ending
	failed := surviving(func() (err error) { end, err = g.run(req, next, response); return err })
	if failed == nil {
		g.leases.hold(claim, time.Now().Add(untilStored))
		defer req.roomToStore(response)()
		failed = surviving(func() error { g.judge(req, response, end, &result); return nil })
	}
	asked := time.Now()
	switch err := g.leases.store(&result); {
	case failed != nil:
		response.discard()
		return nil, failed
	case err != nil && result.state != NotDone:
		response.discard()
		return nil, problem.Wrap(problem.OutcomeUnknown, err, "the handler ran, but its result could not be stored; repeat the request to learn its outcome")
	}
	switch req.fresh = response; result.state {
	case NotDone:
		req.refusal = notDoneCode(response.status)
		req.tellOuterNotDone()
	case Unknown:
		req.refusal = errUnknown
		Signal(response, Unknown) // The handler's own words may read as done, or as not done.
		g.config.Logger.Warn("outcome unknown", zap.String("target", claim.target), zap.String("key", req.id.Key), zap.Int("status", response.status))
	default:
	}
	return result.final(asked.Add(g.config.Retention)), nil
}

// claim commits this request's right to run, or returns the record of whoever has it.
func (g *guarded) claim(req *request) (_ *entry, holder *record, _ error) {
	claim := newEntry(req, Running)
	for range 4 {
		answer, err := g.table.write(&claim)
		switch {
		case err != nil:
			holder, err := g.claimFailed(&claim, answer, err)
			return nil, holder, err
		case answer.taken && req.expiredAt(answer.at):
			_ = g.leases.store(claim.withdrawn()) // If it fails it is tried again later.
			if claim.follows != 0 {
				return nil, nil, errUnknown
			}
			return nil, nil, errExpired
		case answer.taken:
			return &claim, nil, nil
		case answer.holder == nil:
			claim = newEntry(req, Running)
		case g.mayRepeat(req, answer.holder):
			claim.follows = answer.holder.attempt
		default:
			return nil, answer.holder, nil
		}
	}
	return nil, nil, errInProgress
}

func (g *guarded) claimFailed(claim *entry, answer written, err error) (holder *record, _ error) {
	switch {
	case problem.CodeOf(err) == problem.OutcomeUnknown:
		// The claim may stand, but the handler has not run, and that much is certain.
		g.leases.postpone(claim.withdrawn())
		if answer.holder != nil { // An earlier attempt was seen, so the answer must not read as unpaid.
			return nil, err
		}
		return nil, problem.Wrap(problem.Unavailable, err, "the database is unavailable; nothing was done, so retry")
	case storage.Retryable(err): // Another transaction has the row, so wait as for any running attempt.
		return &claim.record, nil
	}
	return nil, err
}

func (req *request) expiredAt(databaseMicros int64) bool {
	return req.token != "" && databaseMicros >= req.order.ExpiresAt.UnixMicro()
}

// withdrawn is the result of an attempt that did nothing. That says nothing of the one it followed.
func (e *entry) withdrawn() *entry {
	result := *e
	if result.state = NotDone; e.follows != 0 {
		result.state = Unknown
	}
	return &result
}

// ending is how a handler returned.
type ending struct {
	signal   Outcome
	timedOut bool
}

// run runs the handler. It is an error if that gave no whole answer, and no signal either.
func (g *guarded) run(req *request, next http.Handler, response *recorder) (ending, error) {
	ctx, cancel := g.handlerContext(req)
	defer cancel()
	next.ServeHTTP(response, req.forHandler(ctx))
	end := ending{signal: response.finish(), timedOut: ctx.Err() != nil}
	g.noteResponse(response)

	var cause string
	switch {
	case end.signal == Done, end.signal == NotDone:
	case response.saidNothing() && end.timedOut:
		cause = "the handler ran out of time without an answer"
	case response.silent && (end.signal == Unknown || rendersErrorsLater(req.w)):
		cause = "the handler returned without an answer"
	case response.cutShort(req.r.Method):
		cause = "the handler's answer is shorter than its Content-Length"
	}
	if cause != "" {
		return end, problem.Wrap(problem.OutcomeUnknown, errors.New(cause), cause+", and may have taken effect")
	}
	return end, nil
}

// rendersErrorsLater reports echo's writer. To net/http a handler that writes nothing has answered 200,
// but under echo.WrapMiddleware it has failed, and its error is rendered only after the guard has returned.
func rendersErrorsLater(w http.ResponseWriter) bool {
	wrapper, wraps := w.(interface{ Unwrap() http.ResponseWriter })
	return fmt.Sprintf("%T", w) == "*echo.Response" || wraps && rendersErrorsLater(wrapper.Unwrap())
}

// judge fills in the result of a handler that answered.
func (g *guarded) judge(req *request, response *recorder, end ending, result *entry) {
	whole, outcome := response.whole(), end.signal
	if outcome == "" {
		outcome = g.classify(req, whole, end.timedOut)
	}
	if outcome == NotDone {
		*result = *result.withdrawn()
		return
	}
	result.state, result.status = outcome, response.status
	if end.signal != Unknown {
		result.setResponse(response.status, response.stored(whole))
	}
}

// surviving turns a panic in the user's code into an unknown outcome.
func surviving(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = problem.Wrap(problem.OutcomeUnknown, panicError(cause), "the handler failed midway, and may have taken effect")
		}
	}()
	return do()
}

func (g *guarded) runUnkeyed(req *request, next http.Handler) error {
	response := g.newRecorder(req)
	end, err := g.run(req, next, response)
	if err != nil {
		response.discard()
		return err
	}
	if req.outer() != nil && (req.innerNotDone.Load() || req.notProcessed(Response{Status: response.status, Header: response.header})) {
		// That the outer guard's own handler did nothing is still for that guard to judge.
		end.signal = cmp.Or(end.signal, g.classify(req, response.whole(), end.timedOut))
	}
	req.passOn(response, end.signal)
	return nil
}

// handlerContext outlives the client, whose hanging up must not leave an effect half made.
func (g *guarded) handlerContext(req *request) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(req.r.Context()), g.route.Timeout)
}

func panicError(cause any) error { return fmt.Errorf("panic: %v\n%s", cause, debug.Stack()) }
