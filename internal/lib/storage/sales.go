package storage

import "context"

// Sale is the terms of a sale.
type Sale struct {
	ID, PayTo                                         string
	Quantity, PerBuyer, Price, StartsAt, EndsAt, Hold int64
}

// InsertSale stores the terms, and reports whether the id was free.
func (t *Tx) InsertSale(ctx context.Context, s Sale) (inserted bool, err error) {
	err = t.run(ctx, "insert_sale", into(&inserted), s.ID, s.Quantity, s.PerBuyer, s.Price, s.PayTo, s.StartsAt, s.EndsAt, s.Hold)
	return inserted, err
}

// Sale returns the terms, which are zero if there is no such sale.
func (r Reader) Sale(ctx context.Context, id string) (s Sale, err error) {
	err = r.run(ctx, "select_sale", into(&s.ID, &s.Quantity, &s.PerBuyer, &s.Price, &s.PayTo, &s.StartsAt, &s.EndsAt, &s.Hold), id)
	return s, err
}

// ExtendSaleQueue records that a queued order of the sale may run until a time, and which Redis memory has it.
func (t *Tx) ExtendSaleQueue(ctx context.Context, sale string, until int64, memory string) error {
	t.wakeServers()
	return t.run(ctx, "extend_sale_queue", nil, sale, until, memory)
}

// Restock is a sale's stock just after units were added.
type Restock struct{ Remaining, Held, Sold int64 }

// InsertRestock keeps the stock for repeats of the restock with this id.
func (t *Tx) InsertRestock(ctx context.Context, id string, s Restock) error {
	return t.run(ctx, "insert_restock", nil, id, s.Remaining, s.Held, s.Sold)
}

// Restock returns what InsertRestock kept, or fallback if it kept nothing.
func (r Reader) Restock(ctx context.Context, id string, fallback Restock) (Restock, error) {
	err := r.run(ctx, "select_restock", into(&fallback.Remaining, &fallback.Held, &fallback.Sold), id)
	return fallback, err
}

// LockSaleAccounts locks a sale's own accounts, in the order given, and those of the wallets
// that are free. It returns the wallets that another transaction has locked.
func (t *Tx) LockSaleAccounts(ctx context.Context, own, wallets []string) (busy map[string]bool, err error) {
	t.noteLocks(own) // The wallets that it gets are noted by the write.
	busy, t.hasSaleLocks = map[string]bool{}, true
	return busy, t.run(ctx, "lock_sale_accounts", func(row Row) error {
		var (
			id      string
			skipped bool
		)
		err := row.Scan(&id, &skipped)
		busy[id] = skipped
		return err
	}, own, wallets)
}

// HasSaleLocks reports whether LockSaleAccounts has run, so that no later statement waits for an account.
func (t *Tx) HasSaleLocks() bool { return t.hasSaleLocks }

// Stock is a sale's accounts at one moment of the database's clock.
type Stock struct {
	Balance, Held, Sold, Version, Now, QueuedUntil, ForgottenUntil int64
	QueueMemory                                                    string
	HasOverdraft                                                   bool
	// AnyUsed says that the journal has one of the ids asked about, and AnyClaims that one of the buyers has a claim.
	AnyUsed, AnyClaims bool
}

// Stock reads a sale's stock account and its account of sold units.
func (r Reader) Stock(ctx context.Context, sale, stockAccount, soldAccount string, ids, buyers []string) (s Stock, err error) {
	err = r.run(ctx, "select_stock", into(&s.Balance, &s.Held, &s.Sold, &s.Version, &s.Now, &s.HasOverdraft, &s.QueuedUntil, &s.QueueMemory, &s.ForgottenUntil, &s.AnyUsed, &s.AnyClaims),
		stockAccount, soldAccount, r.db.dialect.set(ids), sale, r.db.dialect.set(buyers))
	return s, err
}

// SaleOrder is what the ledger has under an id, read as an order of a sale.
type SaleOrder struct {
	ID, Metadata string
	At           int64
	// These are its hold's, if it has one. Legs is JSON.
	HoldState, Legs     string
	ExpiresAt, Captured int64
	// UnitsFrom and Units are from the line that moves the units.
	UnitsFrom string
	Units     int64
	// Returned counts the units refunded. ReservedUntil is when its reserve of stock runs out, or 0 if that is gone.
	Returned, ReservedUntil int64
}

// SaleOrders returns those of the ids that are used. unitsLine is the number of the line that moves an order's units.
func (r Reader) SaleOrders(ctx context.Context, ids []string, stockAccount string, unitsLine int) ([]SaleOrder, error) {
	return r.list(ctx, "select_sale_orders", func(o *SaleOrder) []any {
		return []any{&o.ID, &o.Metadata, &o.HoldState, &o.Legs, &o.ExpiresAt, &o.Captured, &o.At, &o.UnitsFrom, &o.Units, &o.Returned, &o.ReservedUntil}
	}, ids, stockAccount, unitsLine)
}

// Claim is an order that may count against its buyer's limit.
type Claim struct {
	Buyer, Order string
	// Seq numbers a buyer's claims. Total is the most that the buyer can own, this order included.
	Seq, Quantity, Total int64
}

// LastClaims returns the Buyer, Seq and Total of each buyer's latest claim.
func (r Reader) LastClaims(ctx context.Context, sale string, buyers []string) ([]Claim, error) {
	return r.list(ctx, "select_last_claims", func(c *Claim) []any { return []any{&c.Buyer, &c.Seq, &c.Total} }, buyers, sale)
}

// OwnedUnits returns the Buyer and Seq of the claims that follow each of after, up to limit
// for each buyer, with the Quantity that they still own at now.
func (r Reader) OwnedUnits(ctx context.Context, sale, stockAccount string, after []Claim, limit int, now int64) ([]Claim, error) {
	return r.list(ctx, "select_owned_units", func(c *Claim) []any { return []any{&c.Buyer, &c.Seq, &c.Quantity} },
		column(after, func(c *Claim) string { return c.Buyer }), stockAccount, sale, now, column(after, func(c *Claim) int64 { return c.Seq }), limit)
}

// WriteClaims removes some claims and adds others. It travels with the next statement.
func (t *Tx) WriteClaims(sale string, removed, added []Claim) {
	buyer, seq := func(c *Claim) string { return c.Buyer }, func(c *Claim) int64 { return c.Seq }
	if len(removed) > 0 {
		t.later("delete_claims", sale, column(removed, buyer), column(removed, seq))
	}
	if len(added) > 0 {
		t.later("insert_claims", sale, column(added, buyer), column(added, seq),
			column(added, func(c *Claim) string { return c.Order }),
			column(added, func(c *Claim) int64 { return c.Quantity }),
			column(added, func(c *Claim) int64 { return c.Total }))
	}
}

// SaleRefusal is the verdict on a queued order that did not win.
type SaleRefusal struct {
	ID, Buyer, Code, Detail string
	Quantity, At            int64
}

// SaleRefusals returns the verdicts on those of the orders that have one.
func (r Reader) SaleRefusals(ctx context.Context, sale string, ids []string) ([]SaleRefusal, error) {
	return r.list(ctx, "select_sale_refusals", func(f *SaleRefusal) []any {
		return []any{&f.ID, &f.Buyer, &f.Quantity, &f.Code, &f.Detail, &f.At}
	}, ids, sale)
}

// WriteSaleRefusals stores verdicts, and removes those from before a time faster than it adds.
// It travels with the next statement.
func (t *Tx) WriteSaleRefusals(sale string, refusals []SaleRefusal, pruneBefore int64) {
	if len(refusals) == 0 {
		return
	}
	t.later("prune_sale_refusals", pruneBefore, 2*len(refusals)+100)
	t.later("insert_sale_refusals", sale,
		column(refusals, func(f *SaleRefusal) string { return f.ID }),
		column(refusals, func(f *SaleRefusal) string { return f.Buyer }),
		column(refusals, func(f *SaleRefusal) int64 { return f.Quantity }),
		column(refusals, func(f *SaleRefusal) string { return f.Code }),
		column(refusals, func(f *SaleRefusal) string { return f.Detail }),
		column(refusals, func(f *SaleRefusal) int64 { return f.At }))
}
