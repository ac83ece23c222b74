package middleware

import (
	"bytes"
	"context"

	"github.com/debitonce/debitonce/internal/lib/admit"
	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/problem"
)

// This file has what a request takes of the memory budget. All of it is asked for before the handler runs,
// but for its response. That waits in a file if memory is short, and is never refused.

const (
	// bodyCost covers a body and its canonical form.
	bodyCost = 2
	// callBytes is about what a running handler takes: its stack, a connection to an upstream and a small response.
	callBytes = 32 << 10
	// loadCost covers a stored response and the driver's copies of it.
	loadCost = 3
	// memberCost covers what a fingerprint keeps for each object and member of a JSON body.
	memberCost = 80
)

// budgetOf returns the proxy's, if the request comes through that.
func (g *Guard) budgetOf(ctx context.Context) *admit.Budget {
	if server := admit.ShareOf(ctx); server != nil {
		return server.Budget()
	}
	return g.budget
}

// roomToFingerprint takes what bodyCost does not cover: a body of many tiny members grows thirtyfold while they are sorted.
func (req *request) roomToFingerprint() error {
	if len(req.body) <= admit.Free {
		return nil
	}
	return req.share.Take(req.r.Context(), memberCost*(bytes.Count(req.body, []byte("{"))+bytes.Count(req.body, []byte(":"))))
}

// roomToReplay counts a response from the cache, which a client that reads slowly would keep in memory after its eviction.
func (req *request) roomToReplay(first *record) error {
	if len(first.response) <= admit.Free {
		return nil
	}
	return req.share.Take(req.r.Context(), len(first.response)-req.share.Held())
}

// reserve takes the memory to run the handler, and room for a response of the route's usual size.
func (g *guarded) reserve(req *request) error {
	ctx, usual := req.r.Context(), int(g.usualResponse.Load())
	if req.responseRoom = admit.Free; usual > admit.Free {
		req.responseRoom = min(usual+usual/4, g.config.MaxResponseBytes)
		if err := req.share.Take(ctx, req.responseRoom); err != nil {
			return err
		}
	}
	return req.share.TakeForCall(ctx, callBytes)
}

// noteResponse keeps a moving average. Updates that race may be lost, which only slows it.
func (g *guarded) noteResponse(response *recorder) {
	usual := g.usualResponse.Load()
	g.usualResponse.Store(usual + (int64(min(response.size(), response.limit))-usual)/8)
}

// roomToStore waits until the response can be read whole and encoded.
func (req *request) roomToStore(response *recorder) (release func()) {
	if response.size() <= admit.Free {
		return func() {}
	}
	return req.share.Budget().Result(2 * min(response.size(), response.limit))
}

// loadResponse reads a response that was too large to come with its record.
func (g *guarded) loadResponse(req *request, first *record) error {
	reserve := func(size int) error { return req.share.Take(req.r.Context(), size) }
	if err := reserve(loadCost * first.unloaded); err != nil {
		return err
	}
	stored, err := g.table.response(req.r.Context(), req.id, first.attempt)
	if err != nil {
		return err
	}
	if first.response, err = decompress(stored, reserve); err != nil {
		return storage.NotDone(err)
	}
	if first.unloaded = 0; len(first.response) == 0 {
		return problem.New(problem.Unavailable, "the first attempt's record changed while it was read; repeat the request")
	}
	return nil
}
