package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/bench/internal/baseline"
	"github.com/debitonce/debitonce/ledger"
)

const (
	bank      = "bank"
	factory   = "factory"
	biller    = "water-co"
	smallShop = "corner-shop"
	// plenty outlasts any run.
	plenty    = 1_000_000_000_000
	itemKinds = 100
)

func wallet(n int) string         { return fmt.Sprintf("wallet-%05d", n) }
func ownBiller(client int) string { return fmt.Sprintf("water-co-%03d", client) }
func topUp(payer string) string   { return "top-up-" + payer }
func item(kind int) string        { return fmt.Sprintf("sku-%03d", kind) }

// dataset is what a database holds when a run begins: funded accounts, and perhaps a history.
type dataset struct {
	name    string
	history func(context.Context, *ledger.Ledger, size) error
}

var (
	newBooks = dataset{name: "accounts"}
	// In longStatements, the biller has many entries and the small shop few.
	longStatements = dataset{"statements", func(ctx context.Context, books *ledger.Ledger, s size) error {
		if err := payMany(ctx, books, s, s.FewEntries, func(s *source) payment { return s.payment(s.payer(), smallShop) }); err != nil {
			return err
		}
		return payMany(ctx, books, s, s.ManyEntries, toOneBiller)
	}}
	oldBooks = dataset{"huge", func(ctx context.Context, books *ledger.Ledger, s size) error {
		return payMany(ctx, books, s, s.Huge, toRandomPayee)
	}}
	// wideBooks spread as many transfers over many more accounts.
	wideBooks = dataset{"wide", func(ctx context.Context, books *ledger.Ledger, s size) error {
		var customers []ledger.NewAccount
		for n := s.Payers; n < s.ManyAccounts; n++ {
			customers = append(customers, ledger.NewAccount{ID: wallet(n), Unit: "USD", Overdraft: plenty})
		}
		if err := openAll(ctx, books, customers); err != nil {
			return err
		}
		s.Payers = s.ManyAccounts
		return payMany(ctx, books, s, s.Huge, toOneBiller)
	}}
)

func (d dataset) fill(ctx context.Context, db *sqlx.DB, s size) error {
	books := ledger.New(db, ledger.Config{})
	defer books.Close()
	accounts, funding := openingBooks(s)
	if err := openAll(ctx, books, accounts); err != nil {
		return err
	}
	if err := doAll(ctx, books, funding); err != nil || d.history == nil {
		return err
	}
	return d.history(ctx, books, s)
}

func openAll(ctx context.Context, books *ledger.Ledger, accounts []ledger.NewAccount) error {
	for part := range slices.Chunk(accounts, 10_000) {
		for _, opened := range books.OpenAccounts(ctx, part...) {
			if opened.Err != nil {
				return opened.Err
			}
		}
	}
	return nil
}

func openingBooks(s size) (accounts []ledger.NewAccount, funding []ledger.Op) {
	open := func(id, unit string) { accounts = append(accounts, ledger.NewAccount{ID: id, Unit: unit}) }
	source := func(id, unit string) {
		accounts = append(accounts, ledger.NewAccount{ID: id, Unit: unit, External: true})
	}
	fund := func(id, unit, from string) {
		open(id, unit)
		funding = append(funding, ledger.Transfer{ID: topUp(id), From: from, To: id, Amount: plenty})
	}
	source(bank, "USD")
	for _, id := range []string{biller, smallShop} {
		open(id, "USD")
	}
	for n := range s.Payers {
		fund(wallet(n), "USD", bank)
	}
	for client := range s.MostClients {
		open(ownBiller(client), "USD")
	}
	for kind := range itemKinds {
		unit := item(kind)
		source(unit+"-made", unit)
		fund(unit, unit, unit+"-made")
		open(unit+"-sold", unit)
	}
	source(factory, "ticket")
	fund(baseline.Stock, "ticket", factory)
	open(baseline.Sold, "ticket")
	return accounts, funding
}

// payMany makes n payments through the bulk call.
func payMany(ctx context.Context, books *ledger.Ledger, s size, n int, next pattern) error {
	const step = 10_000
	from := newSources(1, s.Payers)[0]
	for ; n > 0; n -= step {
		if err := doAll(ctx, books, from.transfers(min(n, step), next)); err != nil {
			return err
		}
	}
	return nil
}

func doAll(ctx context.Context, books *ledger.Ledger, ops []ledger.Op) error {
	for _, result := range books.Do(ctx, ops...) {
		if _, err := fresh(result.Receipt, result.Err); err != nil {
			return err
		}
	}
	return nil
}
