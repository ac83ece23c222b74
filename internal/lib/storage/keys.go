package storage

import (
	"context"
	"crypto/rand"
	"strings"
)

// Key is an API key's row. RevokedAt is 0 while it works.
type Key struct {
	Hash                                      []byte
	Name, Can, Prefixes, CreatedBy, RevokedBy string
	CreatedAt, RevokedAt                      int64
}

// Keys returns the API's keys by name.
func (r Reader) Keys(ctx context.Context, revokedToo bool) ([]Key, error) {
	return r.list(ctx, "select_keys", func(k *Key) []any {
		return []any{&k.Hash, &k.Name, &k.Can, &k.Prefixes, &k.CreatedAt, &k.CreatedBy, &k.RevokedAt, &k.RevokedBy}
	}, revokedToo)
}

// InsertKey reports false if the name or the hash is taken.
func (t *Tx) InsertKey(ctx context.Context, k Key) (inserted bool, err error) {
	err = t.run(ctx, "insert_key", into(&inserted), k.Hash, k.Name, k.Can, k.Prefixes, k.CreatedAt, k.CreatedBy)
	return inserted, err
}

// RevokeKeys reports false if no key that works has the name.
func (t *Tx) RevokeKeys(ctx context.Context, name string, at int64, by string) (found bool, err error) {
	err = t.run(ctx, "revoke_keys", into(&found), name, at, by)
	return found, err
}

// SigningKey is a secret whose name starts with "token". PaysUntil is 0 unless it was rotated out.
type SigningKey struct {
	Name              string
	Value             []byte
	MadeAt, PaysUntil int64
}

// SaltName starts the name of a SigningKey that signs only together with a key from outside the database.
const SaltName = "token-salt"

// IsSalt reports such a one.
func (k SigningKey) IsSalt() bool { return strings.HasPrefix(k.Name, SaltName) }

// SigningKeys returns them all, the newest first.
func (r Reader) SigningKeys(ctx context.Context) ([]SigningKey, error) {
	return r.list(ctx, "select_signing_keys", func(k *SigningKey) []any { return []any{&k.Name, &k.Value, &k.MadeAt, &k.PaysUntil} })
}

// RetireSigningKeys has [DB.Secret] make new ones, and lets none of those so far pay after a time.
func (t *Tx) RetireSigningKeys(ctx context.Context, paysUntil int64) error {
	return t.run(ctx, "retire_signing_keys", nil, paysUntil, "/"+rand.Text())
}
