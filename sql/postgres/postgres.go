// Package postgres opens a PostgreSQL pool, through lib/pq, that never waits
// for ever. A pool of your own works too, with lib/pq or pgx.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/debitonce/debitonce/internal/lib/storage"
)

// Open connects to a postgres:// URL. Beside lib/pq's parameters it takes:
//
//	pool_max_conns  the most connections (default 32)
//	conn_lifetime   seconds after which a connection is replaced (default 300)
//	socket_timeout  seconds of silence after which a connection is given up (default 20; 0 is never)
//
// connect_timeout defaults to 5 s.
// The URL may list several hosts. Behind a pooler such as PgBouncer, named prepared statements are turned off.
func Open(ctx context.Context, address string) (*sqlx.DB, error) {
	cfg, err := pq.NewConfig(listHosts(address))
	if _, malformed := errors.AsType[*url.Error](err); malformed {
		// The parser's message quotes the password, or the start of it as a port.
		err = errors.New("it is malformed; check for an invalid port, and percent-encode any punctuation in the password")
	}
	if err != nil {
		return nil, fmt.Errorf("read the PostgreSQL URL: %w", err)
	}
	size, sizeErr := takeNumber(cfg.Runtime, "pool_max_conns", 32, 1)
	silence, silenceErr := takeNumber(cfg.Runtime, "socket_timeout", 20, 0)
	lifetime, lifetimeErr := takeNumber(cfg.Runtime, "conn_lifetime", 300, 1)
	if err := cmp.Or(sizeErr, silenceErr, lifetimeErr); err != nil {
		return nil, err
	}
	cfg.ConnectTimeout = cmp.Or(cfg.ConnectTimeout, 5*time.Second)
	base, err := pq.NewConnectorConfig(cfg)
	if err != nil {
		return nil, fmt.Errorf("read the PostgreSQL URL: %w", err)
	}
	dial := dialer{silence: time.Duration(silence) * time.Second}
	base.Dialer(dial)

	db := sqlx.NewDb(sql.OpenDB(connector{base}), "postgres")
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	db.SetConnMaxLifetime(time.Duration(lifetime) * time.Second)
	if err := db.PingContext(ctx); err != nil {
		if errors.Is(err, pq.ErrSSLNotSupported) {
			err = fmt.Errorf("%w (for a server without TLS, add sslmode=disable to the URL)", err)
		}
		return nil, errors.Join(fmt.Errorf("connect to PostgreSQL: %w", err), db.Close())
	}
	storage.For(db).UsePrepared(reachesServerDirectly(ctx, db.DB, cfg, dial))
	return db, nil
}

// takeNumber removes one of our parameters from those meant for the server.
func takeNumber(parameters map[string]string, name string, fallback, least int) (int, error) {
	text, given := parameters[name]
	if !given {
		return fallback, nil
	}
	delete(parameters, name)
	n, err := strconv.Atoi(text)
	if err != nil || n < least {
		return 0, fmt.Errorf("read the PostgreSQL URL: %s is %q, and must be a whole number from %d up", name, text, least)
	}
	return n, nil
}
