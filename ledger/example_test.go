package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/problem"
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
	dir, err := os.MkdirTemp("", "books")
	check(err)
	defer os.RemoveAll(dir)

	db, err := sqlite.Open(ctx, filepath.Join(dir, "books.db"))
	check(err)
	defer db.Close()
	check(store.Migrate(ctx, db))
	books := ledger.New(db, ledger.Config{})
	defer books.Close()

	for _, opened := range books.OpenAccounts(ctx,
		ledger.NewAccount{ID: "bank", Unit: "USD", External: true},
		ledger.NewAccount{ID: "wallet-1", Unit: "USD"},
		ledger.NewAccount{ID: "water-co", Unit: "USD"},
	) {
		check(opened.Err)
	}
	_, err = books.Transfer(ctx, ledger.Transfer{ID: "top-up-1", From: "bank", To: "wallet-1", Amount: 10000})
	check(err)

	for range 2 {
		receipt, err := books.Transfer(ctx, ledger.Transfer{ID: "bill-1", From: "wallet-1", To: "water-co", Amount: 4250})
		check(err)
		fmt.Println("balance", receipt.Balance, "replayed", receipt.Replayed)
	}
	_, err = books.Transfer(ctx, ledger.Transfer{ID: "bill-2", From: "wallet-1", To: "water-co", Amount: 9000})
	fmt.Println(errors.Is(err, problem.InsufficientFunds), err)
	// Output:
	// balance 5750 replayed false
	// balance 5750 replayed true
	// true insufficient_funds: account "wallet-1" has less than 9000 available
}
