package sale

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/debitonce/debitonce/internal/lib/notify"
	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/problem"
)

const (
	// turnPatience is how long a buyer waits behind queued orders that may
	// not win. If they are still undecided then, SQL alone decides.
	turnPatience = 3 * time.Second
	// patience is how long a request tries again for accounts that are busy, though none stays locked.
	patience = 5 * time.Second
	// walletTries is how often a wallet may be found busy before it is suspected of being kept locked.
	walletTries = 4
)

// These send an attempt back to its caller's goroutine, to wait there and not in a batch.
var (
	errNotYet     = errors.New("the gate has no room")
	errWalletBusy = errors.New("the wallet is locked")
	errLocked     = errors.New("an account of the sale is locked")
	errUncounted  = errors.New("the buyer's orders must be counted")
)

// setAside reports whether an attempt must go through [shop.prepareRetry] to be decided.
func setAside(err error) bool {
	return errors.Is(err, errWalletBusy) || errors.Is(err, errLocked) || errors.Is(err, errUncounted)
}

// attempt is one try at a purchase.
type attempt struct {
	Purchase
	actor string
	// seen is what SQL said just before, if it was asked. It corrects the gate.
	seen    reading
	ungated bool
	// queuedAt is set if the attempt stands for a queued copy, and so shares its
	// verdict. It is when the sale's window was judged.
	queuedAt int64
	// mayBeQueued is set if nothing has ruled out a queued copy of the id.
	mayBeQueued bool
	// tally is set once the buyer's orders have been counted for this attempt.
	tally *tally

	order Order
	err   error
}

// Buy decides an order, and returns a win only once it is committed. Stock,
// limit and wallet change together or not at all. The refusals are
// sale_closed, sold_out, limit_reached and the ledger's, and use up no id. A
// repeat of a win is marked Replayed, also after the sale has sold out or ended.
// If its hold has been cancelled or has expired, the repeat gets hold_closed.
func (s *Sales) Buy(ctx context.Context, p Purchase) (Order, error) { return s.place(ctx, p, false) }

// Enqueue is Buy, except that it may return before the order is decided, with
// the state Queued. That promises nothing: [Sales.Order] gives the verdict.
// Without Redis, or while it is down, Enqueue decides at once.
func (s *Sales) Enqueue(ctx context.Context, p Purchase) (Order, error) {
	return s.place(ctx, p, s.gate != nil)
}

func (s *Sales) place(ctx context.Context, p Purchase, mayQueue bool) (order Order, err error) {
	start := time.Now()
	p.Quantity = cmp.Or(p.Quantity, 1)
	shop, err := s.shop(ctx, p.Sale)
	if err == nil {
		err = shop.check(p)
	}
	if err == nil {
		order, err = shop.buy(ctx, attempt{Purchase: p, actor: ledger.Actor(ctx)}, mayQueue, start)
	}
	if err == nil && shop.terms.Hold > 0 && (order.State == Cancelled || order.State == Expired) {
		order, err = Order{}, problem.New(problem.HoldClosed, "order %q is already %s; order again under a new id", order.ID, order.State)
	}
	operation := "sale_order"
	if order.State == Queued {
		operation = "sale_enqueue"
	}
	notify.Outcome(s.hooks, operation, start, order.Replayed, err)
	return order, err
}

// buy is the way of an order. Whoever the gate turns away is refused only on
// SQL's word; if SQL has a unit for them, they wait for the queue and try again.
func (s *shop) buy(ctx context.Context, a attempt, mayQueue bool, start time.Time) (Order, error) {
	for tries := 0; ; tries++ {
		lookFirst := tries > 0 || mayQueue || s.nothingToSell.Load()
		switch order, err := s.try(ctx, &a, lookFirst, mayQueue, start); {
		case setAside(err) && !lookFirst: // A look comes before any wait, since it answers a repeat without a lock.
		case setAside(err):
			if err := s.prepareRetry(ctx, &a, err, tries, start); err != nil {
				return Order{}, err
			}
		case errors.Is(err, errNotYet), errors.Is(err, errLost): // The verdict "lost" stops a queued copy, not this caller.
			storage.Backoff(tries)
		default:
			return order, err
		}
	}
}

func (s *shop) try(ctx context.Context, a *attempt, lookFirst, mayQueue bool, start time.Time) (_ Order, err error) {
	if lookFirst {
		if a.seen, err = s.look(ctx, *a); err != nil {
			return Order{}, err
		}
		order, settled, err := s.answer(ctx, *a)
		if a.mayBeQueued = a.seen.copyMayWin(); settled && !a.mayBeQueued || setAside(err) {
			return order, err
		}
		// A refusal that a queued copy could overturn is decided again under the lock, and stored.
		a.ungated = settled || time.Since(start) > turnPatience || s.closing(*a.seen.stock)
		a.queuedAt = s.queuedInTime(*a)
	}
	// An id with a verdict is not queued again, since that verdict is final.
	if mayQueue && !a.ungated && a.seen.verdict == nil {
		return s.enqueue(ctx, *a)
	}
	return s.writes.Do(ctx, *a)
}

// prepareRetry does the waiting or counting for which an attempt was set aside. Its error is unavailable.
func (s *shop) prepareRetry(ctx context.Context, a *attempt, cause error, tries int, start time.Time) (err error) {
	if errors.Is(cause, errUncounted) && (a.tally == nil || time.Since(start) <= patience) {
		if a.tally, err = s.tallies.take(ctx, customer{s, a.Buyer}); !errors.Is(err, errLocked) {
			return err
		}
		a.tally = nil
	}
	accounts := s.own
	if errors.Is(cause, errWalletBusy) {
		if accounts = append(slices.Clone(accounts), a.Buyer); tries >= walletTries {
			s.locks.blocked.Suspect(a.Buyer)
		}
	}
	storage.Backoff(tries)
	return s.locks.await(ctx, accounts, start)
}

// insist has SQL decide an attempt, however often it is set aside.
func (s *shop) insist(ctx context.Context, a attempt) (Order, error) {
	for tries, start := 0, time.Now(); ; tries++ {
		order, err := s.writes.Do(ctx, a)
		if !setAside(err) {
			return order, err
		}
		if err := s.prepareRetry(ctx, &a, err, tries, start); err != nil {
			return Order{}, err
		}
	}
}
