package storage

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
)

// Secret returns 32 random bytes that are made on first use and shared by every
// instance, and whether this call made them. It asks the database each time: keep the result.
func (d *DB) Secret(ctx context.Context, name string) (secret []byte, isNew bool, err error) {
	fresh := make([]byte, 32)
	_, _ = rand.Read(fresh) // It never fails.
	return d.Agree(ctx, name, fresh)
}

// Agree returns the value that all instances share under name, and whether it is this call's proposal, stored just now.
func (d *DB) Agree(ctx context.Context, name string, proposal []byte) (value []byte, isNew bool, err error) {
	if value, err = d.FindSecret(ctx, name); err != nil || value != nil {
		return value, false, err
	}
	err = d.Retry(ctx, func(tx *Tx) error {
		isNew = false
		if err := tx.run(ctx, "insert_secret", into(&isNew), name, proposal); err != nil {
			return err
		}
		// A statement of its own, which can see a twin's row.
		return tx.run(ctx, "select_secret", into(&value), name)
	})
	if err != nil {
		return nil, false, err
	}
	return value, isNew, nil
}

// FindSecret returns nil if there is none of that name.
func (r Reader) FindSecret(ctx context.Context, name string) (secret []byte, err error) {
	err = r.run(ctx, "select_secret", into(&secret), name)
	return secret, err
}

// DeleteSecret has the next call of Secret make a new one.
func (d *DB) DeleteSecret(ctx context.Context, name string) error {
	return d.Retry(ctx, func(tx *Tx) error { return tx.run(ctx, "delete_secret", nil, name) })
}

// Identity is the same for all instances on these books, through a failover too.
// It differs for any other books, even a copy restored from a dump.
func (d *DB) Identity(ctx context.Context) (identity [sha256.Size]byte, err error) {
	secret, _, err := d.Secret(ctx, "redis-prefix")
	if err != nil {
		return identity, err
	}
	place, err := d.Place(ctx)
	return sha256.Sum256(append(secret, place...)), err
}

// Place names the tables themselves, so it changes when a book is dropped and made again. It waits for no lock.
func (d *DB) Place(ctx context.Context) (place string, err error) {
	const noSchema = "3F000"
	err = d.run(outsideShares(ctx), "select_identity", into(&place))
	if d.bookName != "" && err != nil && (MissingTable(err) || SQLState(err) == noSchema) {
		return "", fmt.Errorf("%w: %s", ErrNoBook, d.bookName)
	}
	return place, err
}
