package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/sql/postgres"
	"github.com/debitonce/debitonce/sql/sqlite"
	"github.com/debitonce/debitonce/sql/store"
)

// location names a database on the lab's PostgreSQL, or a directory with a SQLite file.
type location struct {
	name   string
	sqlite bool
}

func (l *lab) address(at location) string {
	if at.sqlite {
		return filepath.Join(l.dir, at.name, "books.db")
	}
	return strings.Replace(l.postgres.URL(), "/postgres?", "/"+at.name+"?", 1)
}

func openDB(ctx context.Context, address string) (*sqlx.DB, error) {
	if strings.HasPrefix(address, "postgres://") {
		return postgres.Open(ctx, address)
	}
	return sqlite.Open(ctx, address)
}

// inspect opens a database for the bench's own statements, which may be slow.
func (l *lab) inspect(ctx context.Context, at location) (*sqlx.DB, error) {
	if at.sqlite {
		return openDB(ctx, l.address(at))
	}
	return openDB(ctx, l.address(at)+"&socket_timeout=0")
}

// template returns a database that holds data, making and verifying it on first use.
func (l *lab) template(ctx context.Context, data dataset, onSQLite bool) (location, error) {
	at := location{name: data.name, sqlite: onSQLite}
	if l.templates[at] {
		return at, nil
	}
	if err := errors.Join(l.drop(at), l.create(ctx, at)); err != nil {
		return at, err
	}
	db, err := l.inspect(ctx, at)
	if err != nil {
		return at, err
	}
	defer db.Close()
	if err := store.Migrate(ctx, db); err != nil {
		return at, err
	}
	if err := data.fill(ctx, db, l.size); err != nil {
		return at, fmt.Errorf("make the %s data: %w", data.name, err)
	}
	if !onSQLite {
		// Otherwise autovacuum would do this in the middle of some later row.
		if _, err := db.ExecContext(ctx, "VACUUM ANALYZE debitonce_accounts, debitonce_journal"); err != nil {
			return at, err
		}
	}
	err = verifyBooks(ctx, db)
	l.templates[at] = err == nil
	return at, err
}

func (l *lab) create(ctx context.Context, at location) error {
	if at.sqlite {
		return os.Mkdir(filepath.Join(l.dir, at.name), 0o700)
	}
	_, err := l.admin.ExecContext(ctx, "CREATE DATABASE "+at.name)
	return err
}

func (l *lab) copy(ctx context.Context, from, to location) error {
	if from.sqlite {
		return os.CopyFS(filepath.Join(l.dir, to.name), os.DirFS(filepath.Join(l.dir, from.name)))
	}
	_, err := l.admin.ExecContext(ctx, "CREATE DATABASE "+to.name+" TEMPLATE "+from.name)
	if err == nil {
		// Every run starts with nothing left to write, and at the same point of the checkpoint cycle.
		_, err = l.admin.ExecContext(ctx, "CHECKPOINT")
	}
	return err
}

func (l *lab) drop(at location) error {
	if at.sqlite {
		return os.RemoveAll(filepath.Join(l.dir, at.name))
	}
	_, err := l.admin.Exec("DROP DATABASE IF EXISTS " + at.name + " WITH (FORCE)")
	return err
}

// storedBytes is the size of all tables and indexes.
func storedBytes(ctx context.Context, db *sqlx.DB) (n int64, err error) {
	query := `SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`
	if db.DriverName() == "postgres" {
		query = `SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables`
	}
	err = db.GetContext(ctx, &n, query)
	return n, err
}
