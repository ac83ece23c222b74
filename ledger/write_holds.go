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
	intoReserves = `INSERT INTO debitonce_reserves (hold, account, amount, expires_at) `
)

var (
	insertHolds = &database.Statement{
		Postgres: intoHolds + `SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::text[], $8::text[])`,
		SQLite:   intoHolds + `VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
	}
	updateHolds = &database.Statement{
		Postgres: `UPDATE debitonce_holds h SET state = c.state, captured = c.captured
			FROM unnest($1::text[], $2::text[], $3::bigint[]) WITH ORDINALITY AS c(id, state, captured, n)
			WHERE h.id = c.id AND c.n BETWEEN 1 AND cardinality($1::text[])`,
		SQLite: `UPDATE debitonce_holds SET state = $2, captured = $3 WHERE id = $1`,
	}
	insertReserves = &database.Statement{
		Postgres: intoReserves + `SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[])`,
		SQLite:   intoReserves + `VALUES ($1, $2, $3, $4)`,
	}
	deleteReserves = &database.Statement{
		Postgres: `DELETE FROM debitonce_reserves r USING unnest($1::text[], $2::text[]) WITH ORDINALITY AS c(hold, account, n)
			WHERE r.hold = c.hold AND r.account = c.account AND c.n BETWEEN 1 AND cardinality($1::text[])`,
		SQLite: `DELETE FROM debitonce_reserves WHERE hold = $1 AND account = $2`,
	}
)

type newReserve struct {
	reserve
	amount, expiresAt int64
}

func (b *book) writeHolds(ctx context.Context, tx *database.Tx) (err error) {
	var (
		opened, closed []*hold
		reserves       []newReserve
	)
	for _, h := range b.changedHolds {
		if h.stored {
			closed = append(closed, h)
			continue
		}
		opened = append(opened, h)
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
	if len(opened) > 0 {
		run(insertHolds, append(stateColumns(opened),
			column(opened, func(h *hold) int64 { return h.at }),
			column(opened, func(h *hold) int64 { return h.ttl }),
			column(opened, func(h *hold) int64 { return h.expiresAt }),
			column(opened, (*hold).legsJSON),
			column(opened, func(h *hold) string { return h.metadata }))...)
	}
	if len(closed) > 0 {
		run(updateHolds, stateColumns(closed)...)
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

func stateColumns(holds []*hold) []any {
	return []any{
		column(holds, func(h *hold) string { return h.id }),
		column(holds, func(h *hold) string { return string(h.state) }),
		column(holds, func(h *hold) int64 { return h.captured }),
	}
}

func (h *hold) legsJSON() string {
	text, _ := json.Marshal(h.legs) // Strings and integers cannot fail.
	return string(text)
}
