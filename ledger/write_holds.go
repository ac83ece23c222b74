package ledger

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/debitonce/debitonce/internal/database"
)

const (
	intoHolds    = `INSERT INTO debitonce_holds (id, state, captured, at, ttl, expires_at, legs, metadata) `
	orClose      = ` ON CONFLICT (id) DO UPDATE SET state = excluded.state, captured = excluded.captured`
	intoReserves = `INSERT INTO debitonce_reserves (hold, account, amount, expires_at) `
)

// No statement here is a join. These tables are often empty when vacuumed, and a
// join planned then would read the whole table for each row.
var (
	upsertHolds = &database.Statement{
		Postgres: intoHolds + `SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::text[], $8::text[])` + orClose,
		SQLite:   intoHolds + `VALUES ($1, $2, $3, $4, $5, $6, $7, $8)` + orClose,
	}
	insertReserves = &database.Statement{
		Postgres: intoReserves + `SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[])`,
		SQLite:   intoReserves + `VALUES ($1, $2, $3, $4)`,
	}
	deleteReserves = &database.Statement{
		Postgres: `DELETE FROM debitonce_reserves WHERE hold = ` + anyOfFirst + `
			AND ((hold, account) IN (SELECT * FROM unnest((SELECT $1::text[]), (SELECT $2::text[])))) IS TRUE`,
		SQLite: `DELETE FROM debitonce_reserves WHERE hold = $1 AND account = $2`,
	}
)

type newReserve struct {
	reserve
	amount, expiresAt int64
}

func (b *book) writeHolds(ctx context.Context, tx *database.Tx) (err error) {
	var reserves []newReserve
	for _, h := range b.changedHolds {
		if h.state == Held {
			for id, amount := range h.reserves() {
				reserves = append(reserves, newReserve{reserve{hold: h.id, account: id}, amount, h.expiresAt})
			}
		}
	}
	run := func(s *database.Statement, columns ...any) {
		if err == nil {
			err = tx.Run(ctx, s, nil, columns...)
		}
	}
	if holds := b.changedHolds; len(holds) > 0 {
		run(upsertHolds,
			column(holds, func(h *hold) string { return h.id }),
			column(holds, func(h *hold) string { return string(h.state) }),
			column(holds, func(h *hold) int64 { return h.captured }),
			column(holds, func(h *hold) int64 { return h.at }),
			column(holds, func(h *hold) int64 { return h.ttl }),
			column(holds, func(h *hold) int64 { return h.expiresAt }),
			column(holds, (*hold).legsJSON),
			column(holds, func(h *hold) string { return h.metadata }))
	}
	if len(reserves) > 0 {
		run(insertReserves,
			column(reserves, func(r newReserve) string { return r.hold }),
			column(reserves, func(r newReserve) string { return r.account }),
			column(reserves, func(r newReserve) int64 { return r.amount }),
			column(reserves, func(r newReserve) int64 { return r.expiresAt }))
	}
	if freed := slices.Collect(maps.Keys(b.freed)); len(freed) > 0 {
		run(deleteReserves,
			column(freed, func(r reserve) string { return r.hold }),
			column(freed, func(r reserve) string { return r.account }))
	}
	return err
}

func (h *hold) legsJSON() string {
	text, _ := json.Marshal(h.legs) // Strings and integers cannot fail.
	return string(text)
}
