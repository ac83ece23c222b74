package sale

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/problem"
)

// MaxQuantity is the most units in one order, limit, opening stock or restock.
const MaxQuantity = 1_000_000_000_000

// Terms are what a sale opens with. They never change.
type Terms struct {
	ID       string
	Quantity int64
	// PerBuyer is the most units that one buyer may have. Default 1.
	PerBuyer int64
	// Price is for one unit. With a price, the buyer is the account that pays PayTo.
	Price int64
	PayTo string
	// StartsAt and EndsAt are judged on the database's clock. Zero leaves that side open.
	StartsAt, EndsAt time.Time
	// Hold makes each order a reservation, which lapses unless confirmed in this time.
	Hold time.Duration
}

// Sale is a sale and its stock. Its Quantity is Remaining + Held + Sold.
type Sale struct {
	Terms
	Remaining int64
	// Held is the units of orders that wait to be confirmed.
	Held int64
	Sold int64
	// StockAccount is the ledger account that has the remaining and held units.
	// Freezing it pauses the sale.
	StockAccount string
	// Replayed says that an earlier call did this.
	Replayed bool
}

// normal returns the terms as they are stored, so that equal terms compare equal.
func (t Terms) normal() Terms {
	t.PerBuyer = cmp.Or(t.PerBuyer, 1)
	t.StartsAt, t.EndsAt = timeOf(micros(t.StartsAt)), timeOf(micros(t.EndsAt))
	t.Hold = (t.Hold + time.Microsecond - 1).Truncate(time.Microsecond)
	return t
}

func (t Terms) check() error {
	var detail string
	switch {
	case t.Price < 0:
		detail = "price must not be negative"
	case t.Price > 0 && t.PayTo == "":
		detail = "a sale with a price needs pay_to, the account that buyers pay"
	case t.Price == 0 && t.PayTo != "":
		detail = "pay_to is given without a price; add a price, or leave pay_to out"
	case !inRange(t.StartsAt) || !inRange(t.EndsAt):
		detail = "starts_at and ends_at must be after the start of 1970 and before the year 10000"
	case !t.EndsAt.IsZero() && !t.EndsAt.After(t.StartsAt):
		detail = "ends_at must be after starts_at"
	case t.Hold < 0 || t.Hold > ledger.MaxTTL:
		detail = "the time to hold an order must be positive and at most ten years"
	default:
		return cmp.Or(ledger.CheckID("id", t.ID), checkQuantity("quantity", t.Quantity), checkQuantity("per_buyer", cmp.Or(t.PerBuyer, 1)))
	}
	return problem.New(problem.Invalid, "%s", detail)
}

func checkQuantity(field string, n int64) error {
	if n < 1 || n > MaxQuantity {
		return problem.New(problem.Invalid, "%s is %d, and must be from 1 to %d", field, n, int64(MaxQuantity))
	}
	return nil
}

func inRange(t time.Time) bool { return t.IsZero() || t.Unix() > 0 && t.UTC().Year() < 10000 }

func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func timeOf(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

// names are a sale's own ids in the ledger. Units come from supply into stock, and go on to sold.
type names struct{ unit, supply, stock, sold, opening string }

func namesOf(saleID string) names {
	base := "sale:" + saleID
	if len(base+":opening") > ledger.MaxIDBytes {
		base = "sale#" + digest(saleID)
	}
	return names{unit: base, supply: base + ":supply", stock: base + ":stock", sold: base + ":sold", opening: base + ":opening"}
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
