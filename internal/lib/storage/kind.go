package storage

import (
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Kind says whose SQL a transaction runs, which decides its settings on PostgreSQL.
// No setting outlives the transaction, so a pooler is safe.
type Kind struct {
	// Begin starts the transaction.
	Begin string
	// Configure is one statement that makes the settings. Its first column tells whether the server has a standby.
	Configure string

	beginAndSet string // Begin and the settings, as one message
	options     sql.TxOptions
	handler     bool
	single      bool
	settings    []setting
	onCitus     *Kind
}

type setting struct{ name, value string }

// byIndex makes plans that are cached and always go by index. Rows are then locked
// in the order given, and a plan made while a table was small stays good as it grows.
var byIndex = []setting{
	{"plan_cache_mode", "force_generic_plan"}, {"jit", "off"},
	{"enable_seqscan", "off"}, {"enable_hashjoin", "off"}, {"enable_mergejoin", "off"},
}

// A transaction that waits for nothing but us is ended after this long, which frees the locks of a frozen process.
func idleLimit(limit time.Duration) setting {
	return setting{"idle_in_transaction_session_timeout", strconv.FormatInt(min(limit.Milliseconds(), 1<<31-1), 10)}
}

// BatchLockTimeout is how long a Batch waits for one lock.
const BatchLockTimeout = 200 * time.Millisecond

const readCommitted = `BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE`

var (
	// Batch is a short READ COMMITTED transaction of our own SQL.
	// It soon gives up on a lock, since many requests wait behind it.
	Batch = batchKind(0)
	// Single is a Batch whose first statement is its only write, and makes its own settings. The connections of
	// postgres.Open send it with no BEGIN or COMMIT, so what it reads afterwards may not be on the standby yet.
	Single = singleKind()
	// Snapshot sees one unchanging state of the database, and blocks no writer.
	Snapshot = newKind(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`, sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	// Lookup is a Snapshot for queries that must go by index, whatever the planner expects of them.
	Lookup = newKind(Snapshot.Begin, Snapshot.options, byIndex...)
	// migration soon gives up on a table that is in use, since every payment queues behind its request for the lock.
	migration = newKind(readCommitted, Batch.options, setting{"lock_timeout", "500"})
)

// Handler is a transaction that runs a user's code for up to timeout, at the database's default isolation.
// It soon gives up on a lock and is run again, so that one locked row cannot keep every connection waiting.
func Handler(timeout time.Duration) *Kind {
	kind := newKind(`BEGIN READ WRITE`, sql.TxOptions{}, setting{"lock_timeout", "400"}, idleLimit(timeout+time.Second))
	kind.handler = true
	return kind
}

// SharedCommit is a Batch in which a user's code runs for up to timeout.
func SharedCommit(timeout time.Duration) *Kind {
	return batchKind(timeout, setting{"statement_timeout", statementLimit(timeout)})
}

// statementLimit ends a statement of the user's that ignores its context, a little after that context has ended.
func statementLimit(timeout time.Duration) string {
	return strconv.FormatInt(min((timeout+time.Second).Milliseconds(), 1<<31-1), 10)
}

func singleKind() *Kind {
	kind := batchKind(0)
	kind.single = true
	return kind
}

func batchKind(userTime time.Duration, more ...setting) *Kind {
	settings := slices.Concat([]setting{{"lock_timeout", strconv.FormatInt(BatchLockTimeout.Milliseconds(), 10)}, idleLimit(userTime + 5*time.Second)}, byIndex, more)
	return newKind(readCommitted, sql.TxOptions{Isolation: sql.LevelReadCommitted}, settings...)
}

// durableSettings overrule a server that would acknowledge a commit before it is on disk or on its
// standby, and one that would keep back the warning that the wait for a standby was cancelled.
const durableSettings = `set_config('client_min_messages', 'warning', true),
	CASE WHEN current_setting('synchronous_commit') IN ('off', 'local') THEN set_config('synchronous_commit', 'on', true) END`

func newKind(begin string, options sql.TxOptions, settings ...setting) *Kind {
	kind := kindWith(begin, options, settings)
	kind.onCitus = kindWith(begin, options, withoutGenericPlans(settings))
	return kind
}

func kindWith(begin string, options sql.TxOptions, settings []setting) *Kind {
	statements, calls := []string{begin}, []string{durableSettings}
	for _, s := range settings {
		statements = append(statements, fmt.Sprintf(`SET LOCAL %s = %s`, s.name, s.value))
		calls = append(calls, fmt.Sprintf(`set_config('%s', '%s', true)`, s.name, s.value))
	}
	return &Kind{
		Begin:       begin,
		Configure:   `SELECT current_setting('synchronous_standby_names') <> '', concat(` + strings.Join(calls, ", ") + `)`,
		beginAndSet: strings.Join(statements, "; "),
		options:     options,
		settings:    settings,
	}
}
