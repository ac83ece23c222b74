package middleware

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/debitonce/debitonce/internal/lib/notify"
	"github.com/debitonce/debitonce/internal/lib/storage"

	"github.com/debitonce/debitonce/token"
)

// guarded is the handler that Atomic and Wrap return.
type guarded struct {
	*Guard
	route       Route
	name        string
	kind        *storage.Kind // of an Atomic handler's transaction
	passThrough http.Handler  // what Wrap wraps
	// attempt claims the request and runs the handler, leaving the response in req.fresh. It returns
	// the request's record, if it now has one: this attempt's, or else the one that holds the claim.
	attempt func(req *request) (*record, error)
	// replayPayment answers a repeat on a route of Pay.
	replayPayment func(req *request, ref paymentRef) error
	// usualResponse is the average size of the latest responses.
	usualResponse atomic.Int64
}

func (g *guarded) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if g.passThrough != nil && !g.route.SafeMethods && isSafe(r.Method) {
		g.passThrough.ServeHTTP(w, r)
		return
	}
	req := &request{w: w, r: r, arrived: time.Now(), route: &g.route, share: g.budgetOf(r.Context()).Share()}
	defer req.share.Release()
	first, err := g.decide(req)
	if err == nil {
		first, err = g.followRedirects(req, first)
	}
	if err == nil && req.fresh == nil {
		err = g.replay(req, first)
	}
	switch {
	case err != nil:
		notify.Outcome(g.config.Hooks, g.name, req.arrived, false, err)
		g.refuse(req, err)
	case req.fresh != nil:
		notify.Outcome(g.config.Hooks, g.name, req.arrived, false, req.refusal)
		req.fresh.send(w)
	default:
		notify.Outcome(g.config.Hooks, g.name, req.arrived, true, nil)
	}
}

func isSafe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions || method == http.MethodTrace
}

// decide runs the handler, or finds the record of the attempt that did.
func (g *guarded) decide(req *request) (*record, error) {
	if err := g.identify(req); err != nil {
		return nil, err
	}
	if req.id == (ID{}) {
		return g.admitAndAttempt(req)
	}
	req.exact = req.exactDigest(g.route.Fingerprint)
	cached := g.cache.get(req.id, req.arrived)
	if cached != nil && cached.exact == req.exact && req.exact != (digest{}) {
		req.digest = cached.digest
		return cached, nil
	}
	forBody := req.share.Held()
	err := req.roomToFingerprint()
	if err != nil {
		return nil, err
	}
	req.digest, req.contentHash, err = req.canonicalDigest(g.route.Fingerprint, req.path())
	if req.share.Shrink(forBody); err != nil || cached != nil {
		return cached, err
	}
	return g.takeTurn(req)
}

// takeTurn lets one request at a time for each key go to the database, and shares a final result with the rest.
func (g *guarded) takeTurn(req *request) (first *record, err error) {
	flight, err := g.flights.join(req, g.config.Wait, g.route.Timeout)
	if err != nil {
		return nil, err
	}
	defer g.flights.leave(flight)
	if flight.final != nil && req.arrived.Before(flight.final.freshUntil) {
		return flight.final, nil
	}
	if req.token == "" {
		first, err = g.attemptOrAwait(req, false)
	} else {
		err = g.tokens.Pay(req.r.Context(), req.id.Operation, req.token, req.order.Payer, func(attempt token.Attempt) (err error) {
			first, err = g.attemptOrAwait(req, attempt.Repeat)
			return err
		})
	}
	if err == nil && first != nil && first.state == Done && first.unconfirmed {
		if err := g.db.ConfirmReads(req.r.Context()); err != nil {
			return nil, err
		}
	}
	if err == nil && first != nil && first.unloaded > 0 && first.matches(req) {
		err = g.loadResponse(req, first)
	}
	if err == nil && first != nil && first.state == Done && first.unloaded == 0 {
		flight.final = first
		g.remember(req, first)
	}
	return first, err
}

// remember keeps a final record for repeats. One that an operator could reopen is only for those that are waiting now.
func (g *guarded) remember(req *request, final *record) {
	if reopenable(req.id, final.status) {
		final.freshUntil = time.Now()
		return
	}
	if final.digest == req.digest {
		final.exact = req.exact
	}
	g.cache.put(req.id, final)
}

// attemptOrAwait makes an attempt, unless another has the claim; for one that is running elsewhere, it waits.
func (g *guarded) attemptOrAwait(req *request, likelyRepeat bool) (first *record, err error) {
	lookFirst := likelyRepeat || g.route.Throttle > 0
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if lookFirst {
			if first, err = g.table.find(req.r.Context(), req.id); err != nil {
				return nil, err
			}
		}
		if first == nil || g.mayRepeat(req, first) {
			first, err = g.admitAndAttempt(req)
		}
		if err != nil || first == nil || first.state != Running {
			return first, err
		}
		if req.id.Operation == "" && !req.repeats(first) {
			return nil, errMismatch
		}
		left := g.config.Wait - time.Since(req.arrived)
		if left <= 0 || !sleep(req.r.Context(), min(pause, left)) {
			return nil, errInProgress
		}
		lookFirst = true
	}
}

// admitAndAttempt makes an attempt if the memory budget and the throttle allow.
func (g *guarded) admitAndAttempt(req *request) (*record, error) {
	defer func(before int) {
		if req.fresh == nil {
			req.share.Shrink(before)
		}
	}(req.share.Held())
	if err := g.reserve(req); err != nil {
		return nil, err
	}
	if err := g.admit(req); err != nil {
		return nil, err
	}
	req.refusal = nil
	return g.attempt(req)
}

func (g *guarded) mayRepeat(req *request, first *record) bool {
	return g.route.Repeatable && first.state == Unknown && first.matches(req)
}

func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
