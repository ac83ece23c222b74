package postgres

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/lib/pq"

	"github.com/debitonce/debitonce/internal/database"
)

// pqConn is what a lib/pq connection offers database/sql. It is its own transaction.
type pqConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
	driver.Tx
}

type connector struct{ driver.Connector }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	base, err := c.Connector.Connect(ctx)
	full, ok := base.(pqConn)
	if err != nil || !ok {
		return base, err
	}
	level, err := commitLevel(ctx, full)
	if err != nil {
		return nil, errors.Join(err, full.Close())
	}
	return &conn{pqConn: full, names: map[*database.Statement]string{}, durable: "; SET LOCAL synchronous_commit = " + pq.QuoteLiteral(level)}, nil
}

// commitLevel returns the server's synchronous_commit, unless that is off.
func commitLevel(ctx context.Context, c pqConn) (string, error) {
	rows, err := c.QueryContext(ctx, `SELECT coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on')`, nil)
	if err != nil {
		return "", err
	}
	row := make([]driver.Value, 1)
	err = errors.Join(rows.Next(row), rows.Close())
	return fmt.Sprintf("%s", row[0]), err
}

type conn struct {
	pqConn
	// durable pins the commit level, which is quicker than asking in each transaction.
	durable string
	// names has the statements that were prepared for EXECUTE.
	names map[*database.Statement]string
}

// BeginTx saves debitonce's own transactions a round trip, by sending their
// settings along with BEGIN.
func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	shortcuts := database.ShortcutsFrom(ctx)
	// database/sql rolls back a cancelled transaction by itself. lib/pq's own watch
	// would outlive this transaction and fire at the end of one that we began.
	ctx = context.WithoutCancel(ctx)
	if shortcuts == nil {
		return c.pqConn.BeginTx(ctx, options)
	}
	if _, err := c.ExecContext(ctx, shortcuts.Begin+c.durable, nil); err != nil {
		// Nothing is written yet, so another connection may be tried. This also
		// drops those that a failover left on a standby.
		return nil, fmt.Errorf("%w: %w", driver.ErrBadConn, err)
	}
	shortcuts.Taken = true
	return transaction{conn: c, shortcuts: shortcuts}, nil
}
