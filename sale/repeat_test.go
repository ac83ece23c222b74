package sale_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/observe"
	"github.com/debitonce/debitonce/sale"
)

// noWorker is a Redis hook that keeps an instance's worker from taking orders.
type noWorker struct{ polls *atomic.Int32 }

func (noWorker) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (noWorker) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (n noWorker) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		for _, command := range commands {
			if args := command.Args(); command.Name() == "eval" && args[2] == 1 { // Only the worker's script has one key.
				args[1] = "return redis.error_reply('no work')"
				n.polls.Add(1)
			}
		}
		return next(ctx, commands)
	}
}

// idle returns an instance that queues orders and never settles them, and how often it has tried.
func (w *world) idle(hooks observe.Hooks) (*sale.Sales, *atomic.Int32) {
	client, hook := testenv.OpenRedis(w.T, w.env.RedisURL), noWorker{new(atomic.Int32)}
	client.AddHook(hook)
	return w.instance(w.env.DB, sale.Config{Redis: client, Hooks: hooks}), hook.polls
}

// cutOff returns an instance whose Redis never answers.
func (w *world) cutOff() *sale.Sales {
	client := testenv.OpenRedis(w.T, w.env.RedisURL)
	w.must(client.Close())
	return w.instance(w.env.DB, sale.Config{Redis: client})
}

// strand leaves order 0 in the queue of a sale of two units, with no worker running.
func strand(t *testing.T) *world {
	t.Helper()
	w := newWorld(t, testenv.PostgresRedis(t))
	w.create(sale.Terms{Quantity: 2, Price: 1})
	w.fund(2, buyers(3)...)
	w.a.Close()
	w.b.Close()
	w.a, _ = w.idle(observe.Hooks{})
	w.want("queued")(w.a.Enqueue(w.ctx, nth(0)))
	return w
}

// drain starts a worker, and waits until it has emptied the queue.
func (w *world) drain() {
	w.b = w.instance(w.env.DB, sale.Config{Redis: w.env.Redis})
	_, err := w.b.Create(w.ctx, sale.Terms{ID: "behind", Quantity: 1})
	w.must(err)
	w.want("queued")(w.a.Enqueue(w.ctx, sale.Purchase{Sale: "behind", ID: "last", Buyer: "last"}))
	testenv.Eventually(w, "the queue to drain", func() bool { return word(w.b.Order(w.ctx, "behind", "last")) == "confirmed" })
	w.b.Close() // It waits for the worker's turn, which holds every earlier order.
	w.b = w.cutOff()
}

func (w *world) endedAgo(ago time.Duration) {
	_, err := w.env.DB.Exec(fmt.Sprintf(`UPDATE debitonce_sales SET ends_at = %d`, time.Now().Add(-ago).UnixMicro()))
	w.must(err)
}

func TestARefusedRepeatBarsItsQueuedCopy(t *testing.T) {
	t.Parallel()
	// Each cause makes the sale refuse order 0, and returns what would let its copy win again.
	ended := func(ago time.Duration) func(*world) func() {
		return func(w *world) func() {
			w.endedAgo(ago)
			return func() { w.endedAgo(-time.Hour) }
		}
	}
	taken := func(purchases ...sale.Purchase) func(*world) func() {
		return func(w *world) func() {
			other := w.cutOff()
			for _, p := range purchases {
				w.want("confirmed")(other.Buy(w.ctx, p))
			}
			return func() { w.want("cancelled")(other.Cancel(w.ctx, drop, purchases[0].ID)) }
		}
	}
	withRedis := func(w *world) *sale.Sales { s, _ := w.idle(observe.Hooks{}); return s }
	withoutRedis := func(w *world) *sale.Sales { return w.instance(w.env.DB, sale.Config{}) }
	soldOut, atLimit := taken(nth(1), nth(2)), taken(purchase("other", nth(0).Buyer))
	for name, c := range map[string]struct {
		cause    func(*world) func()
		instance func(*world) *sale.Sales
		want     string
	}{
		"just ended, Redis down":   {ended(time.Second), (*world).cutOff, "sale_closed"},
		"ended, Redis down":        {ended(5 * time.Minute), (*world).cutOff, "sale_closed"},
		"sold out":                 {soldOut, withRedis, "sold_out"},
		"sold out, Redis down":     {soldOut, (*world).cutOff, "sold_out"},
		"sold out, Redis not used": {soldOut, withoutRedis, "sold_out"},
		"at the limit":             {atLimit, withRedis, "limit_reached"},
		"at the limit, Redis down": {atLimit, (*world).cutOff, "limit_reached"},
	} {
		for way, send := range map[string]func(*sale.Sales, context.Context, sale.Purchase) (sale.Order, error){
			"Buy": (*sale.Sales).Buy, "Enqueue": (*sale.Sales).Enqueue,
		} {
			t.Run(name+"/"+way, func(t *testing.T) {
				t.Parallel()
				w := strand(t)
				undo := c.cause(w)
				w.want(c.want)(send(c.instance(w), w.ctx, nth(0)))
				undo()
				w.drain()
				w.want("refused " + c.want)(w.b.Order(w.ctx, drop, nth(0).ID))
			})
		}
	}
}

func TestLongAfterTheEndOnlyAQueuedOrderWins(t *testing.T) {
	t.Parallel()
	w := strand(t)
	w.endedAgo(5 * time.Minute)
	late, _ := w.idle(observe.Hooks{})
	w.want("sale_closed")(late.Buy(w.ctx, nth(1)))
	w.want("sale_closed")(late.Enqueue(w.ctx, nth(2)))
	if rows := w.count("debitonce_sale_refusals"); rows != 0 {
		t.Errorf("%d refusals of orders that were never queued are stored", rows)
	}
	w.want("sale_closed")(w.cutOff().Enqueue(w.ctx, nth(1)))
	w.want("confirmed")(late.Buy(w.ctx, nth(0)))
}

func TestLosersOfASaleThatQueuesNothingNeedNoRedis(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.PostgresRedis(t))
	w.create(sale.Terms{Quantity: 1})
	w.want("confirmed")(w.a.Buy(w.ctx, nth(0)))
	down := w.cutOff()
	w.want("sold_out")(down.Buy(w.ctx, nth(1)))
	w.want("sold_out")(down.Enqueue(w.ctx, nth(2)))
	if rows := w.count("debitonce_sale_refusals"); rows != 0 {
		t.Errorf("%d refusals are stored", rows)
	}
}

func TestAnIdleWorkerCountsNoFallback(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.PostgresRedis(t))
	var fallbacks atomic.Int32
	_, polls := w.idle(observe.Hooks{OnRedisFallback: func(string) { fallbacks.Add(1) }})
	testenv.Eventually(t, "two failed polls", func() bool { return polls.Load() >= 2 })
	if n := fallbacks.Load(); n != 0 {
		t.Errorf("%d fallbacks are counted, with no request", n)
	}
}
