package sqlite_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/debitonce/debitonce/sql/sqlite"
)

func TestOpenIsDurableAndPrivate(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "bills 100%?#.db")
	var group sync.WaitGroup
	for range 6 {
		group.Go(func() {
			db, err := sqlite.Open(t.Context(), path)
			if err != nil {
				t.Error(err)
				return
			}
			defer db.Close()
			var settings string
			err = db.Get(&settings, `SELECT journal_mode || ' ' || synchronous || ' ' || file FROM pragma_journal_mode, pragma_synchronous, pragma_database_list`)
			if err != nil || !strings.HasPrefix(settings, "wal 2 ") || !strings.HasSuffix(settings, filepath.Base(path)) {
				t.Errorf("settings are %q, %v", settings, err)
			}
		})
	}
	group.Wait()
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the file is %v, %v", info, err)
	}
}

func TestOpenNamesTheCause(t *testing.T) {
	text := filepath.Join(t.TempDir(), "bills.csv")
	if err := os.WriteFile(text, []byte(strings.Repeat("id,amount\n", 100)), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{":memory:": "file path is required", text: "not a database", filepath.Join(t.TempDir(), "no", "x.db"): "no such file"} {
		if _, err := sqlite.Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
