package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/internal/database"
	"github.com/debitonce/debitonce/sql/migrations"
)

// Errors from Migrate and Check.
var (
	ErrSchemaNewer = errors.New("the database's schema is newer than this program: upgrade debitonce")
	ErrSchemaOlder = errors.New("the database's schema is out of date: run debitonce migrate")
)

const createVersions = `CREATE TABLE IF NOT EXISTS debitonce_migrations (version integer PRIMARY KEY)`

var (
	selectHasVersions = &database.Statement{
		Postgres: `SELECT to_regclass('debitonce_migrations') IS NOT NULL`,
		SQLite:   `SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'debitonce_migrations'`,
	}
	selectVersion = &database.Statement{Postgres: `SELECT coalesce(max(version), 0) FROM debitonce_migrations`}
	claimVersion  = &database.Statement{Postgres: `INSERT INTO debitonce_migrations (version) VALUES ($1) ON CONFLICT DO NOTHING RETURNING true`}
)

// Migrate brings the schema up to date. Any number of instances may call it at
// once. It changes nothing, and needs no right to, if the schema is current.
func Migrate(ctx context.Context, db *sqlx.DB) error {
	d := database.For(db)
	version, steps, err := pending(ctx, d)
	if err != nil || len(steps) == 0 {
		return err
	}
	create := func(tx *database.Tx) error {
		_, err := tx.ExecContext(ctx, createVersions)
		return err
	}
	// IF NOT EXISTS fails if a twin commits the table meanwhile. By then it exists.
	if d.Write(ctx, database.Migration, create) != nil {
		if err := d.Write(ctx, database.Migration, create); err != nil {
			return fmt.Errorf("create debitonce_migrations: %w", err)
		}
	}
	err = d.Write(ctx, database.Migration, func(tx *database.Tx) error {
		for _, step := range steps {
			version++
			// The version's row is the lock: a twin waits here, then skips the step.
			var claimed bool
			if err := tx.Run(ctx, claimVersion, database.Into(&claimed), version); err != nil {
				return err
			}
			if !claimed {
				continue
			}
			if _, err := tx.ExecContext(ctx, step); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("migrate to version %d: %w", version, err)
	}
	return Check(ctx, db)
}

// Check returns ErrSchemaOlder or ErrSchemaNewer unless the schema is the one
// this program was built for.
func Check(ctx context.Context, db *sqlx.DB) error {
	version, steps, err := pending(ctx, database.For(db))
	if err == nil && len(steps) > 0 {
		return fmt.Errorf("%w (it is at version %d of %d)", ErrSchemaOlder, version, version+len(steps))
	}
	return err
}

// Script returns the SQL that Migrate would run on db, as one transaction, or
// "" if the schema is current.
func Script(ctx context.Context, db *sqlx.DB) (string, error) {
	version, steps, err := pending(ctx, database.For(db))
	if err != nil || len(steps) == 0 {
		return "", err
	}
	var script strings.Builder
	script.WriteString("BEGIN;\n" + createVersions + ";\n")
	for i, step := range steps {
		fmt.Fprintf(&script, "\nINSERT INTO debitonce_migrations (version) VALUES (%d);\n%s", version+i+1, step)
	}
	return script.String() + "\nCOMMIT;\n", nil
}

// pending returns the schema's version and the SQL of each later one.
func pending(ctx context.Context, d *database.DB) (version int, steps []string, err error) {
	var migrated bool
	if err = d.Read(ctx, selectHasVersions, database.Into(&migrated)); err == nil && migrated {
		err = d.Read(ctx, selectVersion, database.Into(&version))
	}
	if err != nil {
		return 0, nil, fmt.Errorf("read the schema's version: %w", err)
	}
	pattern := "sqlite/*.sql"
	if d.Postgres() {
		pattern = "postgres/*.sql"
	}
	names, err := fs.Glob(migrations.Files, pattern)
	if err != nil {
		return 0, nil, err
	}
	if version > len(names) {
		return 0, nil, fmt.Errorf("%w (it is at version %d, and this program knows %d)", ErrSchemaNewer, version, len(names))
	}
	for _, name := range names[version:] {
		step, err := migrations.Files.ReadFile(name)
		if err != nil {
			return 0, nil, err
		}
		steps = append(steps, string(step))
	}
	return version, steps, nil
}
