package testenv

import (
	"fmt"
	"testing"
)

// SlowWrite starts write, whose journal line with this id keeps its accounts locked for a second and a half.
// It returns once they are locked. It needs a PostgreSQL without Citus.
func (e *Env) SlowWrite(t *testing.T, id string, write func() error) <-chan error {
	t.Helper()
	// The lock tells the test that the trigger runs. Its key is the table's, since tests share the database.
	e.DB.MustExec(`CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS
		'BEGIN PERFORM pg_advisory_xact_lock(TG_RELID::bigint), pg_sleep(1.5); RETURN NULL; END'`)
	e.DB.MustExec(fmt.Sprintf(`CREATE TRIGGER slow AFTER INSERT ON debitonce_journal FOR EACH ROW WHEN (NEW.id = '%s') EXECUTE FUNCTION dawdle()`, id))
	result := make(chan error, 1)
	go func() { result <- write() }()
	Eventually(t, "the slow write to begin", func() (begun bool) {
		must(t, "look for its lock", e.DB.Get(&begun, `SELECT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND objid = 'debitonce_journal'::regclass)`))
		return begun || len(result) > 0
	})
	return result
}
