// Command outside-biller pays bills at another company's API: hold the money,
// call, then capture or release. A call that times out leaves the hold open
// until the biller says what happened.
//
//	go run ./examples/outside-biller
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/sql/sqlite"
	"github.com/debitonce/debitonce/sql/store"
)

// payBill is safe to call again after any error or crash.
func payBill(ctx context.Context, books *ledger.Ledger, water *biller, bill string, amount int64) (ledger.Receipt, error) {
	// No TTL: if the hold expired, money that the biller has taken could be spent again.
	hold, err := books.Hold(ctx, ledger.Hold{ID: bill, From: "wallet-1", To: "water-co", Amount: amount})
	if err != nil || hold.State != ledger.Held {
		return hold, err
	}
	// The bill's number is the idempotency key, so asking twice pays once.
	accepted, err := water.pay(ctx, bill)
	switch {
	case err != nil:
		return hold, nil // Unknown is neither paid nor declined: the hold stays.
	case accepted:
		return books.Capture(ctx, ledger.Capture{ID: bill})
	default:
		return books.Release(ctx, ledger.Release{ID: bill})
	}
}

func payBills(ctx context.Context, books *ledger.Ledger) error {
	water := startBiller()
	defer water.Close()
	pay := func(bill string, amount int64) error {
		hold, payErr := payBill(ctx, books, water, bill, amount)
		wallet, err := books.Account(ctx, "wallet-1")
		fmt.Printf("%s: %s; balance %d, available %d\n", bill, hold.State, wallet.Balance, wallet.Available)
		return errors.Join(payErr, err)
	}
	if err := errors.Join(pay("bill-1", 1000), pay(declinedBill, 2000), pay(slowBill, 3000)); err != nil {
		return err
	}

	// A periodic job settles what is still open, by asking again.
	open, err := books.OpenHolds(ctx, "wallet-1", 100)
	for _, hold := range open {
		err = errors.Join(err, pay(hold.ID, hold.Amount))
	}
	fmt.Println("payments taken by the biller:", water.taken())
	return err
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "outside-biller")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	db, err := sqlite.Open(ctx, filepath.Join(dir, "books.db"))
	if err != nil {
		return err
	}
	defer db.Close()
	if err := store.Migrate(ctx, db); err != nil {
		return err
	}
	books := ledger.New(db, ledger.Config{})
	defer books.Close()
	for _, id := range []string{"bank", "wallet-1", "water-co"} {
		if _, err := books.OpenAccount(ctx, ledger.NewAccount{ID: id, Unit: "USD", External: id == "bank"}); err != nil {
			return err
		}
	}
	if _, err := books.Transfer(ctx, ledger.Transfer{ID: "top-up-1", From: "bank", To: "wallet-1", Amount: 10000}); err != nil {
		return err
	}
	return payBills(ctx, books)
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
