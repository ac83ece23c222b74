package postgres_test

import (
	"context"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/internal/database"
	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/problem"
	"github.com/debitonce/debitonce/sql/postgres"
)

func open(t *testing.T, address string) *sqlx.DB {
	t.Helper()
	db, err := postgres.Open(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func write(t *testing.T, db *sqlx.DB, do func(*database.Tx) error) error {
	t.Helper()
	return database.NotDone(database.For(db).Write(t.Context(), database.Batch, do))
}

func nothing(*database.Tx) error { return nil }

func TestBadURLNamesTheCauseAndNotThePassword(t *testing.T) {
	for address, want := range map[string]string{
		"postgres://u:secret@127.0.0.1:port/db":             "invalid port",
		"postgres://u:secret@127.0.0.1/db?pool_max_conns=0": "pool_max_conns",
		"postgres://u:secret@127.0.0.1/db?socket_timeout=x": "socket_timeout",
	} {
		if _, err := postgres.Open(t.Context(), address); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFrozenSocketEndsAsNotDoneOrUnknown(t *testing.T) {
	t.Parallel()
	relay, address := testenv.Relay(t, testenv.EmptyPostgres(t))
	db := open(t, address+"&socket_timeout=2")
	err := write(t, db, func(tx *database.Tx) error {
		relay.Freeze()
		_, err := tx.ExecContext(t.Context(), `SELECT 1`)
		return err
	})
	if relay.Heal(); problem.CodeOf(err) != problem.Unavailable {
		t.Errorf("frozen before COMMIT: %v", err)
	}
	err = write(t, db, func(*database.Tx) error { relay.Freeze(); return nil })
	if relay.Heal(); problem.CodeOf(err) != problem.OutcomeUnknown {
		t.Errorf("frozen at COMMIT: %v", err)
	}
	if err := write(t, db, nothing); err != nil {
		t.Errorf("afterwards: %v", err)
	}
}

func TestOwnTransactionsAndOursShareAConnection(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.EmptyPostgres(t)+"&pool_max_conns=1")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := db.MustBeginTx(ctx, nil).Commit(); err != nil {
		t.Fatal(err)
	}
	for range 3 {
		if err := write(t, db, nothing); err != nil {
			t.Fatal(err)
		}
	}
	var seqscan string
	if err := db.Get(&seqscan, `SHOW enable_seqscan`); err != nil || seqscan != "on" {
		t.Fatalf("our settings outlived our transaction: %q, %v", seqscan, err)
	}
}

func TestCommitsAreSynchronousWhateverTheDefault(t *testing.T) {
	t.Parallel()
	address := testenv.PrivatePostgres(t, "synchronous_commit=off").URL()
	theirs := sqlx.MustOpen("postgres", address)
	defer theirs.Close()
	for _, db := range []*sqlx.DB{open(t, address), theirs} {
		var setting string
		err := write(t, db, func(tx *database.Tx) error { return tx.GetContext(t.Context(), &setting, `SHOW synchronous_commit`) })
		if err != nil || setting != "on" {
			t.Errorf("synchronous_commit is %q, %v", setting, err)
		}
	}
}

func TestConnectionsLeftOnAStandbyAreDropped(t *testing.T) {
	t.Parallel()
	primary := testenv.PrivatePostgres(t)
	standby, err := primary.StartStandby(t.Context())
	testenv.Own(t, standby, err)
	relay, address := testenv.Relay(t, standby.URL())
	db := open(t, address)
	relay.Retarget(primary.Addr())
	if err := write(t, db, func(tx *database.Tx) error {
		_, err := tx.ExecContext(t.Context(), `CREATE TABLE t ()`)
		return err
	}); err != nil {
		t.Fatal(err)
	}
}

// Each pool would number its statements from 1, on server connections that they share.
func TestPoolsAreSafeBehindPgBouncerByDefault(t *testing.T) {
	t.Parallel()
	pooler, err := testenv.PrivatePostgres(t).StartPgBouncer(t.Context())
	testenv.Own(t, pooler, err)
	theirs := sqlx.MustOpen("postgres", pooler.URL())
	defer theirs.Close()
	pools := []*sqlx.DB{theirs, open(t, pooler.URL()), open(t, pooler.URL())}
	statements := []*database.Statement{{Postgres: `SELECT $1::int`}, {Postgres: `SELECT $1::int + 1`}, {Postgres: `SELECT $1::int + 2`}}
	for round := range 9 {
		i, got := round%3, 0
		if err := database.For(pools[i]).Read(t.Context(), statements[i], database.Into(&got), 10); err != nil || got != 10+i {
			t.Fatalf("pool %d got %d, %v", i, got, err)
		}
	}
}
