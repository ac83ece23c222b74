package testenv

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/redis/go-redis/v9"

	"github.com/debitonce/debitonce/internal/app/redisurl"
	"github.com/debitonce/debitonce/internal/testenv/need"
	"github.com/debitonce/debitonce/sql/sqlite"
	"github.com/debitonce/debitonce/sql/store"
)

// EmptySQLite is the path of a database file that does not exist yet.
func EmptySQLite(tb testing.TB) string {
	tb.Helper()
	return filepath.Join(tb.TempDir(), "debitonce.db")
}

// EmptyPostgres is the URL of a new schema with no tables. Behind a pooler,
// which takes no search_path from its clients, it is a new database.
func EmptyPostgres(tb testing.TB) string {
	tb.Helper()
	serverURL := server(tb, "DEBITONCE_TEST_POSTGRES")
	u, err := url.Parse(serverURL)
	if err != nil || !isPostgres(serverURL) {
		tb.Fatal("DEBITONCE_TEST_POSTGRES is not a postgres:// URL")
	}
	name := "test_" + strings.ToLower(rand.Text())
	create, drop := "CREATE SCHEMA "+name, "DROP SCHEMA "+name+" CASCADE"
	if Distributed() {
		create += "; SELECT citus_schema_distribute('" + name + "')"
	}
	if Pooled() {
		create, drop = "CREATE DATABASE "+name, "DROP DATABASE "+name+" WITH (FORCE)"
		u.Path = "/" + name
	} else {
		query := u.Query()
		query.Set("search_path", name)
		u.RawQuery = query.Encode()
	}
	must(tb, "use the server in DEBITONCE_TEST_POSTGRES", administer(serverURL, create))
	tb.Cleanup(func() {
		if Pooled() { // PgBouncer before 1.21 exits if a backend is ended while the test's last query is being cancelled.
			time.Sleep(200 * time.Millisecond)
		}
		if err := administer(serverURL, drop); err != nil {
			tb.Errorf("%s: %v (is a transaction still open?)", drop, err)
		}
	})
	return u.String()
}

// Pooled reports whether DEBITONCE_TEST_POSTGRES is a pooler in transaction mode.
func Pooled() bool { return os.Getenv("DEBITONCE_TEST_POOLER") != "" }

// Distributed reports whether DEBITONCE_TEST_POSTGRES is a Citus coordinator, which keeps each test's schema on a worker.
func Distributed() bool { return os.Getenv("DEBITONCE_TEST_CITUS") != "" }

func administer(serverURL, statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	db, err := sql.Open("postgres", serverURL)
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, statement)
	return err
}

// Migrated is a deployment on the given file path or postgres:// URL, such as a private server's.
func Migrated(tb testing.TB, dbURL string) *Env {
	tb.Helper()
	env := &Env{Name: "sqlite", DB: OpenDB(tb, dbURL), DBURL: dbURL}
	if isPostgres(dbURL) {
		env.Name = "postgres"
	}
	must(tb, "migrate", store.Migrate(tb.Context(), env.DB))
	return env
}

// OpenDB opens a file path or a postgres:// URL until the test ends. It does not migrate.
func OpenDB(tb testing.TB, dbURL string) *sqlx.DB {
	tb.Helper()
	if isPostgres(dbURL) {
		return Driver{open: openPostgres}.Open(tb, dbURL)
	}
	return Driver{open: func(tb testing.TB, path string) (*sqlx.DB, error) { return sqlite.Open(tb.Context(), path) }}.Open(tb, dbURL)
}

// openPostgres is replaced under the pgx build tag.
var openPostgres opener = openOurs

// OpenRedis opens a client until the test ends.
func OpenRedis(tb testing.TB, redisURL string) redis.UniversalClient {
	tb.Helper()
	client, err := redisurl.Open(redisURL)
	must(tb, "open Redis", err)
	tb.Cleanup(func() { _ = client.Close() })
	return client
}

func isPostgres(dbURL string) bool {
	return strings.HasPrefix(dbURL, "postgres://") || strings.HasPrefix(dbURL, "postgresql://")
}

func server(tb testing.TB, variable string) string {
	tb.Helper()
	serverURL := os.Getenv(variable)
	if serverURL == "" {
		need.Missing(tb, variable+" is not set")
	}
	return serverURL
}
