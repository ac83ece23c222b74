// Package sqlite opens a SQLite file with the settings that make it safe for
// money. It is the only package that links SQLite.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/jmoiron/sqlx"
	"modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"
)

const (
	busyTimeout = 5 * time.Second
	// fullfsync makes macOS flush the drive's cache too. A long log between
	// checkpoints lets a page that many commits touch be copied once.
	settings = "_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)" +
		"&_pragma=fullfsync(1)&_pragma=foreign_keys(1)&_pragma=cache_size(-16000)" +
		"&_pragma=wal_autocheckpoint(8000)&_pragma=journal_size_limit(67108864)"
	connections = 8
)

// Open opens the database at path in WAL mode with synchronous=FULL. A new
// file is readable by its owner alone, since it holds signing keys. Other
// processes on the same machine may open it too.
func Open(ctx context.Context, path string) (*sqlx.DB, error) {
	if path == "" || path == ":memory:" {
		return nil, errors.New("open SQLite: a file path is required, since payments must outlive the process")
	}
	// O_EXCL: closing a descriptor of a file in use would drop this process's locks on it.
	file, err := os.OpenFile(filepath.Clean(path), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		return nil, fmt.Errorf("open SQLite: %w", err)
	}
	db, err := sqlx.Open("sqlite", "file:"+url.PathEscape(filepath.ToSlash(path))+"?"+settings)
	if err != nil {
		return nil, fmt.Errorf("open SQLite file %s: %w", path, err)
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	if err := firstConnection(ctx, db); err != nil {
		return nil, errors.Join(fmt.Errorf("open SQLite file %s: %w", path, err), db.Close())
	}
	return db, nil
}

// firstConnection waits out a twin that is switching the new file to WAL,
// which SQLite's own busy timeout does not cover.
func firstConnection(ctx context.Context, db *sqlx.DB) error {
	for giveUp := time.Now().Add(busyTimeout); ; time.Sleep(10 * time.Millisecond) {
		err := db.PingContext(ctx)
		failure, ok := errors.AsType[*sqlite.Error](err)
		if !ok || failure.Code()&0xff != lib.SQLITE_BUSY || time.Now().After(giveUp) {
			return err
		}
	}
}
