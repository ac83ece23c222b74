package database

import (
	"context"
	"crypto/rand"
)

var (
	selectSecret = &Statement{Postgres: `SELECT value FROM debitonce_secrets WHERE name = $1`}
	insertSecret = &Statement{Postgres: `INSERT INTO debitonce_secrets (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING`}
)

// Secret returns 32 random bytes that are made on first use and shared by
// every instance. It asks the database each time: keep the result.
func (d *DB) Secret(ctx context.Context, name string) ([]byte, error) {
	var secret []byte
	if err := d.Read(ctx, selectSecret, Into(&secret), name); err != nil || secret != nil {
		return secret, err
	}
	fresh := make([]byte, 32)
	_, _ = rand.Read(fresh) // It never fails.
	err := d.Retry(ctx, func(tx *Tx) error {
		if err := tx.Run(ctx, insertSecret, nil, name, fresh); err != nil {
			return err
		}
		// A statement of its own, which can see a twin's row.
		return tx.Run(ctx, selectSecret, Into(&secret), name)
	})
	if err != nil {
		return nil, err
	}
	return secret, nil
}
