package postgres_test

import (
	"testing"

	"github.com/debitonce/debitonce/internal/database"
	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/problem"
)

// lastWrite is a deferred write that goes with the COMMIT.
type lastWrite struct {
	statement *database.Statement
	before    func()
}

func (w lastWrite) Flush(tx *database.Tx) error {
	w.before()
	return tx.CommitWith(w.statement, 1)
}

func TestWriteSentWithCommitEndsAsDoneNotDoneOrUnknown(t *testing.T) {
	t.Parallel()
	relay, address := testenv.Relay(t, testenv.PrivatePostgres(t).URL())
	db := open(t, address+"&pool_max_conns=1")
	db.MustExec(`CREATE TABLE t (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)`)
	const insert = `INSERT INTO t SELECT $1::int`
	once := &database.Statement{Postgres: insert}
	for _, step := range []struct {
		name     string
		write    lastWrite
		want     problem.Code
		wantRows int
	}{
		{"it cannot be prepared", lastWrite{&database.Statement{Postgres: `INSERT INTO missing VALUES ($1)`}, func() {}}, problem.Unavailable, 0},
		{"it fails, with a state that COMMIT could give too", lastWrite{&database.Statement{Postgres: insert + ` WHERE current_setting('no.such') = ''`}, func() {}}, problem.Unavailable, 0},
		{"it commits", lastWrite{once, func() {}}, "", 1},
		{"COMMIT refuses it", lastWrite{once, func() {}}, problem.Unavailable, 1},
		{"the request is lost", lastWrite{once, func() { relay.DropRequest("COMMIT") }}, problem.OutcomeUnknown, 1},
		{"the reply is lost", lastWrite{&database.Statement{Postgres: insert + ` + 1`}, func() { relay.DropReply("COMMIT") }}, problem.OutcomeUnknown, 2},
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
