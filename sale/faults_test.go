package sale_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/internal/testenv/servers"
	"github.com/debitonce/debitonce/observe"
	"github.com/debitonce/debitonce/problem"
	"github.com/debitonce/debitonce/sale"
)

func privateWorld(t *testing.T) (*world, *servers.Redis) {
	t.Helper()
	server := testenv.PrivateRedis(t)
	return newWorld(t, testenv.Postgres(t).WithRedis(t, server.URL())), server
}

// insist is a well-behaved client: it polls, and sends the same order until it has a verdict.
func (w *world) insist(i int, queue bool) (order sale.Order, err error) {
	testenv.Eventually(w, "a verdict", func() bool {
		if !queue {
			order, err = w.on(i).Buy(w.ctx, nth(i))
		} else if order, err = w.on(i).Enqueue(w.ctx, nth(i)); order.State == sale.Queued {
			order, err = w.verdict(order.ID)
		}
		return !errors.Is(err, problem.NotFound) && !errors.Is(err, problem.Unavailable) && !errors.Is(err, problem.OutcomeUnknown)
	})
	if order.State == sale.Refused {
		return sale.Order{}, order.Code
	}
	order.Replayed = false
	return order, err
}

func (w *world) keys(pattern string) []string {
	keys, err := w.env.Redis.Keys(w.ctx, pattern).Result()
	w.must(err)
	return keys
}

func TestExactlyTheStockIsSoldWhateverBefallsRedis(t *testing.T) {
	evict := func(pattern string) func(*world, *servers.Redis) error {
		return func(w *world, _ *servers.Redis) error {
			return w.env.Redis.Del(w.ctx, append(w.keys(pattern), "none")...).Err()
		}
	}
	for name, fault := range map[string]func(*world, *servers.Redis) error{
		"wiped":           func(w *world, _ *servers.Redis) error { return w.env.Redis.FlushAll(w.ctx).Err() },
		"stale snapshot":  func(w *world, r *servers.Redis) error { return r.Restart(w.ctx) },
		"down":            func(_ *world, r *servers.Redis) error { r.Crash(); return nil },
		"frozen":          func(_ *world, r *servers.Redis) error { return r.Signal(syscall.SIGSTOP) },
		"scripts flushed": func(w *world, _ *servers.Redis) error { return w.env.Redis.ScriptFlush(w.ctx).Err() },
		"out of memory":   func(w *world, _ *servers.Redis) error { return w.env.Redis.ConfigSet(w.ctx, "maxmemory", "1").Err() },
		"streams evicted": evict("*:[qt]*"),
		"hash evicted":    evict("*}:[0-9a-f]*[0-9a-f]"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const stock, crowd = 150, 40
			w, server := privateWorld(t)
			w.create(sale.Terms{Quantity: stock})
			counts := map[string]int{}
			for wave := range 6 {
				done := make(chan map[string]int)
				go func() {
					done <- w.crowd(crowd, func(i int) (sale.Order, error) { return w.insist(wave*crowd+i, i%4 < 2) })
				}()
				var err error
				switch wave {
				case 1:
					err = w.env.Redis.Save(w.ctx).Err()
				case 3:
					err = fault(w, server)
				}
				for result, n := range <-done {
					counts[result] += n
				}
				w.must(err)
			}
			w.wantCounts(counts, map[string]int{"confirmed": stock, "sold_out": 6*crowd - stock})
			w.wantStock(0, 0, stock)
		})
	}
}

func TestAStaleGateDoesNotSaySoldOut(t *testing.T) {
	t.Parallel()
	w, server := privateWorld(t)
	w.create(sale.Terms{Quantity: 1})
	w.want("confirmed")(w.a.Buy(w.ctx, nth(0)))
	w.must(w.env.Redis.Save(w.ctx).Err())
	w.want("cancelled")(w.a.Cancel(w.ctx, drop, nth(0).ID))
	_, err := w.a.Restock(w.ctx, drop, "more", 1)
	w.must(err)
	w.must(server.Restart(w.ctx))
	fresh := w.instance(w.env.DB, sale.Config{Redis: testenv.OpenRedis(t, server.URL())})
	w.want("confirmed")(fresh.Buy(w.ctx, purchase("anew", nth(0).Buyer)))
	w.want("confirmed")(fresh.Buy(w.ctx, nth(1)))
	w.wantStock(0, 0, 2)
}

func TestALostOrderNeverRunsWhenRedisBringsItBack(t *testing.T) {
	t.Parallel()
	w, server := privateWorld(t)
	w.create(sale.Terms{Quantity: 5, Price: 1})
	w.fund(1, buyers(2)...)
	unlock := w.lock(nth(0).Buyer)
	testenv.Eventually(t, "the order to be queued", func() bool { return word(w.a.Enqueue(w.ctx, nth(0))) == "queued" })
	w.must(w.env.Redis.Save(w.ctx).Err())
	server.Crash()
	if _, err := w.verdict(nth(0).ID); !errors.Is(err, problem.NotFound) || !strings.Contains(err.Error(), "again with the same id") {
		t.Fatalf("got %v, want to be told to send it again", err)
	}
	unlock()
	w.must(server.Restart(w.ctx))
	testenv.Eventually(t, "the restored queue to be settled", func() bool {
		queues, err := w.env.Redis.Keys(w.ctx, "*queue").Result()
		return err == nil && len(queues) == 0
	})
	w.wantStock(5, 0, 0)
	w.want("confirmed")(w.a.Enqueue(w.ctx, nth(0)))
}

func TestAWinWhileRedisIsDownReplaysAfterTheSaleSellsOut(t *testing.T) {
	t.Parallel()
	env, relay := testenv.PostgresRedis(t).RelayRedis(t)
	w := newWorld(t, env)
	var fallbacks atomic.Int32
	w.a = w.instance(env.DB, sale.Config{Redis: env.Redis, Hooks: observe.Hooks{OnRedisFallback: func(string) { fallbacks.Add(1) }}})
	w.create(sale.Terms{Quantity: 3})
	relay.Refuse()
	w.want("confirmed")(w.a.Buy(w.ctx, nth(0)))
	w.want("confirmed")(w.a.Enqueue(w.ctx, nth(1)))
	if fallbacks.Load() == 0 {
		t.Error("the hook was not told")
	}
	relay.Heal()
	w.wantCounts(w.crowd(20, func(i int) (sale.Order, error) { return w.insist(2+i, false) }), map[string]int{"confirmed": 1, "sold_out": 19})
	w.want("confirmed again")(w.a.Buy(w.ctx, nth(0)))
	w.want("confirmed again")(w.b.Enqueue(w.ctx, nth(1)))
}

func TestRedisRepliesAreDropped(t *testing.T) {
	t.Parallel()
	env, relay := testenv.PostgresRedis(t).RelayRedis(t)
	w := newWorld(t, env)
	w.create(sale.Terms{Quantity: 4})
	for i := range 4 {
		dropped := relay.DropReply(nth(i).Buyer)
		w.want("confirmed")(w.insist(i, i >= 2))
		select {
		case <-dropped:
		default:
			t.Logf("order %d went around a Redis that was slow", i)
		}
	}
	w.want("sold_out")(w.a.Buy(w.ctx, nth(4)))
	w.wantStock(0, 0, 4)
}

func TestTheDatabaseFails(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.PostgresRedis(t))
	relayed, relay := w.env.RelayDB(t)
	flaky := w.instance(relayed.DB, sale.Config{})
	w.create(sale.Terms{Quantity: 2})
	w.want("not_found")(flaky.Order(w.ctx, drop, nth(0).ID))
	relay.DropReply("COMMIT")
	w.want("outcome_unknown")(flaky.Buy(w.ctx, nth(0)))
	w.want("confirmed again")(flaky.Buy(w.ctx, nth(0)))

	// The gate takes the last unit for an order that is then told "not done".
	gated := w.instance(relayed.DB, sale.Config{Redis: w.env.Redis})
	w.want("limit_reached")(gated.Buy(w.ctx, purchase("more", nth(0).Buyer)))
	relay.Refuse()
	w.want("unavailable")(gated.Buy(w.ctx, nth(1)))
	w.want("unavailable")(gated.Enqueue(w.ctx, nth(1)))
	relay.Heal()
	w.want("confirmed")(w.b.Buy(w.ctx, nth(2)))
	w.want("not_found")(w.b.Order(w.ctx, drop, nth(1).ID))
}

func TestLosersLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	w, _ := privateWorld(t)
	w.create(sale.Terms{Quantity: 10})
	counts := w.crowd(3000, func(i int) (sale.Order, error) { return w.on(i).Buy(w.ctx, nth(i)) })
	w.wantCounts(counts, map[string]int{"confirmed": 10, "sold_out": 2990})
	w.wantCounts(w.crowd(3000, func(i int) (sale.Order, error) { return w.on(i).Enqueue(w.ctx, nth(3000+i)) }), map[string]int{"sold_out": 3000})
	w.a.Close()
	w.b.Close()
	var bytes int64
	for _, key := range w.keys("*") {
		bytes += w.env.Redis.MemoryUsage(w.ctx, key, 0).Val()
		if ttl := w.env.Redis.TTL(w.ctx, key).Val(); ttl <= 0 || ttl > 24*time.Hour {
			t.Errorf("%s expires in %v", key, ttl)
		}
	}
	if rows := w.count("debitonce_sale_claims") + w.count("debitonce_sale_refusals"); bytes == 0 || bytes > 16<<10 || rows != 10 {
		t.Errorf("Redis keeps %d bytes and SQL %d rows, for 10 winners", bytes, rows)
	}
}
