package sale_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/internal/testenv/servers"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/observe"
	"github.com/debitonce/debitonce/problem"
	"github.com/debitonce/debitonce/sale"
)

func TestSalesWaitForALockedPayeeWithoutConnections(t *testing.T) {
	t.Parallel()
	const sales = 40
	w := newWorld(t, testenv.PostgresRedis(t))
	w.fund(2, buyers(sales)...)
	w.create(sale.Terms{Quantity: 1})
	order := func(i int) sale.Purchase {
		return sale.Purchase{Sale: fmt.Sprint("sale-", i), ID: nth(i).ID, Buyer: nth(i).Buyer}
	}
	for i := range sales {
		_, err := w.a.Create(w.ctx, sale.Terms{ID: order(i).Sale, Quantity: 2, PerBuyer: 2, Price: 1, PayTo: "shop"})
		w.must(err)
	}
	w.want("confirmed")(w.a.Buy(w.ctx, order(0)))
	unlock := w.lock("shop")

	var crowd sync.WaitGroup
	for i := 1; i < sales; i++ {
		crowd.Go(func() {
			if _, err := w.a.Buy(w.ctx, order(i)); !errors.Is(err, problem.Unavailable) {
				t.Errorf("got %v, want unavailable", err)
			}
		})
	}
	refused := make(chan struct{})
	go func() { crowd.Wait(); close(refused) }()
	watcher, most := w.env.OpenDB(t), 0
	for waiting := true; waiting; {
		select {
		case <-refused:
			waiting = false
		default:
		}
		var waiters int
		w.must(watcher.Get(&waiters, `SELECT count(*) FROM (`+waitersFor("debitonce_accounts")+`) AS w`))
		most = max(most, waiters)
	}
	if most > 4 { // Two at a time, but on a starved machine a turn can run out.
		t.Errorf("%d connections waited for the lock, want at most 4", most)
	}
	if _, err := w.a.Enqueue(w.ctx, order(1)); !errors.Is(err, problem.Unavailable) || !strings.Contains(err.Error(), `"shop"`) {
		t.Errorf("got %v, want the account named, and no place in the shared backlog", err)
	}
	w.want("confirmed again")(w.a.Buy(w.ctx, order(0)))
	w.want("confirmed")(w.a.Buy(w.ctx, purchase("unrelated", "anyone")))
	unlock()
	w.wantCounts(w.crowd(sales-1, func(i int) (sale.Order, error) { return w.a.Buy(w.ctx, order(i+1)) }), map[string]int{"confirmed": sales - 1})
	w.wantAvailable("shop", sales)
}

func TestASaleWaitsForASlowBatchOfOurOwn(t *testing.T) {
	t.Parallel()
	if testenv.Distributed() {
		return // Citus takes no trigger.
	}
	w := newWorld(t, testenv.Postgres(t))
	w.fund(1, buyers(1)...)
	w.create(sale.Terms{Quantity: 1, Price: 1})
	slow := w.env.SlowWrite(t, "slow", func() error {
		_, err := w.books.Transfer(w.ctx, ledger.Transfer{ID: "slow", From: "bank", To: "shop", Amount: 1})
		return err
	})
	w.want("confirmed")(w.a.Buy(w.ctx, nth(0)))
	w.must(<-slow)
	w.wantAvailable("shop", 2)
}

func TestALockedStockHoldsUpNoOtherSaleOfItsPayee(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Postgres(t))
	w.fund(1, buyers(2)...)
	_, err := w.a.Create(w.ctx, sale.Terms{ID: "other", Quantity: 1, Price: 1, PayTo: "shop"})
	w.must(err)
	unlock := w.lock(w.create(sale.Terms{Quantity: 1, Price: 1}).StockAccount)
	w.want("unavailable")(w.a.Buy(w.ctx, nth(0)))
	if _, err := w.a.Restock(w.ctx, drop, "more", 1); !errors.Is(err, problem.Unavailable) || !strings.Contains(err.Error(), "sale:drop:stock") {
		t.Errorf("got %v, want the locked account named", err)
	}
	w.want("confirmed")(w.a.Buy(w.ctx, sale.Purchase{Sale: "other", ID: nth(1).ID, Buyer: nth(1).Buyer}))
	unlock()
	w.want("confirmed")(w.a.Buy(w.ctx, nth(0)))
}

func greedy(i int) sale.Purchase { return purchase(fmt.Sprint("greedy-", i), "greedy") }

func TestTheLimitOfABuyerWithManyOrdersIsExact(t *testing.T) {
	each(t, func(w *world) {
		const limit = 2100 // More than one page of a count.
		w.create(sale.Terms{Quantity: 2 * limit, PerBuyer: limit})
		buy := func(from, n int) map[string]int {
			return w.crowd(n, func(i int) (sale.Order, error) { return w.on(i).Buy(w.ctx, greedy(from+i)) })
		}
		w.wantCounts(buy(0, limit), map[string]int{"confirmed": limit})
		w.want("confirmed")(w.a.Buy(w.ctx, nth(0)))
		w.want("cancelled")(w.b.Cancel(w.ctx, drop, greedy(7).ID))
		_, err := w.books.Refund(w.ctx, ledger.Refund{ID: "refund", Of: greedy(limit - 1).ID})
		w.must(err)
		w.wantCounts(buy(limit, 20), map[string]int{"confirmed": 2, "limit_reached": 18})
		w.want("confirmed again")(w.a.Buy(w.ctx, greedy(0)))
		if claims := w.count("debitonce_sale_claims"); claims > limit+2 {
			w.Errorf("%d claims are kept for %d units", claims, limit+1)
		}
	})
}

func TestABuyerWithManyHoldsGetsBackThoseThatClose(t *testing.T) {
	each(t, func(w *world) {
		const limit = 50
		w.create(sale.Terms{Quantity: 2 * limit, PerBuyer: limit, Hold: 1 << 42})
		w.wantCounts(w.crowd(limit, func(i int) (sale.Order, error) { return w.a.Buy(w.ctx, greedy(i)) }), map[string]int{"held": limit})
		w.want("limit_reached")(w.a.Enqueue(w.ctx, greedy(limit)))
		w.want("cancelled")(w.b.Cancel(w.ctx, drop, greedy(3).ID))
		_, err := w.a.Enqueue(w.ctx, greedy(limit))
		w.must(err)
		w.want("held")(w.verdict(greedy(limit).ID))
		w.want("limit_reached")(w.b.Buy(w.ctx, greedy(limit+1)))
	})
}

// The count is kept waiting by a lock on the void claim that it must remove.
func TestOtherBuyersDoNotWaitForACount(t *testing.T) {
	t.Parallel()
	const limit = 50
	w := newWorld(t, testenv.Postgres(t))
	w.create(sale.Terms{Quantity: 2 * limit, PerBuyer: limit})
	for i := range limit {
		w.want("confirmed")(w.a.Buy(w.ctx, greedy(i)))
	}
	w.want("cancelled")(w.a.Cancel(w.ctx, drop, greedy(0).ID))
	tx := w.env.DB.MustBegin()
	defer func() { _ = tx.Rollback() }()
	tx.MustExec(`SELECT 1 FROM debitonce_sale_claims WHERE id = $1 FOR UPDATE`, greedy(0).ID)
	waiter := make(chan map[string]int, 1)
	go func() { waiter <- w.crowd(1, func(int) (sale.Order, error) { return w.a.Buy(w.ctx, greedy(limit)) }) }()
	testenv.Eventually(t, "the count to wait while the stock is free", func() bool {
		var waits bool
		w.must(w.env.DB.Get(&waits, `SELECT EXISTS (`+waitersFor("debitonce_sale_claims")+` EXCEPT `+waitersFor("debitonce_accounts")+`)`))
		return waits
	})
	w.want("confirmed")(w.a.Buy(w.ctx, nth(0)))
	w.must(tx.Rollback())
	w.wantCounts(<-waiter, map[string]int{"confirmed": 1})
}

func TestPollsOfUnknownOrdersWriteNothing(t *testing.T) {
	t.Parallel()
	w, _ := privateWorld(t)
	w.create(sale.Terms{Quantity: 5})
	poll := func(instance *sale.Sales) {
		t.Helper()
		w.wantCounts(w.crowd(1000, func(i int) (sale.Order, error) { return instance.Order(w.ctx, drop, fmt.Sprint("unknown-", i)) }), map[string]int{"not_found": 1000})
		if rows := w.count("debitonce_sale_refusals"); rows != 0 {
			t.Fatalf("%d rows were committed", rows)
		}
	}
	poll(w.b)
	poll(w.cutOff())
	w.want("queued")(w.a.Enqueue(w.ctx, nth(0)))
	w.want("confirmed")(w.verdict(nth(0).ID))
	poll(w.b)
}

func TestAnOrderThatRedisForgotIsBarredBeforeItIsCalledLost(t *testing.T) {
	t.Parallel()
	evict := func(pattern string) func(*world, *servers.Redis) error {
		return func(w *world, _ *servers.Redis) error { return w.env.Redis.Del(w.ctx, w.keys(pattern)...).Err() }
	}
	for name, forget := range map[string]func(*world, *servers.Redis) error{
		"wiped":          evict("*"),
		"queue evicted":  evict("*:queue"),
		"hash evicted":   evict("*}:[0-9a-f]*[0-9a-f]"),
		"stale snapshot": func(w *world, r *servers.Redis) error { return r.Restart(w.ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, server := privateWorld(t)
			w.create(sale.Terms{Quantity: 100})
			w.a.Close()
			w.b.Close()
			w.a, _ = w.idle(observe.Hooks{})
			w.want("queued")(w.a.Enqueue(w.ctx, nth(0)))
			w.must(w.env.Redis.Save(w.ctx).Err())
			w.want("queued")(w.a.Enqueue(w.ctx, nth(1)))
			w.want("queued")(w.a.Enqueue(w.ctx, nth(2)))
			w.must(forget(w, server))
			w.a, _ = w.idle(observe.Hooks{})
			w.want("not_found")(w.a.Order(w.ctx, drop, nth(1).ID))

			// The doubt outlasts the start of a new queue.
			next := 2
			testenv.Eventually(t, "a new queue", func() bool { next++; return word(w.a.Enqueue(w.ctx, nth(next))) == "queued" })
			barred := 1
			if word(w.a.Order(w.ctx, drop, nth(2).ID)) == "not_found" {
				barred++
			}
			if rows := w.count("debitonce_sale_refusals"); rows != barred {
				t.Errorf("%d orders are barred, want %d", rows, barred)
			}
		})
	}
}

// waitersFor selects the connections that have used a table and are waiting for a lock. On Citus it runs on the table's worker.
func waitersFor(table string) string {
	return `SELECT DISTINCT pid FROM pg_lock_status() WHERE relation = (SELECT tableoid FROM ` + table + ` LIMIT 1) AND cardinality(pg_blocking_pids(pid)) > 0`
}
