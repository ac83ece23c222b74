package middleware

import (
	"context"
	"database/sql"
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"github.com/debitonce/debitonce/internal/database"
)

var (
	// It may wait for an uncommitted twin, so it has its own lock timeout, and then puts the usual one back.
	upsertOne = statement(`WITH clock AS MATERIALIZED (
			SELECT {now} AS now, $9::text AS state, current_setting('lock_timeout') AS usual, set_config('lock_timeout', $15, true)) `+
		insertEntry+`SELECT $4::text, $5::text, $6::text, $7::bigint, $8::bigint, state, $10::text, $11::text, $12::int, $13::bytea, $14::bytea, `+entryTimes+`
		FROM clock`+onConflict+` RETURNING {now}, set_config('lock_timeout', (SELECT usual FROM clock), true)`,
		insertEntry+`SELECT $4, $5, $6, $7, $8, state, $10, $11, $12, $13, $14, `+entryTimes+`
		FROM (SELECT {now} AS now, $9 AS state) clock WHERE true`+onConflict+` RETURNING {now}, $15`)

	// Fingerprints and responses travel end to end in $14, and the attempts that were taken come back
	// in one value, because arrays of bytes and rows of results cost more than the writes themselves.
	upsertMany = statement(`WITH clock AS MATERIALIZED (SELECT {now} AS now), taken AS (`+insertEntry+`
			SELECT key, operation, scope, attempt, follows, state, caller, target, status,
				substr($14::bytea, start + 1, 16), substr($14::bytea, start + 17, size), `+entryTimes+`
			FROM clock, unnest($4::text[], $5::text[], $6::text[], $7::bigint[], $8::bigint[], $9::text[], $10::text[], $11::text[], $12::int[], $13::int[], $15::int[])
			AS e (key, operation, scope, attempt, follows, state, caller, target, status, start, size)`+onConflict+` RETURNING attempt)
		SELECT {now}, string_agg(int8send(attempt), '') FROM taken`, "")
)

// upsertEntry writes e, waiting up to wait for another transaction that has its row.
func (t *lockTable) upsertEntry(ctx context.Context, tx *database.Tx, e *entry, wait time.Duration) (answer written, err error) {
	err = tx.Run(ctx, upsertOne, database.Into(&answer.at, new(sql.RawBytes)), t.upsertArgs(e.id.Key, e.id.Operation, e.id.Scope, e.attempt, e.follows,
		string(e.state), e.owner, e.target, e.status, e.digest[:], orEmpty(e.response), strconv.FormatInt(wait.Milliseconds(), 10))...)
	answer.taken = answer.at != 0
	return answer, err
}

// orEmpty keeps nil from being sent as NULL.
func orEmpty(blob []byte) []byte {
	if blob == nil {
		return []byte{}
	}
	return blob
}

// upsert writes a batch, and finds the holder of each row that did not give way.
func (t *lockTable) upsert(ctx context.Context, tx *database.Tx, calls []*writeCall) (err error) {
	if tx.Postgres() {
		err = t.upsertTogether(ctx, tx, calls)
	} else {
		for i := 0; i < len(calls) && err == nil; i++ {
			calls[i].Out, err = t.upsertEntry(ctx, tx, calls[i].In, 0)
		}
	}
	var refused []ID
	for _, call := range calls {
		if !call.Out.taken {
			refused = append(refused, call.In.id)
		}
	}
	if err != nil || len(refused) == 0 {
		return err
	}
	holders, err := findAll(ctx, tx, refused)
	for _, call := range calls {
		call.Out.holder = holders[call.In.id]
	}
	return err
}

func (t *lockTable) upsertTogether(ctx context.Context, tx *database.Tx, calls []*writeCall) error {
	n := len(calls)
	texts := slices.Collect(slices.Chunk(make([]string, 6*n), n))
	numbers := slices.Collect(slices.Chunk(make([]int64, 5*n), n))
	keys, operations, scopes, states, owners, targets := texts[0], texts[1], texts[2], texts[3], texts[4], texts[5]
	attempts, follows, statuses, starts, sizes := numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]
	total := 0
	for i, call := range calls {
		e := call.In
		keys[i], operations[i], scopes[i], states[i], owners[i], targets[i] = e.id.Key, e.id.Operation, e.id.Scope, string(e.state), e.owner, e.target
		attempts[i], follows[i], statuses[i], starts[i], sizes[i] = e.attempt, e.follows, int64(e.status), int64(total), int64(len(e.response))
		total += len(e.digest) + len(e.response)
	}
	blobs := make([]byte, 0, total)
	for _, call := range calls {
		blobs = append(append(blobs, call.In.digest[:]...), call.In.response...)
	}
	var (
		at     int64
		packed []byte
	)
	err := tx.Run(ctx, upsertMany, database.Into(&at, &packed), t.upsertArgs(keys, operations, scopes, attempts, follows, states, owners, targets, statuses, starts, blobs, sizes)...)
	taken := attempts[:0]
	for attempt := range slices.Chunk(packed, 8) {
		taken = append(taken, int64(binary.BigEndian.Uint64(attempt)))
	}
	for _, call := range calls {
		call.Out = written{taken: len(taken) == n || slices.Contains(taken, call.In.attempt), at: at}
	}
	return err
}
