package middleware

import (
	"context"
	"database/sql"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/internal/database"
)

// MaxListed is the most records that one call returns.
const MaxListed = 10000

// Record is what is known of a key or an order number. It leaves out the response, which is its caller's.
type Record struct {
	ID
	Outcome Outcome `json:"outcome"`
	// Caller made the attempt. Where callers are credentials, it is a hash.
	Caller string `json:"caller"`
	// Target is the method and path.
	Target    string    `json:"target"`
	StartedAt time.Time `json:"started_at"`
	// Age is the time since StartedAt, on the database's clock.
	Age time.Duration `json:"-"`
	// Status is that of the handler's response, or 0 if it gave none. Done with a 4xx is a lasting refusal.
	Status int `json:"status,omitempty"`
	// Replayable reports whether a response is stored.
	Replayable bool `json:"replayable"`
	// ExpiresAt is when a key, or an order's response, is dropped. It is zero if nothing will be.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Resolutions are the decisions that people have made about it, oldest first. Only Lookup fills it.
	Resolutions []Resolution `json:"resolutions,omitempty"`
}

// Records reads and resolves what Guards have stored. It can be used beside live servers, and needs no Close.
type Records struct {
	db *database.DB
}

// NewRecords returns the records in db.
func NewRecords(db *sqlx.DB) *Records { return &Records{db: database.For(db)} }

const (
	selectListed = `SELECT key, operation, scope, ` + currentState + `, caller, target, started_at, {now} - started_at,
		status, length(response) > 0, coalesce(expires_at, 0) FROM debitonce_requests r `
	isUnknown = `lease_until <= (SELECT {now})`
)

var (
	selectByKey    = statement(selectListed+`WHERE key = $1 ORDER BY operation, scope LIMIT $2`, "")
	selectUnknowns = statement(selectListed+`WHERE `+isUnknown+` AND started_at <= (SELECT {now} - $1) ORDER BY started_at, key LIMIT $2`, "")
	measureUnknown = statement(`SELECT count(*), coalesce({now} - min(started_at), 0) FROM debitonce_requests WHERE `+isUnknown, "")
)

// Lookup returns the records of a key or order number, under every caller and operation.
// An Atomic attempt has none until it commits.
func (rs *Records) Lookup(ctx context.Context, key string) ([]Record, error) {
	if !storable(key, maxKeyBytes) {
		return nil, nil
	}
	records, err := rs.list(ctx, selectByKey, key, MaxListed)
	if err != nil {
		return nil, err
	}
	return rs.addResolutions(ctx, key, records)
}

// Unknowns returns up to limit unknown outcomes that began at least minAge ago, oldest first.
// A limit of 0 means MaxListed.
func (rs *Records) Unknowns(ctx context.Context, minAge time.Duration, limit int) ([]Record, error) {
	return rs.list(ctx, selectUnknowns, minAge.Microseconds(), min(positiveOr(limit, MaxListed), MaxListed))
}

// OldestUnknown returns the age of the oldest unknown outcome, or 0, and how many there are.
func (rs *Records) OldestUnknown(ctx context.Context) (age time.Duration, count int, err error) {
	var micros int64
	err = rs.read(ctx, measureUnknown, database.Into(&count, &micros))
	return time.Duration(micros) * time.Microsecond, count, err
}

func (rs *Records) list(ctx context.Context, query *database.Statement, args ...any) (records []Record, err error) {
	err = rs.read(ctx, query, func(rows *sql.Rows) error {
		var (
			r                     Record
			started, age, expires int64
		)
		err := rows.Scan(&r.Key, &r.Operation, &r.Scope, &r.Outcome, &r.Caller, &r.Target, &started, &age, &r.Status, &r.Replayable, &expires)
		r.StartedAt, r.Age = time.UnixMicro(started).UTC(), time.Duration(age)*time.Microsecond
		if expires != 0 {
			r.ExpiresAt = time.UnixMicro(expires).UTC()
		}
		records = append(records, r)
		return err
	}, args...)
	if err != nil {
		return nil, err
	}
	return records, nil
}

// read goes by index on PostgreSQL: not knowing the clock, the planner would expect a third of the table.
func (rs *Records) read(ctx context.Context, query *database.Statement, scan database.Scan, args ...any) error {
	if !rs.db.Postgres() {
		return rs.db.Read(ctx, query, scan, args...)
	}
	return rs.db.Snapshot(ctx, func(tx *database.Tx) error {
		if err := tx.Run(ctx, preferIndexes, nil); err != nil {
			return database.NotDone(err)
		}
		return database.NotDone(tx.Run(ctx, query, scan, args...))
	})
}

var preferIndexes = &database.Statement{Postgres: `SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)`}
