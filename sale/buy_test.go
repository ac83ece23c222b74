package sale_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/sale"
)

func TestTenThousandBuyersForAThousandUnits(t *testing.T) {
	each(t, func(w *world) {
		w.create(sale.Terms{Quantity: 1000})
		rush := func(i int) (sale.Order, error) { return w.on(i).Buy(w.ctx, nth(i)) }
		// The race detector allows about 8,000 goroutines on some platforms.
		counts := w.crowd(5000, rush)
		for result, n := range w.crowd(5000, func(i int) (sale.Order, error) { return rush(5000 + i) }) {
			counts[result] += n
		}
		w.wantCounts(counts, map[string]int{"confirmed": 1000, "sold_out": 9000})
		w.wantStock(0, 0, 1000)
		w.wantCounts(w.crowd(5000, rush), map[string]int{"confirmed again": 1000, "sold_out": 4000})
	})
}

func TestOneBuyerSendsAThousandRequests(t *testing.T) {
	each(t, func(w *world) {
		w.create(sale.Terms{Quantity: 10, Price: 100})
		w.fund(5000, "eager")
		w.fund(99, "short")
		send := func(buyer string, id func(int) int) map[string]int {
			return w.crowd(1000, func(i int) (sale.Order, error) {
				return w.on(i).Buy(w.ctx, purchase(fmt.Sprint(buyer, id(i)), buyer))
			})
		}
		own, same := func(i int) int { return i }, func(int) int { return 0 }
		w.wantCounts(send("eager", own), map[string]int{"confirmed": 1, "limit_reached": 999})
		w.wantCounts(send("eager", own), map[string]int{"confirmed again": 1, "limit_reached": 999})
		w.wantCounts(send("short", own), map[string]int{"insufficient_funds": 1000})
		w.fund(1, "short")
		w.wantCounts(send("short", same), map[string]int{"confirmed": 1, "confirmed again": 999})
		w.wantStock(8, 0, 2)
		w.wantAvailable("eager", 4900)
		w.wantAvailable("shop", 200)
	})
}

func TestBuyersShortOfFundsTakeNoStock(t *testing.T) {
	each(t, func(w *world) {
		w.create(sale.Terms{Quantity: 50, Price: 100})
		w.fund(99, buyers(400)...)
		w.fund(1, buyers(400)[350:]...)
		counts := w.crowd(400, func(i int) (sale.Order, error) { return w.on(i).Buy(w.ctx, nth(i)) })
		if counts["confirmed"] != 50 || counts["insufficient_funds"]+counts["sold_out"] != 350 {
			w.Fatalf("got %v, want every buyer who can pay to win", counts)
		}
		w.wantStock(0, 0, 50)
		w.wantAvailable("shop", 5000)
	})
}

func TestEachRefusalHasItsOwnCode(t *testing.T) {
	each(t, func(w *world) {
		created := w.create(sale.Terms{Quantity: 4, PerBuyer: 3, Price: 100})
		w.fund(1000, "rich", "late", "iced")
		w.fund(150, "poor")
		buy := func(id, buyer string, quantity int64) (sale.Order, error) {
			return w.a.Buy(w.ctx, sale.Purchase{Sale: drop, ID: id, Buyer: buyer, Quantity: quantity})
		}
		freeze := func(id string, frozen bool) {
			_, err := w.books.UpdateAccount(w.ctx, id, ledger.AccountChange{Frozen: &frozen})
			w.must(err)
		}
		w.want("limit_reached")(buy("o1", "rich", 4))
		w.want("insufficient_funds")(buy("o1", "poor", 2))
		w.want("not_found")(buy("o1", "nobody", 1))
		w.want("unit_mismatch")(buy("o1", created.StockAccount, 1))
		freeze("iced", true)
		w.want("frozen")(buy("o1", "iced", 1))
		freeze(created.StockAccount, true)
		w.want("frozen")(buy("o1", "rich", 1))
		freeze(created.StockAccount, false)
		w.wantStock(4, 0, 0)

		first := w.want("confirmed")(buy("o1", "rich", 3))
		w.want("limit_reached")(buy("o2", "rich", 1))
		w.want("sold_out")(buy("o2", "late", 2)) // Refused whole.
		w.want("confirmed")(buy("o2", "late", 1))
		w.want("sold_out")(buy("o3", "poor", 1))
		again := w.want("confirmed again")(buy("o1", "rich", 3))
		if again.Replayed = false; again != first || first.Amount != 300 {
			w.Fatalf("the repeat is %+v, and the first was %+v", again, first)
		}
		w.want("mismatch")(buy("o1", "late", 3))
		w.want("mismatch")(buy("o1", "rich", 2))
		w.want("mismatch")(buy("top-up-1", "rich", 1))
		w.wantAvailable("rich", 700)
		w.wantAvailable("poor", 150)
	})
}

func TestBadPurchases(t *testing.T) {
	w := newWorld(t, testenv.SQLite(t))
	w.create(sale.Terms{Quantity: 4, Price: math.MaxInt64})
	for want, purchases := range map[string][]sale.Purchase{
		"invalid": {
			purchase("", "b"), purchase("o", ""), purchase("o\x00", "b"), purchase("o", "\xff"), purchase(strings.Repeat("x", 129), "b"), purchase("o", "shop"),
			{Sale: drop, ID: "o", Buyer: "b", Quantity: -1}, {Sale: drop, ID: "o", Buyer: "b", Quantity: math.MaxInt64}, {ID: "o", Buyer: "b"},
		},
		"overflow":  {{Sale: drop, ID: "o", Buyer: "b", Quantity: 2}},
		"not_found": {{Sale: "other", ID: "o", Buyer: "b"}},
	} {
		for _, p := range purchases {
			w.want(want)(w.a.Buy(w.ctx, p))
		}
	}
	w.a.Close()
	w.want("unavailable")(w.a.Buy(w.ctx, nth(1)))
}

func TestWindow(t *testing.T) {
	each(t, func(w *world) {
		now := time.Now()
		for id, terms := range map[string]sale.Terms{
			"early": {StartsAt: now.Add(time.Hour)}, "late": {EndsAt: now.Add(-time.Hour)}, "just over": {EndsAt: now.Add(-time.Second)},
		} {
			terms.ID, terms.Quantity = id, 5
			_, err := w.a.Create(w.ctx, terms)
			w.must(err)
			for i := range 4 {
				w.want("sale_closed")(w.on(i).Buy(w.ctx, sale.Purchase{Sale: id, ID: "o", Buyer: "b"}))
				w.want("sale_closed")(w.on(i).Enqueue(w.ctx, sale.Purchase{Sale: id, ID: "o", Buyer: "b"}))
			}
		}

		w.create(sale.Terms{Quantity: 5, StartsAt: time.Now().Add(300 * time.Millisecond)})
		testenv.Eventually(w, "the sale to open", func() bool { return word(w.a.Buy(w.ctx, nth(0))) == "confirmed" })
		// Ending it in the table spares the test a guess at how long the win takes.
		_, err := w.env.DB.Exec(`UPDATE debitonce_sales SET ends_at = starts_at + 1 WHERE id = 'drop'`)
		w.must(err)
		restarted := w.instance(w.env.DB, sale.Config{Redis: w.env.Redis})
		w.want("sale_closed")(restarted.Buy(w.ctx, nth(1)))
		w.want("confirmed again")(restarted.Buy(w.ctx, nth(0)))
	})
}

func TestLongestIDsAndOddText(t *testing.T) {
	each(t, func(w *world) {
		odd := `{a}"\/ é,<` + "\n"
		long := func(last string) string { return odd + strings.Repeat("x", ledger.MaxIDBytes-len(odd)-1) + last }
		for _, id := range []string{long("1"), long("2"), odd} {
			_, err := w.a.Create(w.ctx, sale.Terms{ID: id, Quantity: sale.MaxQuantity, PerBuyer: sale.MaxQuantity - 1})
			w.must(err)
			p := sale.Purchase{Sale: id, ID: id, Buyer: long("b"), Quantity: sale.MaxQuantity - 1}
			_, err = w.a.Enqueue(w.ctx, p)
			w.must(err)
			testenv.Eventually(w, "the win", func() bool { return word(w.b.Order(w.ctx, id, id)) == "confirmed" })
			w.want("confirmed again")(w.b.Buy(w.ctx, p))
			w.want("limit_reached")(w.b.Buy(w.ctx, sale.Purchase{Sale: id, ID: "more", Buyer: p.Buyer}))
			w.want("cancelled")(w.b.Cancel(w.ctx, id, id))
		}
		w.want("not_found")(w.a.Order(w.ctx, odd, long("1")))
		w.want("mismatch")(w.a.Buy(w.ctx, sale.Purchase{Sale: odd, ID: long("1"), Buyer: long("b"), Quantity: sale.MaxQuantity - 1}))
	})
}

func TestALockedWalletHoldsUpNobodyElse(t *testing.T) {
	t.Parallel()
	for _, env := range []*testenv.Env{testenv.Postgres(t), testenv.PostgresRedis(t)} {
		w := newWorld(t, env)
		w.create(sale.Terms{Quantity: 100, Price: 1})
		w.fund(1, buyers(100)...)
		unlock := w.lock(nth(0).Buyer)
		buy := func(i int) (sale.Order, error) { return w.a.Buy(w.ctx, nth(i)) }
		waiter := make(chan map[string]int, 1)
		go func() { waiter <- w.crowd(1, buy) }()
		w.wantCounts(w.crowd(99, func(i int) (sale.Order, error) { return buy(i + 1) }), map[string]int{"confirmed": 99})
		w.wantStock(1, 0, 99)
		unlock()
		w.wantCounts(<-waiter, map[string]int{"confirmed": 1})
	}
}
