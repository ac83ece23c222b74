package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/debitonce/debitonce/bench/internal/load"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/problem"
	"github.com/debitonce/debitonce/sale"
)

const saleID = "tickets"

// Every order comes from a new buyer, so that nothing is refused for the limit or remembered from before.
func newPurchase() sale.Purchase { return sale.Purchase{Sale: saleID, ID: newID(), Buyer: newID()} }

func buying(expected expectation) request {
	return func(c *load.Conn, s *source) (load.Outcome, error) {
		p := newPurchase()
		return expected.of(c.Post("/v1/sales/"+saleID+"/orders", s.text(`{"id":"`, p.ID, `","buyer":"`, p.Buyer, `"}`)))
	}
}

func openSale(quantity int64, sold int) func(*trial) error {
	return func(t *trial) error {
		books := ledger.New(t.db, ledger.Config{})
		defer books.Close()
		sales := sale.New(t.db, books, sale.Config{})
		defer sales.Close()
		_, err := sales.Create(t.ctx, sale.Terms{ID: saleID, Quantity: quantity})
		for n := 0; err == nil && n < sold; n++ {
			_, err = sales.Buy(t.ctx, newPurchase())
		}
		return err
	}
}

var winning = work{
	legs:     1,
	prepare:  openSale(100_000_000, 0),
	overHTTP: buying(created),
	inGo: func(ctx context.Context, l *library, _ *source) (load.Outcome, error) {
		order, err := l.sales.Buy(ctx, newPurchase())
		if err == nil && (order.State != sale.Confirmed || order.Replayed) {
			err = fmt.Errorf("expected a new win, but got %+v", order)
		}
		return load.Done, err
	},
	byHand: func(ctx context.Context, l *library, _ *source) (load.Outcome, error) {
		p := newPurchase()
		_, err := l.bank.Buy(ctx, p.ID, p.Buyer)
		return load.Done, err
	},
}

var losing = work{
	prepare:  openSale(3, 3),
	overHTTP: buying(soldOut),
	inGo: func(ctx context.Context, l *library, _ *source) (load.Outcome, error) {
		order, err := l.sales.Buy(ctx, newPurchase())
		if err == nil {
			return load.Done, fmt.Errorf("oversold: %+v", order)
		}
		if errors.Is(err, problem.SoldOut) {
			err = nil
		}
		return load.Refused, err
	},
}
