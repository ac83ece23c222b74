package testenv_test

import (
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/internal/testenv"
)

func write(t *testing.T, db *sqlx.DB) {
	t.Helper()
	if _, err := db.ExecContext(t.Context(), "CREATE TABLE notes AS SELECT 7 AS n"); err != nil {
		t.Fatal(err)
	}
}

func written(t *testing.T, db *sqlx.DB) bool {
	t.Helper()
	var n int
	return db.GetContext(t.Context(), &n, "SELECT n FROM notes") == nil && n == 7
}

func TestInstancesShareADatabaseAndTestsDoNot(t *testing.T) {
	testenv.Each(t, func(t *testing.T, env *testenv.Env) {
		write(t, env.DB)
		if !written(t, env.OpenDB(t)) {
			t.Error("a second pool does not see the table")
		}
		if written(t, testenv.Postgres(t).DB) {
			t.Error("another deployment sees the table")
		}
	})
}

func TestCommitsOutliveACrashAndAFailover(t *testing.T) {
	primary := testenv.PrivatePostgres(t)
	standby, err := primary.StartStandby(t.Context())
	testenv.Own(t, standby, err)
	write(t, testenv.OpenDB(t, primary.URL()))

	primary.Crash()
	if err := standby.Promote(t.Context()); err != nil {
		t.Fatal(err)
	}
	if !written(t, testenv.Migrated(t, standby.URL()).DB) {
		t.Error("the promoted standby lacks the commit")
	}
	if err := primary.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	if !written(t, testenv.OpenDB(t, primary.URL())) {
		t.Error("the restarted primary lacks the commit")
	}
}

func TestRestartTakesRedisBackToItsSnapshot(t *testing.T) {
	server := testenv.PrivateRedis(t)
	client, ctx := testenv.OpenRedis(t, server.URL()), t.Context()
	client.Incr(ctx, "n")
	client.Save(ctx)
	client.Incr(ctx, "n")
	if err := server.Restart(ctx); err != nil {
		t.Fatal(err)
	}
	if n, err := client.Get(ctx, "n").Int(); n != 1 {
		t.Fatalf("n is %d (%v), want 1", n, err)
	}
}
