package sale

import (
	"context"
	"errors"
	"hash/maphash"
	"sync"
	"time"

	"github.com/debitonce/debitonce/internal/lib/blocked"
	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/problem"
)

const (
	// lockPatience is how long a request waits for a locked account that does not change. With the
	// lock timeout that found it locked, its refusal comes within a second.
	lockPatience = 300 * time.Millisecond
	// payeeWidth lets one transaction hold a payee while the next stands ready at its lock.
	payeeWidth = 2
	// maxTurn frees the turn of a transaction that hangs, say on a frozen socket.
	maxTurn = time.Second
)

// locks keeps the sales from spending the pool's connections on waiting for accounts. Sales
// with one payee take turns, and those that need a locked account wait with no connection.
type locks struct {
	db      *storage.DB
	seed    maphash.Seed
	payees  [512]chan struct{}
	blocked *blocked.Accounts
}

func newLocks(db *storage.DB) *locks {
	l := &locks{db: db, seed: maphash.MakeSeed(), blocked: blocked.New(db)}
	for i := range l.payees {
		l.payees[i] = make(chan struct{}, payeeWidth)
	}
	return l
}

// write commits do, which locks the accounts. It gives errLocked if one of them is not to be had.
// payee is the one among them for which transactions take turns, or "".
func (l *locks) write(ctx context.Context, accounts []string, payee string, do func(*storage.Tx) error) error {
	if l.blocked.First(accounts) != "" {
		return errLocked
	}
	if payee != "" {
		turns := l.payees[maphash.String(l.seed, payee)%uint64(len(l.payees))]
		select {
		case turns <- struct{}{}:
		case <-time.After(patience):
			return problem.New(problem.Unavailable, "other requests keep account %q busy; nothing was done, so retry", payee)
		}
		leave := sync.OnceFunc(func() { <-turns })
		defer leave()
		defer time.AfterFunc(maxTurn, leave).Stop()
		if l.blocked.First(accounts) != "" {
			return errLocked
		}
	}
	err := l.db.Retry(ctx, func(tx *storage.Tx) error {
		if err := do(tx); !storage.LockTimeout(err) {
			return err
		}
		return errLocked
	})
	if errors.Is(err, errLocked) {
		l.blocked.Suspect(accounts...)
		return errLocked
	}
	return err
}

// await returns nil once none of the accounts is blocked, or else unavailable. The request began at asked.
func (l *locks) await(ctx context.Context, accounts []string, asked time.Time) error {
	if time.Since(asked) > patience {
		return problem.New(problem.Unavailable, "other transactions keep the accounts busy; nothing was done, so retry")
	}
	if id := l.blocked.Wait(ctx, accounts, lockPatience); id != "" {
		return blocked.Refusal(id)
	}
	return nil
}
