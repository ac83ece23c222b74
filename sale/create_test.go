package sale_test

import (
	"errors"
	"testing"
	"time"

	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/problem"
	"github.com/debitonce/debitonce/sale"
)

func TestCreateHappensOnce(t *testing.T) {
	each(t, func(w *world) {
		terms := sale.Terms{ID: drop, Quantity: 3, EndsAt: time.Now().Add(time.Hour).In(time.FixedZone("", 3600))}
		w.wantCounts(w.crowd(8, func(i int) (sale.Order, error) {
			created, err := w.on(i).Create(w.ctx, terms)
			return sale.Order{State: "opened", Replayed: created.Replayed}, err
		}), map[string]int{"opened": 1, "opened again": 7})
		w.want("confirmed")(w.a.Buy(w.ctx, nth(0)))
		terms.PerBuyer = 1
		if again := w.create(terms); !again.Replayed || again.Remaining != 3 {
			w.Fatalf("the repeat is %+v, want the sale as it was opened", again)
		}
		w.wantStock(2, 0, 1)

		_, err := w.books.OpenAccount(w.ctx, ledger.NewAccount{ID: "sale:taken:stock", Unit: "sale:taken"})
		w.must(err)
		for code, all := range map[problem.Code][]sale.Terms{
			problem.Mismatch: {{ID: drop, Quantity: 4}, {ID: "taken", Quantity: 1}},
			problem.NotFound: {{ID: "x", Quantity: 1, Price: 1, PayTo: "nobody"}},
			problem.Invalid: {
				{Quantity: 1}, {ID: "x"}, {ID: "x", Quantity: sale.MaxQuantity + 1}, {ID: "x", Quantity: 1, PerBuyer: -1},
				{ID: "x", Quantity: 1, Price: 1}, {ID: "x", Quantity: 1, PayTo: "shop"}, {ID: "x", Quantity: 1, Hold: -1},
				{ID: "x", Quantity: 1, StartsAt: terms.EndsAt, EndsAt: terms.EndsAt}, {ID: "x", Quantity: 1, EndsAt: time.Unix(0, 0)},
			},
		} {
			for _, bad := range all {
				if _, err := w.a.Create(w.ctx, bad); !errors.Is(err, code) {
					w.Errorf("%+v: got %v, want %s", bad, err, code)
				}
			}
		}
		if sales := w.count("debitonce_sales"); sales != 1 {
			w.Errorf("there are %d sales, want 1", sales)
		}
	})
}

func TestRestockReopensEveryInstance(t *testing.T) {
	each(t, func(w *world) {
		w.create(sale.Terms{Quantity: 1})
		w.want("confirmed")(w.a.Buy(w.ctx, nth(0)))
		w.want("sold_out")(w.a.Buy(w.ctx, nth(1)))
		w.want("sold_out")(w.b.Buy(w.ctx, nth(2)))
		first, err := w.a.Restock(w.ctx, drop, "more", 2)
		w.must(err)
		w.want("confirmed")(w.b.Buy(w.ctx, nth(2)))
		w.want("confirmed")(w.a.Buy(w.ctx, nth(1)))

		again, err := w.b.Restock(w.ctx, drop, "more", 2)
		w.must(err)
		if first.Replayed = true; again != first || first.Quantity != 3 || first.Remaining != 2 {
			w.Fatalf("the repeat is %+v, and the first was %+v", again, first)
		}
		for _, id := range []string{"more", nth(0).ID} {
			if _, err := w.a.Restock(w.ctx, drop, id, 5); !errors.Is(err, problem.Mismatch) {
				w.Fatalf("restock %s: got %v, want mismatch", id, err)
			}
		}
		w.wantStock(0, 0, 3)
	})
}
