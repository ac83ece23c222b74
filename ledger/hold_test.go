package ledger_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/problem"
)

func hold(id string, amount int64, ttl time.Duration) ledger.Hold {
	return ledger.Hold{ID: id, From: "w", To: "biller", Amount: amount, TTL: ttl}
}

func TestSixthHoldIsRefused(t *testing.T) {
	eachWay(t, func(t *testing.T, s *shop, do func(ledger.Op) ledger.Result) {
		s.wallet("w", 5000)
		got := race(6, func(i int) ledger.Result { return do(hold(name("h", i), 1000, 0)) })
		wantOutcomes(t, got, map[string]int{"done": 5, "insufficient_funds": 1})
		s.wantBalance("w", 5000, 5000)
		wantCode(t, do(pay("bill", "w", 1)).Err, problem.InsufficientFunds)
		got = race(6, func(i int) ledger.Result { return do(ledger.Capture{ID: name("h", i)}) })
		wantOutcomes(t, got, map[string]int{"done": 5, "not_found": 1})
		s.wantBalance("w", 0, 0)
	})
}

func TestPartialCaptureFreesTheRest(t *testing.T) {
	eachWay(t, func(t *testing.T, s *shop, do func(ledger.Op) ledger.Result) {
		s.wallet("w", 100)
		wantCode(t, do(hold("h", 100, time.Hour)).Err, "")
		wantCode(t, do(ledger.Capture{ID: "h", Amount: 101}).Err, problem.Invalid)
		first := do(ledger.Capture{ID: "h", Amount: 60})
		if first.Err != nil || first.Receipt.State != ledger.Captured || first.Receipt.Captured != 60 {
			t.Fatalf("capture: %+v", first)
		}
		s.wantBalance("w", 40, 0)
		first.Receipt.Replayed = true
		for _, repeat := range []ledger.Op{ledger.Capture{ID: "h", Amount: 60}, hold("h", 100, time.Hour)} {
			if again := do(repeat); !reflect.DeepEqual(again, first) {
				t.Fatalf("repeat got %+v, want %+v", again, first)
			}
		}
		wantCode(t, do(ledger.Capture{ID: "h"}).Err, problem.Mismatch)
		wantCode(t, do(ledger.Release{ID: "h"}).Err, problem.HoldClosed)
		wantCode(t, do(ledger.Refund{ID: "r", Of: "h", Amount: 61}).Err, problem.RefundExceeds)
		wantCode(t, do(ledger.Refund{ID: "r", Of: "h"}).Err, "")
		s.wantBalance("w", 100, 0)
	})
}

func TestCaptureRacesRelease(t *testing.T) {
	eachWay(t, func(t *testing.T, s *shop, do func(ledger.Op) ledger.Result) {
		s.wallet("w", 100)
		var captured int64
		for round := range 10 {
			id := name("h", round)
			s.must(hold(id, 10, 0))
			ops := []ledger.Op{ledger.Capture{ID: id}, ledger.Release{ID: id}}
			wantOutcomes(t, race(4, func(i int) ledger.Result { return do(ops[i%2]) }), map[string]int{"done": 1, "replayed": 1, "hold_closed": 2})
			status, err := s.HoldStatus(t.Context(), id)
			wantCode(t, err, "")
			captured += status.Captured
		}
		s.wantBalance("w", 100-captured, 0)
	})
}

// The funds cover one of the two: the capture, or a payment that needs the hold expired.
func TestCaptureRacesExpiry(t *testing.T) {
	eachWay(t, func(t *testing.T, s *shop, do func(ledger.Op) ledger.Result) {
		for round := range 10 {
			id := name("h", round)
			s.wallet(id, 10)
			s.must(ledger.Hold{ID: id, From: id, To: "biller", Amount: 10, TTL: time.Duration(1+round*round) * 200 * time.Microsecond})
			var capture ledger.Result
			var seen ledger.Receipt
			race(3, func(i int) ledger.Result {
				switch i {
				case 0:
					capture = do(ledger.Capture{ID: id})
				case 1:
					do(pay(name("bill", round), id, 10))
				default:
					seen, _ = s.HoldStatus(t.Context(), id)
				}
				return ledger.Result{}
			})
			other := do(pay(name("bill", round), id, 10))
			if (capture.Err == nil) == (other.Err == nil) || capture.Err == nil && seen.State == ledger.Expired {
				t.Fatalf("capture: %v; payment: %v; state seen: %s", capture.Err, other.Err, seen.State)
			}
		}
		s.wantBalance("biller", 100, 0)
	})
}

func TestHoldExpiresOnAnIdleSystem(t *testing.T) {
	eachWay(t, func(t *testing.T, s *shop, do func(ledger.Op) ledger.Result) {
		s.wallet("w", 100)
		s.must(hold("for ever", 30, 0))
		short := hold("short", 70, 20*time.Millisecond)
		time.Sleep(time.Until(s.must(short).ExpiresAt.Add(5 * time.Millisecond)))

		before := s.account("w")
		open, err := s.OpenHolds(t.Context(), "w", 0)
		if before.Held != 30 || before.Available != 70 || err != nil || len(open) != 1 || open[0].ID != "for ever" {
			t.Fatalf("account %+v; open holds %+v, %v", before, open, err)
		}
		if status, err := s.HoldStatus(t.Context(), "short"); err != nil || status.State != ledger.Expired {
			t.Fatalf("status %+v, %v", status, err)
		}
		wantCode(t, do(short).Err, problem.HoldClosed)
		wantCode(t, do(ledger.Capture{ID: "short"}).Err, problem.HoldClosed)
		bill := pay("bill", "w", 70)
		bill.IfVersion = &before.Version
		wantCode(t, do(bill).Err, "")
		if released := do(ledger.Release{ID: "short"}); released.Err != nil || released.Receipt.State != ledger.Expired {
			t.Fatalf("release: %+v", released)
		}
		s.wantBalance("w", 30, 30)
	})
}

func TestABatchThatNamesOneHoldStillFreesAnotherThatExpired(t *testing.T) {
	t.Parallel()
	s := newShop(t, testenv.Postgres(t))
	s.wallet("w", 100)
	s.must(hold("open", 50, 0))
	time.Sleep(time.Until(s.must(hold("short", 50, 20*time.Millisecond)).ExpiresAt.Add(5 * time.Millisecond)))
	for _, result := range s.Do(t.Context(), ledger.Capture{ID: "open"}, ledger.Capture{ID: "open"}, pay("bill", "w", 50)) {
		wantCode(t, result.Err, "")
	}
	s.wantBalance("w", 0, 0)
}

func TestClockSteppingBackRevivesNoHold(t *testing.T) {
	eachShop(t, func(_ *testing.T, s *shop) {
		s.wallet("w", 100)
		s.must(hold("h", 100, time.Hour))
		s.expire("h")
		s.must(pay("bill", "w", 100))
		s.exec(`UPDATE debitonce_holds SET expires_at = $1`, time.Now().Add(time.Hour).UnixMicro())
		s.refuse(ledger.Capture{ID: "h"}, problem.HoldClosed)
		s.expire("h")
	})
}

func TestHoldClosedUnpaidLeavesItsIDPayable(t *testing.T) {
	eachWay(t, func(t *testing.T, s *shop, do func(ledger.Op) ledger.Result) {
		s.wallet("w", 100)
		s.wallet("other", 100)
		for id, want := range map[string]ledger.State{"released": ledger.Released, "expired": ledger.Expired} {
			s.must(hold(id, 40, time.Hour))
			wantCode(t, do(pay(id, "w", 40)).Err, problem.Mismatch)
			if want == ledger.Released {
				s.must(ledger.Release{ID: id})
			} else {
				s.expire(id)
			}
			wantOutcomes(t, race(4, func(int) ledger.Result { return do(pay(id, "other", 25)) }), map[string]int{"done": 1, "replayed": 3})
			wantCode(t, do(ledger.Capture{ID: id}).Err, problem.HoldClosed)
			wantCode(t, do(hold(id, 40, time.Hour)).Err, problem.HoldClosed)
		}
		s.wantBalance("w", 100, 0)
		s.wantBalance("other", 50, 0)
	})
}

func TestWholeLifeInOneBatch(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		s.wallet("w", 100)
		s.must(hold("earlier", 10, 0))
		for i, result := range s.Do(t.Context(),
			hold("a", 50, 0), hold("b", 40, 0), ledger.Release{ID: "b"}, ledger.Capture{ID: "a", Amount: 30}, pay("b", "w", 60),
			ledger.Capture{ID: "earlier"}, ledger.Refund{ID: "r1", Of: "a", Amount: 5}, ledger.Refund{ID: "r2", Of: "earlier"},
		) {
			if result.Err != nil {
				t.Fatalf("operation %d: %v", i, result.Err)
			}
		}
		s.wantBalance("w", 15, 0)
	})
}
