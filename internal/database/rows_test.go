package database_test

import (
	"database/sql"
	"testing"

	"github.com/debitonce/debitonce/internal/database"
	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/problem"
)

var failsAtItsLastRow = &database.Statement{
	Postgres: `SELECT 1 / (3 - n) FROM generate_series(1, 3) n`,
	SQLite:   `SELECT abs(-9223372036854775805 - value) FROM json_each('[1, 2, 3]')`,
}

func TestFailureAfterTheFirstRowsFailsTheRead(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, env *testenv.Env) {
		rows := 0
		err := database.For(env.DB).Read(t.Context(), failsAtItsLastRow, func(*sql.Rows) error { rows++; return nil })
		if rows == 0 || problem.CodeOf(err) != problem.Unavailable {
			t.Fatalf("%d rows, then %v", rows, err)
		}
	})
}
