package sale

import (
	"context"
	"encoding/json"
	"time"

	"github.com/debitonce/debitonce/internal/database"
	"github.com/debitonce/debitonce/problem"
)

// stock is a sale's accounts at one moment of the database's clock.
type stock struct {
	remaining, held, sold int64
	version, now          int64
	// queuedUntil is when the last order that anyone may have queued can no longer run.
	queuedUntil int64
	// overdraft says that someone gave the stock account one, which a sale must not use.
	overdraft bool
}

// queuing reports whether the queue may hold an order of this sale that can still run.
func (s stock) queuing() bool { return s.now <= s.queuedUntil }

func selectStockAt(now, anyUsed string) string {
	return `SELECT a.balance, a.held - CASE WHEN a.held = 0 THEN 0 ELSE (SELECT coalesce(sum(r.amount), 0) FROM debitonce_reserves r
			WHERE r.account = a.id AND r.expires_at > 0 AND r.expires_at <= clock.now) END,
		(SELECT balance FROM debitonce_accounts WHERE id = $2), a.version, clock.now, a.overdraft > 0, ` + anyUsed + `,
		(SELECT queued_until FROM debitonce_sales WHERE id = $4)
		FROM debitonce_accounts a, (SELECT ` + now + ` AS now) clock WHERE a.id = $1`
}

// The series has one row, but the planner expects a thousand. To save sorting
// those it takes the index, even if the journal is tiny when the plan is cached.
var selectStock = &database.Statement{
	Postgres: selectStockAt(database.PostgresNow, `(SELECT j.id FROM debitonce_journal j, generate_series(1, (SELECT 1))
		WHERE j.id = ANY((SELECT $3::text[])::text[]) ORDER BY j.id LIMIT 1) IS NOT NULL`),
	SQLite: selectStockAt(database.SQLiteNow, `EXISTS (SELECT 1 FROM json_each($3) k CROSS JOIN debitonce_journal j ON j.id = k.value)`),
}

// readStock also tells, from the same snapshot, whether the ledger has any of the ids.
func (s *shop) readStock(ctx context.Context, read reader, ids []string) (now stock, anyUsed bool, err error) {
	var balance int64
	scan := database.Into(&balance, &now.held, &now.sold, &now.version, &now.now, &now.overdraft, &anyUsed, &now.queuedUntil)
	if s.db.Postgres() {
		err = read(ctx, selectStock, scan, s.names.stock, s.names.sold, ids, s.terms.ID)
	} else {
		err = read(ctx, selectStock, scan, s.names.stock, s.names.sold, jsonArray(ids), s.terms.ID)
	}
	now.remaining = max(balance-now.held, 0)
	return now, anyUsed, err
}

// Get returns a sale with its stock as committed now, or not_found.
func (s *Sales) Get(ctx context.Context, id string) (Sale, error) {
	shop, err := s.shop(ctx, id)
	if err != nil {
		return Sale{}, err
	}
	now, _, err := shop.readStock(ctx, s.db.Read, nil)
	if err != nil {
		return Sale{}, err
	}
	return saleOf(shop.terms, now, false), nil
}

func saleOf(terms Terms, now stock, replayed bool) Sale {
	terms.Quantity = now.remaining + now.held + now.sold
	return Sale{Terms: terms, Remaining: now.remaining, Held: now.held, Sold: now.sold, StockAccount: namesOf(terms.ID).stock, Replayed: replayed}
}

// outOfWindow returns sale_closed unless the sale is open at now.
func (s *shop) outOfWindow(now int64) error {
	switch {
	case now < micros(s.terms.StartsAt):
		return problem.New(problem.SaleClosed, "sale %q opens at %s", s.terms.ID, s.terms.StartsAt.Format(time.RFC3339Nano))
	case s.ended(now):
		return problem.New(problem.SaleClosed, "sale %q ended at %s", s.terms.ID, s.terms.EndsAt.Format(time.RFC3339Nano))
	}
	return nil
}

func (s *shop) ended(now int64) bool {
	return !s.terms.EndsAt.IsZero() && now >= micros(s.terms.EndsAt)
}

// shortOf returns sold_out, or else limit_reached, unless the purchase fits.
func (s *shop) shortOf(p Purchase, remaining, owned int64) error {
	switch {
	case remaining <= 0:
		return s.errSoldOut
	case owned+p.Quantity > s.terms.PerBuyer:
		return problem.New(problem.LimitReached, "sale %q allows each buyer %d; buyer %q has %d and asks for %d", s.terms.ID, s.terms.PerBuyer, p.Buyer, owned, p.Quantity)
	case p.Quantity > remaining:
		return problem.New(problem.SoldOut, "sale %q has %d left, and the order is for %d", s.terms.ID, remaining, p.Quantity)
	}
	return nil
}

func jsonArray(texts []string) string {
	array, _ := json.Marshal(texts) // Strings cannot fail.
	return string(array)
}
