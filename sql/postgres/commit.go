package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/lib/pq"

	"github.com/debitonce/debitonce/internal/database"
)

// transaction is one that debitonce began.
type transaction struct {
	*conn
	shortcuts *database.Shortcuts
}

// Commit sends the last statement, if there is one, in the same message.
func (t transaction) Commit() error {
	if t.shortcuts.Last == nil {
		return t.conn.Commit()
	}
	name, err := t.prepare(t.shortcuts.Last)
	if err == nil {
		err = t.send("EXECUTE " + name + "(" + literals(t.shortcuts.Args) + "); COMMIT")
		// A failed COMMIT ends the transaction. A failed statement leaves it open, refusing all else.
		if database.SQLState(err) == "" || !database.Aborted(t.send("SELECT")) {
			return err
		}
	}
	_ = t.Rollback() // If this fails, the connection is dropped.
	return fmt.Errorf("%w: %w", database.ErrLastFailed, err)
}

func (c *conn) send(sql string) error {
	_, err := c.ExecContext(context.Background(), sql, nil)
	return err
}

// prepare names a statement after its text, so that no pooler can make the name mean other SQL.
func (c *conn) prepare(s *database.Statement) (string, error) {
	if c.names[s] == "" {
		name := fmt.Sprintf("debitonce_%.12x", sha256.Sum256([]byte(s.Postgres)))
		if err := c.send("PREPARE " + name + " AS " + s.Postgres); err != nil {
			return "", err
		}
		c.names[s] = name
	}
	return c.names[s], nil
}

// literals is needed because a message of two statements can have no parameters.
func literals(args []any) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		if expression, ok := arg.(database.Expression); ok {
			quoted[i] = string(expression)
		} else {
			quoted[i] = pq.QuoteLiteral(fmt.Sprint(arg))
		}
	}
	return strings.Join(quoted, ",")
}
