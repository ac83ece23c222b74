package ledger_test

import (
	"slices"
	"testing"

	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/problem"
)

func TestTwoRefundsOfSixtyAgainstAHundred(t *testing.T) {
	eachWay(t, func(t *testing.T, s *shop, do func(ledger.Op) ledger.Result) {
		s.wallet("w", 1000)
		s.must(pay("other", "w", 500))
		s.must(pay("bill", "w", 100))
		got := race(2, func(i int) ledger.Result { return do(ledger.Refund{ID: name("r", i), Of: "bill", Amount: 60}) })
		wantOutcomes(t, got, map[string]int{"done": 1, "refund_exceeds": 1})

		rest := ledger.Refund{ID: "rest", Of: "bill"}
		wantOutcomes(t, race(3, func(int) ledger.Result { return do(rest) }), map[string]int{"done": 1, "replayed": 2})
		if receipt := do(rest).Receipt; receipt.Amount != 40 || receipt.From != "biller" || receipt.RefundOf != "bill" {
			t.Fatalf("the rest was refunded as %+v", receipt)
		}
		wantCode(t, do(ledger.Refund{ID: "more", Of: "bill"}).Err, problem.RefundExceeds)
		wantCode(t, do(ledger.Refund{ID: "rest", Of: "other"}).Err, problem.Mismatch)
		wantCode(t, do(ledger.Refund{ID: "again", Of: "rest"}).Err, problem.Invalid)
		wantCode(t, do(ledger.Transfer{ID: "rest", From: "biller", To: "w", Amount: 40}).Err, problem.Mismatch)
		s.wantBalance("w", 500, 0)
	})
}

func TestRefundOfChosenLegs(t *testing.T) {
	eachWay(t, func(t *testing.T, s *shop, do func(ledger.Op) ledger.Result) {
		s.wallet("w", 100)
		s.stock("sku", 5)
		item := ledger.Leg{From: "sku", To: "sold sku", Amount: 1}
		s.must(ledger.Transfer{ID: "order", Legs: []ledger.Leg{{From: "w", To: "biller", Amount: 90}, item, item, item}})

		wantCode(t, do(ledger.Refund{ID: "r", Of: "order", Amount: 1}).Err, problem.Invalid)
		wantCode(t, do(ledger.Refund{ID: "r", Of: "order", Legs: []ledger.Leg{item, item, item, item}}).Err, problem.RefundExceeds)
		wantCode(t, do(ledger.Refund{ID: "r", Of: "order", Legs: []ledger.Leg{{From: "biller", To: "bank", Amount: 1}}}).Err, problem.RefundExceeds)
		wantCode(t, do(ledger.Refund{ID: "r", Of: "order", Legs: []ledger.Leg{{From: "biller", To: "w", Amount: 30}, item}}).Err, "")
		refunded, err := s.Refunded(t.Context(), "order")
		if want := []ledger.Leg{{From: "w", To: "biller", Amount: 30}, item}; err != nil || !slices.Equal(refunded, want) {
			t.Fatalf("refunded %v, %v; want %v", refunded, err, want)
		}

		cancel := ledger.Refund{ID: "cancel", Of: "order"}
		wantOutcomes(t, race(2, func(int) ledger.Result { return do(cancel) }), map[string]int{"done": 1, "replayed": 1})
		s.wantBalance("w", 100, 0)
		s.wantBalance("sku", 5, 0)
	})
}

func TestRefundNeedsTheFunds(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		s.wallet("w", 100)
		s.wallet("supplier", 0)
		s.must(ledger.Transfer{ID: "order", Legs: []ledger.Leg{{From: "w", To: "biller", Amount: 100}, {From: "biller", To: "supplier", Amount: 80}}})
		s.refuse(ledger.Refund{ID: "r", Of: "order", Legs: []ledger.Leg{{From: "w", To: "biller", Amount: 21}}}, problem.InsufficientFunds)
		whole := ledger.Refund{ID: "r", Of: "order"}
		if s.must(whole).Replayed || !s.must(whole).Replayed {
			t.Fatal("want a refund, then its replay")
		}
		s.wantBalance("w", 100, 0)
	})
}
