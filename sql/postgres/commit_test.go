package postgres_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/debitonce/debitonce/internal/database"
	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/problem"
)

// deferred is a function as a deferred write.
type deferred func(*database.Tx) error

func (d deferred) Flush(tx *database.Tx) error { return d(tx) }

func TestWriteSentWithCommitEndsAsDoneNotDoneOrUnknown(t *testing.T) {
	t.Parallel()
	relay, address := testenv.Relay(t, testenv.PrivatePostgres(t).URL())
	db := open(t, address+"&pool_max_conns=1")
	db.MustExec(`CREATE TABLE t (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)`)
	const insert = `INSERT INTO t SELECT $1::int`
	once := &database.Statement{Postgres: insert}
	lastWrite := func(s *database.Statement, before func()) deferred {
		return func(tx *database.Tx) error { before(); return tx.RunLast(t.Context(), s, 1) }
	}
	for _, step := range []struct {
		name     string
		write    deferred
		want     problem.Code
		wantRows int
	}{
		{"it cannot be prepared", lastWrite(&database.Statement{Postgres: `INSERT INTO missing VALUES ($1)`}, func() {}), problem.Unavailable, 0},
		{"it fails, with a state that COMMIT could give too", lastWrite(&database.Statement{Postgres: insert + ` WHERE current_setting('no.such') = ''`}, func() {}), problem.Unavailable, 0},
		{"it commits", lastWrite(once, func() {}), "", 1},
		{"COMMIT refuses it", lastWrite(once, func() {}), problem.Unavailable, 1},
		{"the request is lost", lastWrite(once, func() { relay.DropRequest("COMMIT") }), problem.OutcomeUnknown, 1},
		{"the reply is lost", lastWrite(&database.Statement{Postgres: insert + ` + 1`}, func() { relay.DropReply("COMMIT") }), problem.OutcomeUnknown, 2},
	} {
		err := write(t, db, func(tx *database.Tx) error { tx.Defer(step.write); return nil })
		if problem.CodeOf(err) != step.want {
			t.Errorf("%s: got %v, want %q", step.name, err, step.want)
		}
		var rows int
		if err := db.Get(&rows, `SELECT count(*) FROM t`); err != nil || rows != step.wantRows {
			t.Fatalf("%s: %d rows, %v", step.name, rows, err)
		}
	}
}

// PostgreSQL logs the text of a message that fails.
func TestPrivateTextStaysOutOfTheMessage(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.PrivatePostgres(t).URL())
	db.MustExec(`CREATE TABLE t (n int, value text, message text)`)
	insert := &database.Statement{Postgres: `INSERT INTO t SELECT $1::int, ($2::text[])[2], current_query()`}
	for n, step := range []struct {
		text                string
		crowded, withCommit bool
	}{
		{"", false, true},
		{`meter "7" \ '水'`, false, false},
		{`meter "7" \ '水'`, true, true},
		{"", true, true},
	} {
		err := write(t, db, func(rival *database.Tx) error {
			if step.crowded {
				rival.Queue("biller")
			}
			return write(t, db, func(tx *database.Tx) error {
				tx.Queue("biller")
				tx.Defer(deferred(func(tx *database.Tx) error {
					return tx.RunLast(t.Context(), insert, n, database.Private{"", step.text})
				}))
				return nil
			})
		})
		var value, message string
		if err := errors.Join(err, db.QueryRow(`SELECT value, message FROM t WHERE n = $1`, n).Scan(&value, &message)); err != nil {
			t.Fatal(err)
		}
		if value != step.text || strings.Contains(message, "meter") || strings.HasSuffix(message, "COMMIT") != step.withCommit {
			t.Errorf("%+v stored %q by %s", step, value, message)
		}
	}
}
