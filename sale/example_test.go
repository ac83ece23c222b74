package sale_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/problem"
	"github.com/debitonce/debitonce/sale"
	"github.com/debitonce/debitonce/sql/sqlite"
	"github.com/debitonce/debitonce/sql/store"
)

func Example() {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "sale")
	check(err)
	defer os.RemoveAll(dir)
	db, err := sqlite.Open(ctx, filepath.Join(dir, "shop.db"))
	check(err)
	defer db.Close()
	check(store.Migrate(ctx, db))

	books := ledger.New(db, ledger.Config{})
	defer books.Close()
	sales := sale.New(db, books, sale.Config{}) // add Redis: rdb for the gate
	defer sales.Close()

	_, err = sales.Create(ctx, sale.Terms{ID: "launch", Quantity: 1})
	check(err)
	for _, p := range []sale.Purchase{
		{Sale: "launch", ID: "order-1", Buyer: "buyer-1"},
		{Sale: "launch", ID: "order-2", Buyer: "buyer-2"},
		{Sale: "launch", ID: "order-1", Buyer: "buyer-1"},
	} {
		if order, err := sales.Buy(ctx, p); err != nil {
			fmt.Println(p.ID, problem.CodeOf(err))
		} else {
			fmt.Println(p.ID, order.State, "replayed:", order.Replayed)
		}
	}
	// Output:
	// order-1 confirmed replayed: false
	// order-2 sold_out
	// order-1 confirmed replayed: true
}
