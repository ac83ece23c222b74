package main

import (
	"context"
	"encoding/hex"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/internal/database"
)

const apiKeySecret = "api"

var (
	selectHasSecret = &database.Statement{Postgres: `SELECT count(*) > 0 FROM debitonce_secrets WHERE name = $1`}
	deleteSecret    = &database.Statement{Postgres: `DELETE FROM debitonce_secrets WHERE name = $1`}
)

type keyCommand struct {
	Replace bool `env:"-" help:"Make a new key first. A running server keeps the old one until it restarts."`
}

func (c *keyCommand) Run(ctx context.Context, a *app) error {
	db, err := a.openExistingDB(ctx)
	if err != nil {
		return err
	}
	if c.Replace {
		err := database.For(db).Retry(ctx, func(tx *database.Tx) error { return tx.Run(ctx, deleteSecret, nil, apiKeySecret) })
		if err != nil {
			return fmt.Errorf("replace the API key: %w", err)
		}
	}
	key, isNew, err := storedKey(ctx, db)
	if err != nil {
		return err
	}
	if isNew {
		fmt.Fprintln(a.stderr, "This key is new. A server accepts it once it is started without --api-key.")
	}
	_, err = fmt.Fprintln(a.stdout, key)
	return err
}

// storedKey returns the API key that all instances share, making it on first use.
func storedKey(ctx context.Context, db *sqlx.DB) (key string, isNew bool, err error) {
	var (
		existed bool
		secret  []byte
	)
	if err = database.For(db).Read(ctx, selectHasSecret, database.Into(&existed), apiKeySecret); err == nil {
		secret, err = database.For(db).Secret(ctx, apiKeySecret)
	}
	if err != nil {
		return "", false, fmt.Errorf("read the API key: %w", err)
	}
	return "dk_" + hex.EncodeToString(secret), !existed, nil
}
