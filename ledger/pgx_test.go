package ledger_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/sql/store"
)

// Users behind a pooler choose this protocol. It turns each use of a parameter
// into a literal of its own, whose type no cast elsewhere settles.
func TestWritesOverTheSimpleProtocolOfPgx(t *testing.T) {
	t.Parallel()
	env := testenv.Postgres(t)
	config, err := pgx.ParseConfig(env.DBURL)
	wantCode(t, err, "")
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	env.DB = sqlx.NewDb(stdlib.OpenDB(*config), "pgx")
	t.Cleanup(func() { _ = env.DB.Close() })
	store.UsePrepared(env.DB, false)

	s := newShop(t, env)
	s.wallet("tax", 0)
	for payer, call := range ways {
		s.wallet(payer, 1<<40)
		for _, bill := range billShapes(payer, payer) {
			wantCode(t, call(t.Context(), env.DB, s.Ledger, bill).Err, "")
		}
		s.wantBalance(payer, 1<<40-102, 0)
	}
}
