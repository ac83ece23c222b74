//go:build pgx

package testenv

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
)

// The pool is opened as a user who brings pgx would open it.
func init() {
	openPostgres = func(ctx context.Context, dbURL string) (*sqlx.DB, error) {
		config, err := pgx.ParseConfig(dbURL)
		if err != nil {
			return nil, err
		}
		db := sqlx.NewDb(stdlib.OpenDB(*config), "pgx")
		db.SetMaxOpenConns(20)
		db.SetMaxIdleConns(20)
		return db, db.PingContext(ctx)
	}
}
