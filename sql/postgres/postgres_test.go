package postgres_test

import (
	"context"
	"strings"
	"testing"

	"github.com/debitonce/debitonce/sql/store"

	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/internal/lib/storage"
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

func write(t *testing.T, db *sqlx.DB, do func(*storage.Tx) error) error {
	t.Helper()
	return storage.NotDone(storage.For(db).Write(t.Context(), storage.Batch, do))
}

func nothing(*storage.Tx) error { return nil }

func TestBadURLNamesTheCauseAndNotThePassword(t *testing.T) {
	for address, want := range map[string]string{
		"postgres://u:secret/x@127.0.0.1/db":                "percent-encode",
		"postgres://u:secret,x/y@127.0.0.1/db":              "percent-encode",
		"postgres://u:secret@127.0.0.1:port,127.0.0.1:1/db": "invalid port",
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
	relay, address := testenv.Relay(t, testenv.Postgres(t).DBURL)
	db := open(t, address+"&socket_timeout=2")
	err := write(t, db, func(tx *storage.Tx) error {
		relay.Freeze()
		_, err := tx.ExecContext(t.Context(), `SELECT 1`)
		return err
	})
	if relay.Heal(); problem.CodeOf(err) != problem.Unavailable {
		t.Errorf("frozen before COMMIT: %v", err)
	}
	err = write(t, db, func(*storage.Tx) error { relay.Freeze(); return nil })
	if relay.Heal(); problem.CodeOf(err) != problem.OutcomeUnknown {
		t.Errorf("frozen at COMMIT: %v", err)
	}
	if err := write(t, db, nothing); err != nil {
		t.Errorf("afterwards: %v", err)
	}
}

func TestOwnTransactionsAndOursShareAConnection(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.Postgres(t).DBURL+"&pool_max_conns=1")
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

func TestConnectionsLeftOnAStandbyAreDropped(t *testing.T) {
	t.Parallel()
	primary := testenv.PrivatePostgres(t)
	standby, err := primary.StartStandby(t.Context())
	testenv.Own(t, standby, err)
	relay, address := testenv.Relay(t, standby.URL())
	db := open(t, address)
	relay.Retarget(primary.Addr())
	if err := write(t, db, func(tx *storage.Tx) error {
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
	if err := store.Migrate(t.Context(), pools[1]); err != nil {
		t.Fatal(err)
	}
	// Each pool has a first statement of its own, with other columns than the others'.
	reads := []func(*storage.DB) error{
		func(db *storage.DB) error { _, err := db.OpenHolds(t.Context(), "a", 1); return err },
		func(db *storage.DB) error { _, err := db.Accounts(t.Context(), []string{"a"}); return err },
		func(db *storage.DB) error { _, _, err := db.MeasureUnknownRequests(t.Context()); return err },
	}
	for round := range 9 {
		if err := reads[round%3](storage.For(pools[round%3])); err != nil {
			t.Fatalf("pool %d: %v", round%3, err)
		}
	}
}

func TestAPoolerThatTakesAnySettingIsRecognisedToo(t *testing.T) {
	t.Parallel()
	server := testenv.PrivatePostgres(t)
	testenv.Migrated(t, server.URL())
	for _, order := range []string{"server_round_robin = 0", "server_round_robin = 1"} {
		pooler, err := server.StartPgBouncer(t.Context(), "ignore_startup_parameters = debitonce.probe", order)
		testenv.Own(t, pooler, err)
		for servers := 1; servers <= 3; servers++ {
			db := open(t, pooler.URL())
			for range 3 {
				if _, err := storage.For(db).OpenHolds(t.Context(), "a", 1); err != nil {
					t.Fatal(err)
				}
			}
			// These see every server connection, and leave one more for the next round.
			var all []*sqlx.Tx
			for range servers + 1 {
				var prepared int
				tx := db.MustBegin()
				if err := tx.Get(&prepared, `SELECT count(*) FROM pg_prepared_statements`); err != nil || prepared > 0 {
					t.Errorf("with %s and %d servers: %d prepared statements, %v", order, servers, prepared, err)
				}
				all = append(all, tx)
			}
			for _, tx := range all {
				tx.Rollback()
			}
		}
	}
}

// The role may have only the one connection, so the probe for a pooler fails.
func TestPreparedStatementsStayOffIfTheProbeFails(t *testing.T) {
	t.Parallel()
	server := testenv.PrivatePostgres(t)
	admin := testenv.Migrated(t, server.URL()).DB
	admin.MustExec(`CREATE ROLE limited LOGIN CONNECTION LIMIT 1; CREATE ROLE free LOGIN; GRANT SELECT ON debitonce_reserves TO limited, free`)
	for role, want := range map[string]int{"limited": 0, "free": 1} {
		db := open(t, strings.Replace(server.URL(), "postgres@", role+"@", 1)+"&pool_max_conns=1")
		for range 3 {
			if _, err := storage.For(db).OpenHolds(t.Context(), "a", 1); err != nil {
				t.Fatal(err)
			}
		}
		var prepared int
		if err := db.Get(&prepared, `SELECT count(*) FROM pg_prepared_statements`); err != nil || prepared != want {
			t.Errorf("%s has %d prepared statements, %v", role, prepared, err)
		}
	}
}
