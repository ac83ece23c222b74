package database_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/debitonce/debitonce/internal/database"
	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/problem"
)

var (
	echo = &database.Statement{
		Postgres: `SELECT *, $4::text FROM unnest($1::text[], $2::bigint[], $3::bytea[])`,
		SQLite:   `SELECT $1, $2, $3, $4`,
	}
	addSecret    = &database.Statement{Postgres: `INSERT INTO debitonce_secrets (name, value) VALUES ('row', $1)`}
	countSecrets = &database.Statement{Postgres: `SELECT count(*) FROM debitonce_secrets`}
)

func TestColumnsArriveUnchanged(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, env *testenv.Env) {
		texts := []string{"", "NULL", `"\{,}`, " é\n"}
		numbers := []int64{math.MinInt64, math.MaxInt64, 0, -1}
		blobs := [][]byte{nil, {0}, []byte(`\x"`), {0xff, 0xfe}}
		var want []string
		for i := range texts {
			want = append(want, fmt.Sprintf("%q %d %x shared", texts[i], numbers[i], blobs[i]))
		}
		db := database.For(env.DB)
		for _, form := range []string{"first use", "prepared", "unprepared"} {
			if form == "unprepared" {
				db.UsePrepared(false)
			}
			var got []string
			err := db.Read(t.Context(), echo, func(rows *sql.Rows) error {
				var (
					text, shared string
					number       int64
					blob         []byte
				)
				err := rows.Scan(&text, &number, &blob, &shared)
				got = append(got, fmt.Sprintf("%q %d %x %s", text, number, blob, shared))
				return err
			}, texts, numbers, blobs, "shared")
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%s: got %q, %v", form, got, err)
			}
		}
	})
}

func TestWriteCommitsOnlyWhatSucceeded(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, env *testenv.Env) {
		db, refusal := database.For(env.DB), errors.New("refused")
		write := func(ctx context.Context, then func(*database.Tx) error) (rows int, err error) {
			defer func() {
				_ = recover()
				if err := db.Read(t.Context(), countSecrets, database.Into(&rows)); err != nil {
					t.Error(err)
				}
			}()
			return 0, db.Write(ctx, database.Handler, func(tx *database.Tx) error {
				return errors.Join(tx.Run(t.Context(), addSecret, nil, []byte{1}), then(tx))
			})
		}
		for name, then := range map[string]func(*database.Tx) error{
			"error":    func(*database.Tx) error { return refusal },
			"panic":    func(*database.Tx) error { panic(refusal) },
			"poisoned": func(tx *database.Tx) error { tx.Fail(refusal); return nil },
		} {
			if rows, err := write(t.Context(), then); rows != 0 || name != "panic" && !errors.Is(err, refusal) {
				t.Errorf("%s: %d rows, %v", name, rows, err)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		if rows, err := write(ctx, func(*database.Tx) error { cancel(); return nil }); rows != 1 || err != nil {
			t.Errorf("cancelled before its commit: %d rows, %v", rows, err)
		}
	})
}

func TestMissingSchemaSaysToMigrate(t *testing.T) {
	for _, empty := range []func(testing.TB) string{testenv.EmptySQLite, testenv.EmptyPostgres} {
		_, err := database.For(testenv.OpenDB(t, empty(t))).Secret(t.Context(), "key")
		if problem.CodeOf(err) != problem.Unavailable || !strings.Contains(err.Error(), "migrate") {
			t.Errorf("got %v", err)
		}
	}
}

func TestInstancesAgreeOnASecret(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, env *testenv.Env) {
		secrets := make([]string, 4)
		var group sync.WaitGroup
		for i := range secrets {
			db := database.For(env.OpenDB(t))
			group.Go(func() {
				secret, err := db.Secret(t.Context(), "key")
				if secrets[i] = string(secret); err != nil || len(secret) != 32 {
					t.Errorf("got %d bytes, %v", len(secret), err)
				}
			})
		}
		group.Wait()
		if len(slices.Compact(secrets)) != 1 {
			t.Fatal("the instances hold different secrets")
		}
	})
}

// With a handler on every connection, each would wait for ever on its read.
func TestHandlersLeaveAConnectionForReads(t *testing.T) {
	pool := testenv.Postgres(t).OpenDB(t)
	pool.SetMaxOpenConns(4)
	db := database.For(pool)
	var group sync.WaitGroup
	for range 16 {
		group.Go(func() {
			err := db.Write(t.Context(), database.Handler, func(*database.Tx) error {
				ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
				defer cancel()
				return db.Read(ctx, countSecrets, database.Into(new(int)))
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}
