package sale

import (
	"context"
	"database/sql"

	"github.com/debitonce/debitonce/internal/database"
)

const (
	// How many of a claim's units the buyer still has, going by the ledger at time $4.
	ownedUnits = `SELECT k.buyer, k.seq, CASE coalesce(h.state, 'captured')
			WHEN 'captured' THEN coalesce(nullif(h.captured, 0), k.quantity) - ` + returnedUnits + `
			WHEN 'held' THEN CASE WHEN ` + reservedUntil + ` > $4 THEN k.quantity ELSE 0 END
			ELSE 0 END`
	lastClaimOf = `SELECT buyer, seq, total FROM debitonce_sale_claims WHERE sale = $2 AND buyer = `
	intoClaims  = `INSERT INTO debitonce_sale_claims (sale, buyer, seq, id, quantity, total) `
)

var (
	selectLastClaims = &database.Statement{
		Postgres: `SELECT c.* FROM unnest((SELECT $1::text[])) AS b(id), LATERAL (` + lastClaimOf + `b.id ORDER BY seq DESC LIMIT 1) c`,
		SQLite:   lastClaimOf + `$1 ORDER BY seq DESC LIMIT 1`,
	}
	// OFFSET keeps the buyer in the index condition, or a small table's plan would read the whole sale.
	selectOwned = &database.Statement{
		Postgres: ownedUnits + ` FROM unnest((SELECT $1::text[])) AS b(id),
			LATERAL (SELECT * FROM debitonce_sale_claims WHERE sale = $3 AND buyer = b.id OFFSET 0) k
			LEFT JOIN LATERAL (SELECT * FROM debitonce_holds WHERE id = k.id OFFSET 0) h ON true`,
		SQLite: ownedUnits + ` FROM debitonce_sale_claims k LEFT JOIN debitonce_holds h ON h.id = k.id WHERE k.sale = $3 AND k.buyer = $1`,
	}
	insertClaims = &database.Statement{
		Postgres: intoClaims + `SELECT $1, * FROM unnest($2::text[], $3::bigint[], $4::text[], $5::bigint[], $6::bigint[])`,
		SQLite:   intoClaims + `VALUES ($1, $2, $3, $4, $5, $6)`,
	}
	deleteClaims = &database.Statement{
		Postgres: `DELETE FROM debitonce_sale_claims WHERE ctid = ANY(ARRAY(
			SELECT (SELECT ctid FROM debitonce_sale_claims WHERE sale = $1 AND buyer = d.buyer AND seq = d.seq)
			FROM unnest($2::text[], $3::bigint[]) AS d(buyer, seq)))`,
		SQLite: `DELETE FROM debitonce_sale_claims WHERE sale = $1 AND buyer = $2 AND seq = $3`,
	}
)

// allowance is one buyer's use of the limit.
type allowance struct {
	// owned is exact if the limit could be reached, and otherwise an upper bound.
	owned  int64
	wanted int64
	seq    int64
	// void lists the claims whose units all went back.
	void []int64
}

type claim struct {
	Purchase
	seq, total int64
}

// readAllowances takes one index probe for a buyer who is clearly within the
// limit, and goes through the orders only of one who may not be.
func (s *shop) readAllowances(ctx context.Context, read reader, purchases []Purchase, now int64) (map[string]*allowance, error) {
	allowances, buyers := make(map[string]*allowance, len(purchases)), make([]string, 0, len(purchases))
	for _, p := range purchases {
		if allowances[p.Buyer] == nil {
			allowances[p.Buyer], buyers = &allowance{}, append(buyers, p.Buyer)
		}
		allowances[p.Buyer].wanted += p.Quantity
	}
	if len(buyers) == 0 {
		return allowances, nil
	}
	var (
		doubtful   []string
		buyer      string
		seq, units int64
	)
	err := read(ctx, selectLastClaims, func(rows *sql.Rows) error {
		if err := rows.Scan(&buyer, &seq, &units); err != nil {
			return err
		}
		a := allowances[buyer]
		if a.seq = seq; units+a.wanted > s.terms.PerBuyer {
			doubtful = append(doubtful, buyer)
		} else {
			a.owned = units
		}
		return nil
	}, buyers, s.terms.ID)
	if err != nil || len(doubtful) == 0 {
		return allowances, err
	}
	return allowances, read(ctx, selectOwned, func(rows *sql.Rows) error {
		if err := rows.Scan(&buyer, &seq, &units); err != nil {
			return err
		}
		a := allowances[buyer]
		if a.owned += units; units == 0 {
			a.void = append(a.void, seq)
		}
		return nil
	}, doubtful, s.names.stock, s.terms.ID, now)
}

// writeClaims adds the winners' claims, and removes those of theirs that are void.
func (s *shop) writeClaims(ctx context.Context, tx *database.Tx, claims []claim, allowances map[string]*allowance) error {
	var (
		buyers []string
		void   []int64
	)
	for _, c := range claims {
		a := allowances[c.Buyer]
		for _, seq := range a.void {
			buyers, void = append(buyers, c.Buyer), append(void, seq)
		}
		a.void = nil
	}
	if len(void) > 0 {
		if err := tx.Run(ctx, deleteClaims, nil, s.terms.ID, buyers, void); err != nil {
			return err
		}
	}
	if len(claims) == 0 {
		return nil
	}
	return tx.Run(ctx, insertClaims, nil, s.terms.ID,
		column(claims, func(c claim) string { return c.Buyer }),
		column(claims, func(c claim) int64 { return c.seq }),
		column(claims, func(c claim) string { return c.ID }),
		column(claims, func(c claim) int64 { return c.Quantity }),
		column(claims, func(c claim) int64 { return c.total }))
}
