package middleware

import (
	"cmp"
	"database/sql"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/debitonce/debitonce/internal/database"
)

// ID names one row of the lock table.
type ID struct {
	// Key is the idempotency key or the order number.
	Key string `json:"key"`
	// Operation is that of an order number. It is empty for a key.
	Operation string `json:"operation,omitempty"`
	// Scope is the caller whose key it is. It is empty for an order number, and where callers are credentials.
	Scope string `json:"scope,omitempty"`
}

func (id ID) compare(other ID) int {
	if order := strings.Compare(id.Key, other.Key); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(id.Operation, other.Operation), strings.Compare(id.Scope, other.Scope))
}

// record is what a repeat needs to know of the attempt that holds its ID.
type record struct {
	attempt  int64
	state    Outcome
	owner    string
	digest   digest
	status   int
	response []byte // empty if there is none to replay

	// Set on a final record, for the cache.
	exact      digest
	freshUntil time.Time
}

func (r *record) matches(req *request) bool { return r.owner == req.owner && r.digest == req.digest }

// entry is a record as one attempt writes it.
type entry struct {
	record
	id      ID
	target  string
	follows int64 // the attempt of unknown outcome that this one repeats
}

// newEntry picks the attempt's id before anything is sent, so that a write can be repeated safely.
func newEntry(req *request, state Outcome) entry {
	attempt := rand.Int64() | 1 //nolint:gosec // It must be distinct and not 0, but is no secret.
	return entry{id: req.id, target: req.target(), record: record{attempt: attempt, state: state, owner: req.owner, digest: req.digest}}
}

// final returns the entry's record, to be kept without the request that it came from.
func (e *entry) final(freshUntil time.Time) *record {
	final := e.record
	final.owner, final.freshUntil = strings.Clone(e.owner), freshUntil
	return &final
}

// statement writes each dialect's clock in place of {now}. With no sqlite text, the two are otherwise the same.
func statement(postgres, sqlite string) *database.Statement {
	return &database.Statement{
		Postgres: strings.ReplaceAll(postgres, "{now}", database.PostgresNow),
		SQLite:   strings.ReplaceAll(cmp.Or(sqlite, postgres), "{now}", database.SQLiteNow),
	}
}

const (
	// A running attempt whose lease has lapsed is unknown, though nobody is left to write that down.
	currentState  = `CASE WHEN r.lease_until <= {now} THEN 'unknown' ELSE r.state END`
	recordColumns = `r.key, r.operation, r.scope, r.attempt, ` + currentState + `, r.caller, r.fingerprint, r.status, r.response, r.expires_at - {now}`
)

// scanRecord reads recordColumns, as of a query sent after asked. It gives nil if the ID is free to claim.
func scanRecord(rows *sql.Rows, asked time.Time) (id ID, _ *record, _ error) {
	var (
		found       record
		fingerprint []byte
		microsLeft  sql.NullInt64
	)
	err := rows.Scan(&id.Key, &id.Operation, &id.Scope, &found.attempt, &found.state, &found.owner, &fingerprint, &found.status, &found.response, &microsLeft)
	expired := microsLeft.Valid && microsLeft.Int64 <= 0
	if err != nil || found.state == NotDone || (expired && id.Operation == "") {
		return id, nil, err
	}
	copy(found.digest[:], fingerprint)
	found.freshUntil = asked.Add(time.Hour)
	if expired {
		found.response = nil
	} else if microsLeft.Valid {
		found.freshUntil = asked.Add(time.Duration(microsLeft.Int64) * time.Microsecond)
	}
	return id, &found, nil
}
