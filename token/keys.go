package token

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/problem"
	"github.com/debitonce/debitonce/sql/store"
)

// MinKeyBytes is the least length of one of Config.SigningKeys.
const MinKeyBytes = 32

// The database has two kinds of secret. A stored key signs by itself. A salt signs only together with one of
// Config.SigningKeys, and is what lets Rotate change such a key too. Rotated ones have a suffix after a slash.
const storedKeyName = "token"

// keyring is the keys that a Service accepts. The first signs.
type keyring []*signer

// Rotate has every Service on db sign with a new key within five seconds. Tokens under
// the earlier keys expire after grace at the latest, and still get their receipts then.
// A grace of MaxTTL fails no open checkout. After a leak, choose a short one.
func Rotate(ctx context.Context, db store.DB, grace time.Duration) error {
	return storage.For(db).Retry(ctx, func(tx *storage.Tx) error { return tx.RetireSigningKeys(ctx, time.Now().Add(grace).UnixMicro()) })
}

// TrustsStoredKey reports whether a key that is kept in the database, and so in its dumps, can still make a token that pays.
func (s *Service) TrustsStoredKey(ctx context.Context) (bool, error) {
	keys, err := s.keys.Get(ctx)
	return slices.ContainsFunc(keys, func(k *signer) bool {
		return k.stored && (k.paysUntil.IsZero() || k.paysUntil.After(time.Now()))
	}), err
}

// loadKeys makes the secret that it is to sign with if there is none, as at first and after Rotate.
func (s *Service) loadKeys(ctx context.Context) (keyring, error) {
	if slices.ContainsFunc(s.outside, func(key []byte) bool { return key != nil && len(key) < MinKeyBytes }) {
		return nil, problem.Wrap(problem.Unavailable, errors.New("one of token.Config.SigningKeys has fewer than 32 bytes"), "the server's signing key is too short")
	}
	own := storedKeyName
	if len(s.outside) > 0 && s.outside[0] != nil {
		own = storage.SaltName
	}
	for {
		secrets, err := s.db.SigningKeys(ctx)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(secrets, func(k storage.SigningKey) bool { return k.Name == own }); i >= 0 {
			secrets[0], secrets[i] = secrets[i], secrets[0]
			return s.keysFrom(secrets), nil
		}
		if _, _, err := s.db.Secret(ctx, own); err != nil {
			return nil, keyUnavailable(err)
		}
	}
}

func (s *Service) keysFrom(secrets []storage.SigningKey) (keys keyring) {
	for _, secret := range secrets {
		if secret.IsSalt() {
			for _, outside := range s.outside {
				if outside != nil {
					mac := hmac.New(sha256.New, outside)
					mac.Write(secret.Value)
					keys = append(keys, newSigner(mac.Sum(nil), secret.PaysUntil, false))
				}
			}
			continue
		}
		// Another program may make a stored key after we have moved to outside ones. It must not bring back trust in dumps.
		madeSince := slices.ContainsFunc(secrets, func(k storage.SigningKey) bool { return k.IsSalt() && k.MadeAt < secret.MadeAt })
		if !madeSince || !secrets[0].IsSalt() || slices.ContainsFunc(s.outside, func(key []byte) bool { return key == nil }) {
			keys = append(keys, newSigner(secret.Value, secret.PaysUntil, true))
		}
	}
	return keys
}

// open returns the order of a token that one of the keys signed for payer.
func (keys keyring) open(token, payer string) (Order, bool) {
	for _, key := range keys {
		if order, genuine := key.open(token, payer); genuine {
			if !key.paysUntil.IsZero() && key.paysUntil.Before(order.ExpiresAt) {
				order.ExpiresAt = key.paysUntil
			}
			return order, true
		}
	}
	return Order{}, false
}
