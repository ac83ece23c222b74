package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/sql/store"
	"github.com/debitonce/debitonce/token"
)

// storedSigningKey stands, in --signing-key, for the key in the database.
const storedSigningKey = "stored"

type signingFlags struct {
	SigningKey []string `placeholder:"KEY" help:"A key of 32 characters or more that signs order tokens, kept outside the database. Repeatable: the first signs, and all verify. Default: on SQLite, one in a file beside the database."`
}

// signingKeys returns those for token.Config.
func (f signingFlags) signingKeys(ctx context.Context, a *app, db store.DB) (keys [][]byte, err error) {
	for _, key := range f.SigningKey {
		switch {
		case key == storedSigningKey:
			keys = append(keys, nil)
		case len(key) < token.MinKeyBytes:
			return nil, fmt.Errorf("--signing-key must have at least %d characters: openssl rand -hex 32 makes one", token.MinKeyBytes)
		default:
			keys = append(keys, []byte(key))
		}
	}
	// All servers on a SQLite file share its folder. Servers on PostgreSQL share nothing but the database.
	if !notAPath.MatchString(a.DB) && !slices.Contains(f.SigningKey, storedSigningKey) {
		beside, err := keyBeside(a.database.Database)
		if beside == nil && err == nil && keys == nil {
			beside, err = a.makeKeyBeside(ctx, db)
		}
		if err != nil {
			return nil, fmt.Errorf("the signing key: %w", err)
		}
		if beside != nil {
			keys = append(keys, beside)
		}
	}
	if !a.database.Writable {
		return keys, nil
	}
	return keys, a.warnOfStoredKey(ctx, db, keys)
}

func (a *app) warnOfStoredKey(ctx context.Context, db store.DB, keys [][]byte) error {
	tokens := token.New(db, token.Config{SigningKeys: keys})
	defer tokens.Close()
	switch trusts, err := tokens.TrustsStoredKey(ctx); {
	case err != nil:
		return fmt.Errorf("the signing key: %w", err)
	case trusts && (keys == nil || keys[0] == nil):
		a.log.Warn("a dump of the database is enough to make order tokens: give --signing-key")
	case trusts:
		a.log.Warn("an earlier signing key in the database still makes order tokens that pay: end it with debitonce key rotate-signing --grace 1h")
	}
	return nil
}

const signingKeySuffix = ".signing-key"

// keyBeside reads the key that is kept next to a SQLite file. It returns nil if there is none.
func keyBeside(database string) ([]byte, error) {
	path := database + signingKeySuffix
	key, err := os.ReadFile(path)
	switch key = bytes.TrimSpace(key); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err == nil && len(key) < token.MinKeyBytes:
		return nil, fmt.Errorf("%s has fewer than %d characters: restore it, or remove it to make a new one", path, token.MinKeyBytes)
	}
	return key, err
}

func (a *app) makeKeyBeside(ctx context.Context, db store.DB) ([]byte, error) {
	path := a.database.Database + signingKeySuffix
	secrets, err := storage.For(db).SigningKeys(ctx)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(secrets, storage.SigningKey.IsSalt) {
		a.log.Warn("the key that signed these books' tokens is missing, so a new one is made: earlier tokens get token_invalid until it is put back", zap.String("file", path))
	}
	// The link makes the file appear whole, and fails if another server was first.
	draft, err := os.CreateTemp(filepath.Dir(path), ".signing-key")
	if err != nil {
		return nil, err
	}
	defer os.Remove(draft.Name())
	_, err = fmt.Fprintln(draft, rand.Text()+rand.Text())
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return nil, err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return keyBeside(a.database.Database)
}

type rotateSigningCommand struct {
	Grace time.Duration `env:"-" default:"8785h" help:"How long tokens under the earlier keys can still pay. After a leak, choose a short time. Default: as long as any token can live."`
}

func (c *rotateSigningCommand) Run(ctx context.Context, a *app) error {
	if c.Grace < 0 {
		return errors.New("--grace must not be negative")
	}
	db, err := a.openExistingDB(ctx)
	if err != nil {
		return err
	}
	if err := token.Rotate(ctx, db, c.Grace); err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.stdout, "Running servers sign with a new key within 5 seconds. No earlier key pays after %s, though paid tokens still get their receipts.\n",
		time.Now().Add(c.Grace).UTC().Format(time.RFC3339))
	return err
}
