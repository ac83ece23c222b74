package middleware

import (
	"context"
	"errors"
	"net/http"

	"go.uber.org/zap"

	"github.com/debitonce/debitonce/problem"
)

var (
	errInProgress = problem.New(problem.InProgress, "the first attempt is still running; repeat the request in a moment")
	errUnknown    = problem.New(problem.OutcomeUnknown, "an attempt at this request may have taken effect, and will not be run again until someone resolves it")
	errMismatch   = problem.New(problem.Mismatch, "this key or order number was first used with a different request, which may have been done; this one did nothing")
	errNotOwner   = problem.New(problem.Duplicate, "this order has been done by another caller")
	errNoReplay   = problem.New(problem.Duplicate, "this request has been done, and its response is not available")
	errRepeat     = problem.New(problem.Duplicate, "this request has been answered before")
	errExpired    = problem.New(problem.TokenInvalid, "this token has expired; nothing was charged")
)

// replay answers a repeat from the first attempt's record, or says why not.
func (g *guarded) replay(req *request, first *record) error {
	isOrder := req.id.Operation != ""
	if err := g.checkStanding(req, first); err != nil {
		return err
	}
	switch {
	case isOrder && first.state == Unknown:
		return errUnknown
	case isOrder && !req.owns(first):
		return errNotOwner
	case !req.owns(first) && (req.repeats(first) || keepsMethod(first.status)):
		return underOtherCredential(first)
	case !req.repeats(first):
		return errMismatch
	case first.state == Unknown && (first.status < http.StatusInternalServerError || len(first.response) == 0 || g.route.RefuseRepeats):
		return errUnknown
	case len(first.response) == 0:
		return errNoReplay
	case g.route.RefuseRepeats && first.status < http.StatusBadRequest: // a refusal must not come to read as done
		return errRepeat
	}
	if ref, isPayment := first.payment(); isPayment && g.replayPayment == nil {
		return errNoReplay
	} else if isPayment {
		return g.replayPayment(req, ref)
	}
	if err := req.roomToReplay(first); err != nil {
		return problem.New(problem.Unavailable, "this request has been answered before, but the server has no memory for its response now; repeat it")
	}
	if first.state == Unknown {
		Signal(req.w, Unknown)
	}
	replayResponse(req.w, first.status, first.response)
	return nil
}

// underOtherCredential tells a faithful retry whose credential was refreshed what it may know without the response.
func underOtherCredential(first *record) error {
	switch {
	case first.state == Unknown:
		return errUnknown
	case first.status < http.StatusMultipleChoices:
		return problem.New(problem.Duplicate, "this request has been done, under another credential")
	}
	return problem.New(problem.OtherCredential, "this request was answered with %d under another credential, and will not run again", first.status)
}

// failure codes an error of the user's own code that left nothing done. Only one that will pass invites a retry.
func failure(err error, passing bool, what string) error {
	if passing {
		return problem.Wrap(problem.Unavailable, err, what+"; nothing was done, so retry")
	}
	return problem.Wrap(problem.Internal, err, what+"; nothing was done, and the server's log has the cause")
}

func (g *guarded) refuse(req *request, err error) {
	g.logFailure(req, err)
	// An outer guard must not store a passing refusal as the request's answer.
	if code := problem.CodeOf(err); code != problem.OutcomeUnknown && !isLasting(code) {
		req.tellOuterNotDone()
	}
	g.config.OnError(req.w, req.r, err)
}

// logFailure logs the server's own failures, whose causes clients are not shown.
func (g *guarded) logFailure(req *request, err error) {
	// A provider tells nobody of its 422, and gives up in the end.
	if g.route.Fingerprint.callback && errors.Is(err, errMismatch) {
		g.config.Logger.Warn("callback refused: it differs from the first under its order number", zap.String("target", req.target()), zap.String("key", req.id.Key))
	}
	if coded, ok := errors.AsType[*problem.Error](err); ok && coded.Cause != nil && coded.Code.Status() >= http.StatusInternalServerError && !errors.Is(err, context.Canceled) {
		g.config.Logger.Error("guarded request failed", zap.String("target", req.target()), zap.String("key", req.id.Key), zap.Error(err))
	}
}
