package middleware

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/debitonce/debitonce/internal/lib/batch"
	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/problem"
)

// This file is the commit that the payments of one route share: claim, pay, record.

const (
	// paymentsPerCommit counts legs. It keeps one call of Record short.
	paymentsPerCommit = 256
	// sharedTries bounds the tries of a batch that loses races.
	sharedTries = 3
)

var (
	// errAlone sends a payment back to its request's goroutine, to wait and retry there without holding up a batch.
	errAlone      = errors.New("the payment needs a transaction of its own")
	errSlowRecord = problem.Wrap(problem.Unavailable, errors.New("a call of Record ran past Payment.RecordTimeout"), "the payment took too long to record; nothing was done, so retry")
)

type payCall = batch.Call[*plannedPayment, struct{}]

func (p *payRoute) runBatch(calls []*payCall) {
	giveUp := time.Now().Add(lockPatience)
	batch.Split(calls, func(calls []*payCall) bool { return p.commit(calls, giveUp) })
}

// commit gives each call its result, unless one of them spoils the commit for the others.
func (p *payRoute) commit(calls []*payCall, giveUp time.Time) (spoilt bool) {
	err, recordFailed := errSlowRecord, false
	for try := 0; time.Now().Before(giveUp) && try < sharedTries; try++ {
		p.rest.wait()
		err = p.db.Write(context.Background(), p.sharedKind, func(tx *storage.Tx) error {
			paid, err := p.claimAndPay(tx, calls)
			if err == nil {
				err = p.record(tx, paid)
				recordFailed = err != nil
			}
			return err
		})
		if !errors.Is(err, storage.ErrRaced) {
			break
		}
	}
	switch {
	case err == nil:
		return false
	case errors.Is(err, errSlowRecord) && len(calls) > 1 && recordFailed: // Halving would wait out the timeout at every step.
		for i := range calls {
			p.commit(calls[i:i+1], giveUp)
		}
		return false
	case errors.Is(err, errSlowRecord), problem.CodeOf(err) == problem.OutcomeUnknown && !recordFailed:
	case storage.Retryable(err):
		err = errAlone
	case recordFailed || storage.Lasting(err):
		if len(calls) > 1 {
			return true
		}
		err = errAlone
	}
	for _, call := range calls {
		call.In.holder, call.Err = nil, err
	}
	return false
}

// claimAndPay gives each call a holder, a receipt or a refusal, and returns the receipts. Only those keep their claims.
func (p *payRoute) claimAndPay(tx *storage.Tx, calls []*payCall) (paid []ledger.Receipt, err error) {
	ctx := context.Background()
	claimed, err := p.claimAll(ctx, tx, calls)
	if err != nil {
		return nil, err
	}
	paying := slices.DeleteFunc(slices.Clone(claimed), func(call *payCall) bool { return call.Err != nil })
	ops := make([]ledger.Op, len(paying))
	for i, call := range paying {
		ops[i] = call.In.op
	}
	for i, result := range p.books.In(tx).Do(storage.AsBatch(ctx), ops...) {
		call := paying[i]
		if call.In.receipt, call.Err = result.Receipt, result.Err; result.Err == nil {
			paid = append(paid, result.Receipt)
		} else if errors.Is(result.Err, problem.Unavailable) { // Someone keeps its account locked.
			call.Err = errAlone
		}
	}
	var unpaid storage.Attempts
	for _, call := range claimed {
		if e := &call.In.entry; call.Err != nil && e.id != (ID{}) {
			unpaid.Add(e.id.Key, e.attempt)
		}
	}
	tx.WithdrawRequests(unpaid)
	return paid, tx.Flush()
}

// claimAll returns the calls that have their claim or need none, in their order of arrival. One whose token has expired has its error.
func (p *payRoute) claimAll(ctx context.Context, tx *storage.Tx, calls []*payCall) (claimed []*payCall, err error) {
	writes := make([]writeCall, len(calls))
	keyed := make([]*writeCall, 0, len(calls))
	for i, call := range calls {
		if writes[i].In = &call.In.entry; call.In.entry.id == (ID{}) {
			writes[i].Out.taken = true
		} else {
			keyed = append(keyed, &writes[i])
		}
	}
	if len(keyed) > 0 {
		sortForLocking(keyed) // No two have one id, since the requests for an id take turns.
		if err := p.table.writeAll(ctx, tx, keyed); err != nil {
			return nil, err
		}
	}
	for i, call := range calls {
		answer := writes[i].Out
		switch call.In.holder, call.Err = answer.holder, nil; {
		case answer.taken && call.In.req.expiredAt(answer.at):
			call.Err = errExpired
		case !answer.taken && answer.holder == nil:
			call.Err = errAlone
		}
		if answer.taken {
			claimed = append(claimed, call)
		}
	}
	return claimed, nil
}

// record calls Record. At its timeout the transaction is rolled back, whether or not Record returns, to free the accounts.
func (p *payRoute) record(tx *storage.Tx, paid []ledger.Receipt) error {
	if p.payment.Record == nil || len(paid) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(storage.WithTx(context.Background(), tx))
	defer cancel()
	start, abandoned := time.Now(), make(chan struct{})
	timeout := time.AfterFunc(p.payment.RecordTimeout, func() {
		defer close(abandoned)
		cancel()
		tx.Abandon()
		p.rest.after(time.Since(start))
	})
	err := recovered(func() error { return p.payment.Record(ctx, tx, paid) })
	if !timeout.Stop() {
		<-abandoned
		return errSlowRecord
	}
	p.rest.after(time.Since(start))
	if err != nil && problem.CodeOf(err) == "" {
		return failure(err, tx.Passing(err), "the payment could not be recorded, and was rolled back")
	}
	return err
}

// quickRecord is as long as Record may keep accounts locked without its route resting afterwards.
const quickRecord = 50 * time.Millisecond

// rest pauses a route whose Record is slow, so that other routes get their turn at the accounts that it locks.
type rest struct{ until atomic.Pointer[time.Time] }

func (r *rest) after(took time.Duration) {
	if took > quickRecord {
		r.until.Store(new(time.Now().Add(took - quickRecord)))
	}
}

func (r *rest) wait() {
	if until := r.until.Load(); until != nil {
		time.Sleep(time.Until(*until))
	}
}
