package storage_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/internal/testenv"
)

func namedBook(t *testing.T, env *testenv.Env) books {
	t.Helper()
	_, book := env.Book(t)
	return books{DB: storage.For(book), t: t, ctx: t.Context()}
}

func openAccount(ctx context.Context, tx *storage.Tx, id string) error {
	if _, err := tx.InsertAccounts(ctx, []storage.AccountTerms{{ID: id, Unit: "u"}}); err != nil {
		return err
	}
	return tx.RecordEvents(ctx, []storage.Event{{Kind: storage.AccountOpened, Subject: "{}"}})
}

// With the default book's tables gone, a name that was left unqualified would be an error.
func TestABookUsesNoTableOfTheDefaultBook(t *testing.T) {
	t.Parallel()
	env := testenv.Postgres(t)
	var tables []string
	if err := env.DB.Select(&tables, `SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema() AND tablename ~ '^debitonce_(?!book|wakeups)'`); err != nil {
		t.Fatal(err)
	}
	env.DB.MustExec(`DROP TABLE ` + strings.Join(tables, ", ") + ` CASCADE`)
	pool, _ := storage.For(env.DB).Book(env.BookName(t))
	book := storage.For(pool)
	if err := book.CreateBook(t.Context()); err != nil {
		t.Fatal(err)
	}
	tx := env.DB.MustBeginTx(t.Context(), nil)
	defer tx.Rollback()
	for name, text := range storage.Statements["postgres"] {
		if strings.Contains(text, "debitonce_") {
			if _, err := tx.PrepareContext(t.Context(), book.Qualify(text)); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
		}
	}
}

func TestBooksPrepareOnlySoManyStatementsAndCloseUnusedOnes(t *testing.T) {
	t.Parallel()
	env := testenv.Postgres(t)
	if testenv.Pooled() {
		t.Skip("nothing is prepared behind a pooler")
	}
	env.DB = testenv.Drivers[0].Open(t, env.DBURL)
	env.DB.SetMaxOpenConns(1)
	b := namedBook(t, env)
	run := func(n, times int) {
		for range times {
			if err := b.RunText(b.ctx, fmt.Sprint("SELECT 'counted', ", n)); err != nil {
				t.Fatal(err)
			}
		}
	}
	prepared := func() (count int) {
		if err := env.DB.Get(&count, `SELECT count(*) FROM pg_prepared_statements WHERE statement LIKE 'SELECT ''counted%'`); err != nil {
			t.Fatal(err)
		}
		return count
	}
	if run(-1, storage.SteadyUse-1); prepared() != 0 {
		t.Error("a statement that is seldom run was prepared")
	}
	for n := range storage.MaxBookStatements + 20 {
		run(n, storage.SteadyUse+1)
	}
	if count := prepared(); count == 0 || count > storage.MaxBookStatements {
		t.Errorf("%d are prepared", count)
	}
	for range 3 {
		b.SweepStatements()
	}
	testenv.Eventually(t, "unused statements to be closed", func() bool { return prepared() == 0 })
	if run(1000, storage.SteadyUse+1); prepared() != 1 {
		t.Error("their room was not used again")
	}
}

func TestStuckBooksLeaveConnectionsForAnother(t *testing.T) {
	t.Parallel()
	env := testenv.Drivers[0].Migrated(t, testenv.EmptyPostgres(t)) // A pgx pool could be neither resized nor counted here.
	env.DB.SetMaxOpenConns(8)
	var stuck sync.WaitGroup
	defer stuck.Wait()
	ctx, release := context.WithCancel(t.Context())
	defer release()
	free := namedBook(t, env)
	for i, book := range []*storage.DB{namedBook(t, env).DB, storage.For(env.DB)} {
		for range 20 {
			stuck.Go(func() {
				_ = book.View(ctx, storage.Snapshot, func(storage.Reader) error { <-ctx.Done(); return nil })
			})
		}
		testenv.Eventually(t, "the book to take its share", func() bool { return env.DB.Stats().InUse >= []int{4, 6}[i] })
	}
	free.write(func(tx *storage.Tx) error { return tx.AddSubscriber(ctx, "s", storage.Place{}) })
	if inUse := env.DB.Stats().InUse; inUse != 6 {
		t.Errorf("the two hold %d of 8 connections", inUse)
	}
}

func TestABookIsDueFromItsChangeUntilItOwesNothing(t *testing.T) {
	t.Parallel()
	env := testenv.Postgres(t)
	b, home := namedBook(t, env), storage.For(env.DB)
	lapse := func() { env.DB.MustExec(`UPDATE debitonce_wakeups SET writes_until = 0 WHERE due_at = 0`) }
	settles := func(expected string) {
		t.Helper()
		want(t, expected)(b.Settle(b.ctx, nil))
	}
	want(t, "[]")(home.DueBooks(b.ctx))

	// The change is in a transaction of the user's own, which outlasts its wakeup.
	own := env.OpenDB(t).MustBeginTx(b.ctx, nil)
	defer own.Rollback()
	if err := openAccount(b.ctx, b.Join(own), "a"); err != nil {
		t.Fatal(err)
	}
	if err := b.Announce(b.ctx); err != nil {
		t.Fatal(err)
	}
	want(t, "[{"+b.BookName()+" true}]")(home.DueBooks(b.ctx))
	settles("false")
	lapse()
	settles("false")
	if err := own.Commit(); err != nil {
		t.Fatal(err)
	}
	lapse()
	settles("false") // Its event has no number yet.
	b.write(func(tx *storage.Tx) error { _, err := tx.NumberEvents(b.ctx); return err })
	b.write(func(tx *storage.Tx) error { return tx.AddSubscriber(b.ctx, "webhook", storage.Place{}) })
	want(t, "false")(b.Settle(b.ctx, []string{"webhook"}))

	expiry := time.Now().Add(time.Hour).UnixMicro()
	env.DB.MustExec(b.Qualify(fmt.Sprintf(`INSERT INTO debitonce_reserves VALUES (1, %d, 'h', 'a')`, expiry)))
	settles("true")
	want(t, "[]")(home.DueBooks(b.ctx))
	var wakeups []int64
	err := env.DB.Select(&wakeups, `SELECT due_at FROM debitonce_wakeups`)
	want(t, fmt.Sprint([]int64{expiry}))(wakeups, err)
}
