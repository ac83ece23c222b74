package middleware

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/debitonce/debitonce/internal/lib/batch"
	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/problem"
)

// Payment is a handler in three steps. It owns no transaction, so concurrent payments share commits.
type Payment struct {
	// Plan says what to pay. No transaction is open. It must change nothing: it may run for a repeat too,
	// whose answer does not depend on it. Its errors are answered as those of an Atomic handler.
	// Under a token it may be nil, and the token's terms are paid.
	Plan func(r *http.Request) (ledger.Transfer, error)
	// PlanHold takes the place of Plan, to set the money aside and not yet pay it.
	PlanHold func(r *http.Request) (ledger.Hold, error)

	// Record, if set, runs your own SQL in the commit that these payments share. Each new payment is in exactly
	// one call that commits, and no repeat or refusal is in any. A call may be rolled back, so keep all its effects
	// in tx. If it fails, it is called again with fewer payments, until the one at fault fails alone.
	Record func(ctx context.Context, tx Tx, paid []ledger.Receipt) error
	// RecordTimeout bounds one call of Record, during which the payments' accounts are locked. Default 500 ms.
	RecordTimeout time.Duration

	// Reply answers after the commit, and again for each repeat, with the receipt as it then stands. If it
	// is nil, fails, or gives a status of 400 or more, the answer is 200 with the receipt as JSON.
	Reply func(w http.ResponseWriter, r *http.Request, paid ledger.Receipt) error
}

// Pay is [Endpoint.Pay] under the zero Route.
func (g *Guard) Pay(books *ledger.Ledger, payment Payment) http.Handler {
	return g.With(Route{}).Pay(books, payment)
}

// Pay commits the claim, the transfer and Record's rows together, in a transaction shared with other requests.
// books must be on the guard's database. Pay panics if the payment has both kinds of plan, or none and
// no token to go by, or if the route has Done, NotDone or Repeatable.
func (e *Endpoint) Pay(books *ledger.Ledger, payment Payment) http.Handler {
	if payment.Plan != nil && payment.PlanHold != nil || payment.Plan == nil && payment.PlanHold == nil && !e.route.Key.isToken {
		panic("middleware: a Payment needs one of Plan and PlanHold, unless the route is keyed by a token")
	}
	payment.RecordTimeout = positiveOr(payment.RecordTimeout, 500*time.Millisecond)
	p := &payRoute{guarded: e.transactional("pay"), books: books, payment: payment}
	p.sharedKind = storage.SharedCommit(payment.RecordTimeout)
	queue := batch.Config{Name: "pay", Commits: true, MaxBatch: paymentsPerCommit, MaxWaiting: 64 << 10, Hooks: p.config.Hooks}
	if p.db.OneWriter() {
		queue.Lanes = 1
	}
	p.queue = batch.New(p.runBatch, queue)
	p.receipts = batch.New(p.readReceipts, batch.Config{Name: "receipts", Hooks: p.config.Hooks})
	p.attempt, p.replayPayment = p.attemptPayment, p.replyAgain
	return p.guarded
}

// payRoute is one route of Pay.
type payRoute struct {
	*guarded
	books      *ledger.Ledger
	payment    Payment
	sharedKind *storage.Kind
	queue      *batch.Queue[*plannedPayment, struct{}]
	receipts   *batch.Queue[string, ledger.Receipt]
	rest       rest
}

// plannedPayment is a request on its way to a commit, which sets holder or receipt.
type plannedPayment struct {
	req   *request
	entry entry
	op    ledger.Op

	holder  *record
	receipt ledger.Receipt
}

// attemptPayment tries a shared commit. What that cannot settle gets a transaction of its own, as under Atomic.
func (p *payRoute) attemptPayment(req *request) (*record, error) {
	if storage.InTx(req.r.Context()) {
		return nil, errNested
	}
	ctx, cancel := p.handlerContext(req)
	defer cancel()
	asked, planned := time.Now(), &plannedPayment{req: req, entry: newEntry(req, Done)}
	legs, planErr := p.plan(ctx, planned)

	run, err := &atomicRun{guarded: p.guarded, req: req, entry: planned.entry, claimed: true}, errAlone
	if planErr == nil && legs <= paymentsPerCommit {
		_, err = p.queue.DoWeighted(context.Background(), planned, max(legs, 1))
		run.holder = planned.holder
	}
	if err == errAlone { //nolint:errorlint // It is never wrapped.
		// A failed plan is the answer only if the claim is free: a repeat's plan may well say that the bill is paid.
		run, err = p.transact(ctx, req, planned.entry, func(_ *atomicRun, tx *storage.Tx) error {
			if planErr != nil {
				return planErr
			}
			return p.payAlone(ctx, tx, planned)
		})
	}
	if err != nil || run.holder != nil {
		return p.notCommitted(ctx, req, run, err)
	}
	req.fresh = p.reply(ctx, req, planned.receipt)
	return planned.entry.final(asked.Add(p.config.Retention)), nil
}

// plan sets the payment's operation, and has its record name it. It returns the number of legs.
func (p *payRoute) plan(ctx context.Context, planned *plannedPayment) (legs int, err error) {
	r, paid := planned.req.forHandler(ctx), paymentRef{}
	err = recovered(func() error {
		if p.payment.PlanHold != nil {
			hold, err := p.payment.PlanHold(r)
			planned.op, legs, paid = hold, len(hold.Legs), paymentRef{kind: holdMark, id: hold.ID}
			return err
		}
		transfer, err := planned.req.order.Transfer(), error(nil)
		if p.payment.Plan != nil {
			transfer, err = p.payment.Plan(r)
		}
		planned.op, legs, paid = transfer, len(transfer.Legs), paymentRef{kind: transferMark, id: transfer.ID}
		if transfer.ShortfallFrom != "" {
			paid.kind = shortfallMark
		}
		return err
	})
	if err != nil && problem.CodeOf(err) == "" {
		err = failure(err, ctx.Err() != nil || storage.Passing(err), "the payment could not be planned")
	}
	if err == nil {
		planned.op = ledger.By(ctx, planned.op)
	}
	planned.entry.setResponse(http.StatusOK, []byte(paid.kind+paid.id))
	return legs, err
}

func (p *payRoute) payAlone(ctx context.Context, tx *storage.Tx, planned *plannedPayment) error {
	result := p.books.In(tx).Do(ctx, planned.op)[0]
	if planned.receipt = result.Receipt; result.Err != nil {
		return result.Err
	}
	if err := tx.LimitStatements(p.payment.RecordTimeout); err != nil {
		return err
	}
	return p.record(tx, []ledger.Receipt{result.Receipt})
}

// paymentRef is what a record keeps in place of a response.
type paymentRef struct{ kind, id string }

// These are its kinds. A stored response starts with a header's name or an empty line, and so never with one of them.
const (
	transferMark  = "\x00t"
	shortfallMark = "\x00s"
	holdMark      = "\x00h"
)

// payment returns what the record refers to, if Pay wrote it.
func (r *record) payment() (ref paymentRef, ok bool) {
	if len(r.response) < len(holdMark) || r.response[0] != holdMark[0] {
		return ref, false
	}
	return paymentRef{kind: string(r.response[:len(holdMark)]), id: string(r.response[len(holdMark):])}, true
}

// replyAgain answers a repeat from the ledger.
func (p *payRoute) replyAgain(req *request, ref paymentRef) (err error) {
	ctx, cancel := p.handlerContext(req)
	defer cancel()
	var receipt ledger.Receipt
	switch ref.kind {
	case holdMark:
		receipt, err = p.books.HoldStatus(ctx, ref.id)
	case shortfallMark: // Receipts would leave the shortfall out.
		receipt, err = p.books.Receipt(ctx, ref.id)
	default:
		receipt, err = p.receipts.Do(ctx, ref.id)
	}
	switch {
	case err != nil:
		return problem.Wrap(problem.Unavailable, errors.New(err.Error()), "this request has been done, but its receipt cannot be read now; repeat it")
	case receipt.State == ledger.Released || receipt.State == ledger.Expired:
		return problem.New(problem.HoldClosed, "hold %q is already %s", receipt.ID, receipt.State)
	}
	receipt.Replayed = true
	response := p.reply(ctx, req, receipt)
	req.w.Header().Set(ReplayedHeader, "true")
	response.send(req.w)
	return nil
}

// readReceipts gives a storm of repeats one query.
func (p *payRoute) readReceipts(calls []*batch.Call[string, ledger.Receipt]) {
	ids := make([]string, len(calls))
	for i, call := range calls {
		ids[i] = call.In
	}
	receipts, err := p.books.Receipts(context.Background(), ids...)
	for _, call := range calls {
		if call.Out, call.Err = receipts[call.In], err; err == nil && call.Out.ID == "" {
			call.Err = errors.New("the ledger given to Pay has no such transfer")
		}
		call.Out.Legs, call.Out.Metadata = slices.Clone(call.Out.Legs), slices.Clone(call.Out.Metadata)
	}
}

// reply renders the answer. The money has moved, so whatever goes wrong, it is a success.
func (p *payRoute) reply(ctx context.Context, req *request, paid ledger.Receipt) *recorder {
	response := p.newRecorder(req)
	if p.payment.Reply != nil {
		err := recovered(func() error { return p.payment.Reply(response, req.forHandler(ctx), paid) })
		response.finish()
		if err = errors.Join(err, response.err); err == nil && response.status < http.StatusBadRequest && !response.cutShort(req.r.Method) {
			return response
		}
		p.config.Logger.Error("Reply failed after the payment was made, so the receipt was sent in its place",
			zap.String("target", req.target()), zap.String("id", paid.ID), zap.Int("status", response.status), zap.Error(err))
		response.discard()
		response = p.newRecorder(req)
	}
	response.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(response).Encode(paid) // The recorder keeps its own error.
	response.finish()
	return response
}

// recovered returns a panic of the user's code as an error.
func recovered(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = panicError(cause)
		}
	}()
	return do()
}
