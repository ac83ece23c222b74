package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/debitonce/debitonce/internal/lib/blocked"
	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/problem"
)

// This file says what becomes of a request whose account another transaction keeps locked.

// lockPatience is how long a request waits for a locked account that does not change. With the
// lock timeout that found it locked, its refusal comes within a second.
const lockPatience = 500 * time.Millisecond

var (
	// errBlocked sends a request back to its caller's goroutine, to wait there.
	errBlocked   = errors.New("waiting outside the batch")
	errContended = problem.New(problem.Unavailable, "other transactions keep the accounts locked; nothing was done, so retry")
)

func isBlocked(r *request) bool { return r.Err == errBlocked } //nolint:errorlint // It is never wrapped.

func allAccountsOf(requests ...*request) []string { return slices.Concat(accountsOf(requests)) }

// blockedAccount returns one of the request's accounts that is blocked, or "".
func (c *committer) blockedAccount(r *request) string {
	if c.blocked.Empty() {
		return ""
	}
	return c.blocked.First(allAccountsOf(r))
}

// setAside marks the requests that must wait, and returns the others.
func (c *committer) setAside(requests []*request) []*request {
	return slices.DeleteFunc(slices.Clone(requests), func(r *request) bool {
		if c.blockedAccount(r) != "" || r.previous != nil && isBlocked(r.previous) {
			r.Result = Result{Err: errBlocked}
		}
		return isBlocked(r)
	})
}

// staysBlocked waits for the requests' accounts, and reports whether that was in vain.
func (c *committer) staysBlocked(ctx context.Context, requests []*request) bool {
	return !c.blocked.Empty() && c.blocked.Wait(ctx, allAccountsOf(requests...), lockPatience) != ""
}

// refuseBlocked fails the requests whose accounts are blocked.
func (c *committer) refuseBlocked(requests []*request) {
	for _, r := range requests {
		if id := c.blockedAccount(r); id != "" {
			r.Result = Result{Err: blocked.Refusal(id)}
		}
	}
}

// lockAlone locks an account for a write that shares no commit, and so has a connection to itself.
func (c *committer) lockAlone(ctx context.Context, tx *storage.Tx, b *book, id string) error {
	ids := []string{id}
	if tx.Transaction() != nil { // In a transaction that the user began, waiting is their choice.
		if err := c.blocked.Check(ctx, tx, ids); err != nil {
			return err
		}
	}
	_, err := b.lock(ctx, tx, ids, nil, id)
	if storage.LockTimeout(err) {
		c.blocked.TimedOut(tx, ids)
	}
	return err
}
