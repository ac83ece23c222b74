package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/debitonce/debitonce/bench/internal/load"
	"github.com/debitonce/debitonce/ledger"
)

var holding = work{
	overHTTP: func(c *load.Conn, s *source) (load.Outcome, error) {
		return created.of(c.Post("/v1/holds", s.json(toOneBiller(s))))
	},
	inGo: func(ctx context.Context, l *library, s *source) (load.Outcome, error) {
		p := toOneBiller(s)
		return fresh(l.books.Hold(ctx, ledger.Hold{ID: p.id, From: p.from, To: p.to, Amount: p.amount}))
	},
}

// attemptingOrder pays a bill that has a name of its own beside the attempt's id.
var attemptingOrder = work{
	legs: 1,
	overHTTP: func(c *load.Conn, s *source) (load.Outcome, error) {
		return created.of(c.Post(transfersPath, s.text(`{"id":"`, newID(), `","order":"`, newID(), `","from":"`, s.payer(), `","to":"`, biller, `","amount":4250}`)))
	},
	inGo: func(ctx context.Context, l *library, s *source) (load.Outcome, error) {
		attempt := toOneBiller(s).transfer()
		attempt.Order = newID()
		return fresh(l.books.Transfer(ctx, attempt))
	},
}

var readingWallets = work{
	overHTTP: func(c *load.Conn, s *source) (load.Outcome, error) {
		payer := s.payer()
		return okWith(`"id":"` + payer + `"`).of(c.Get("/v1/accounts/" + payer))
	},
	inGo: func(ctx context.Context, l *library, s *source) (load.Outcome, error) {
		_, err := l.books.Account(ctx, s.payer())
		return load.Done, err
	},
}

var holdingAndCapturing = work{
	legs: 1,
	overHTTP: func(c *load.Conn, s *source) (load.Outcome, error) {
		p := toOneBiller(s)
		if outcome, err := created.of(c.Post("/v1/holds", s.json(p))); err != nil {
			return outcome, err
		}
		return okWith(`"state":"captured"`).of(c.Post("/v1/holds/"+p.id+"/capture", s.text("{}")))
	},
	inGo: func(ctx context.Context, l *library, s *source) (load.Outcome, error) {
		p := toOneBiller(s)
		if outcome, err := fresh(l.books.Hold(ctx, ledger.Hold{ID: p.id, From: p.from, To: p.to, Amount: p.amount})); err != nil {
			return outcome, err
		}
		return fresh(l.books.Capture(ctx, ledger.Capture{ID: p.id}))
	},
}

// refunding gives back part of a random payer's top-up.
var refunding = work{
	legs: 1,
	overHTTP: func(c *load.Conn, s *source) (load.Outcome, error) {
		return created.of(c.Post("/v1/transfers/"+topUp(s.payer())+"/refunds", s.text(`{"id":"`, newID(), `","amount":250}`)))
	},
	inGo: func(ctx context.Context, l *library, s *source) (load.Outcome, error) {
		return fresh(l.books.Refund(ctx, ledger.Refund{ID: newID(), Of: topUp(s.payer()), Amount: 250}))
	},
}

// ordering pays the biller and takes random items from stock, all or nothing.
func ordering(legs int) work {
	lines := make([]payment, itemKinds)
	for kind := range lines {
		lines[kind] = payment{from: item(kind), to: item(kind) + "-sold", amount: 2}
	}
	basket := func(s *source) []payment {
		basket := append(make([]payment, 0, legs), payment{from: s.payer(), to: biller, amount: 4250})
		for len(basket) < legs {
			basket = append(basket, lines[rand.IntN(itemKinds)])
		}
		return basket
	}
	return work{
		legs: int64(legs),
		overHTTP: func(c *load.Conn, s *source) (load.Outcome, error) {
			return created.of(c.Post(transfersPath, s.list(`{"id":"`+newID()+`","legs":[`, basket(s))))
		},
		inGo: func(ctx context.Context, l *library, s *source) (load.Outcome, error) {
			order := ledger.Transfer{ID: newID(), Legs: make([]ledger.Leg, legs)}
			for i, p := range basket(s) {
				order.Legs[i] = ledger.Leg{From: p.from, To: p.to, Amount: p.amount}
			}
			return fresh(l.books.Transfer(ctx, order))
		},
	}
}

func payingInBulk(n int) work {
	return work{
		legs:   int64(n),
		counts: int64(n),
		overHTTP: func(c *load.Conn, s *source) (load.Outcome, error) {
			payments := make([]payment, n)
			for i := range payments {
				payments[i] = toOneBiller(s)
			}
			return okWith(`"failed":0}`).of(c.Post("/v1/transfers/bulk", s.list(`{"transfers":[`, payments)))
		},
		inGo: func(ctx context.Context, l *library, s *source) (load.Outcome, error) {
			return load.Done, doAll(ctx, l.books, s.transfers(n, toOneBiller))
		},
	}
}

func readingBalance(account string) work {
	path, expected := "/v1/accounts/"+account, okWith(`"id":"`+account+`"`)
	return work{
		reads:    &longStatements,
		overHTTP: func(c *load.Conn, _ *source) (load.Outcome, error) { return expected.of(c.Get(path)) },
		inGo: func(ctx context.Context, l *library, _ *source) (load.Outcome, error) {
			_, err := l.books.Account(ctx, account)
			return load.Done, err
		},
	}
}

// readingEntries reads the newest page, which is the far end of the account's history.
func readingEntries(account string) work {
	const limit = 100
	path, expected := fmt.Sprintf("/v1/accounts/%s/entries?limit=%d&order=desc", account, limit), okWith(`"next":"`)
	return work{
		reads:    &longStatements,
		overHTTP: func(c *load.Conn, _ *source) (load.Outcome, error) { return expected.of(c.Get(path)) },
		inGo: func(ctx context.Context, l *library, _ *source) (load.Outcome, error) {
			page, err := l.books.Entries(ctx, account, ledger.Page{Limit: limit, NewestFirst: true})
			if err == nil && len(page.Entries) != limit {
				err = fmt.Errorf("a page has %d entries, not %d", len(page.Entries), limit)
			}
			return load.Done, err
		},
	}
}

// readingPage reads the first 100 wallets or transfers.
func readingPage(list string, data *dataset) work {
	path, expected := "/v1/"+list+"?limit=100", okWith(`"`+list+`":[{`)
	if list == "accounts" {
		path += "&prefix=wallet-0"
	}
	return work{reads: data, overHTTP: func(c *load.Conn, _ *source) (load.Outcome, error) { return expected.of(c.Get(path)) }}
}
