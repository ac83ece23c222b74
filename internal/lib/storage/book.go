package storage

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jmoiron/sqlx"

	"github.com/debitonce/debitonce/internal/lib/batch"
	"github.com/debitonce/debitonce/problem"
)

// book is what the users of one book have in common.
type book struct {
	// bookName is that of its schema. It is empty for the default book, whose tables the search path finds.
	bookName string
	// qualified has the statements that a named book has used, by name.
	qualified  sync.Map
	unprepared unprepared
	held       held

	confirmations *batch.Queue[struct{}, struct{}]
	// finalBefore is a time before which nothing more can be booked.
	finalBefore atomic.Int64
	// changedAt is when this process last began a change, in Unix nanoseconds.
	changedAt   atomic.Int64
	openBatches openBatches
	announcement
}

func (d *DB) newBook(name string) *DB {
	view := &DB{shared: d.shared, pool: d.pool, book: &book{bookName: name, openBatches: openBatches{byTx: map[*Tx]openBatch{}}}}
	view.Reader = Reader{db: view}
	view.confirmations = batch.New(view.confirmBatch, batch.Config{Name: "confirmations", MaxBatch: 1 << 16, MaxWaiting: 1 << 16})
	return view
}

// namedBook is the Pool that stands for a named book.
type namedBook struct{ db *DB }

func (b namedBook) Stats() sql.DBStats { return b.db.pool.Stats() }

func (b namedBook) BeginTx(ctx context.Context, options *sql.TxOptions) (*sql.Tx, error) {
	return b.db.pool.BeginTx(ctx, options)
}

var (
	validBookName    = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`) // PostgreSQL would cut a longer one short.
	reservedBookName = regexp.MustCompile(`^(pg_.*|public|default|information_schema|citus|citus_internal|columnar|columnar_internal)$`)
)

// CheckBookName refuses a name that could not be put in a statement, a URL or a key as it is.
func CheckBookName(name string) error {
	switch {
	case !validBookName.MatchString(name):
		return problem.New(problem.Invalid, "the book's name %.100q must have 1 to 63 lower-case letters, digits, dashes and underscores, and start with a letter or digit", name)
	case reservedBookName.MatchString(name):
		return problem.New(problem.Invalid, "the book's name %s is reserved: choose another", name)
	}
	return nil
}

// Book returns the Pool of a named book on d's connections. It asks the database nothing.
func (d *DB) Book(name string) (Pool, error) {
	if d.OneWriter() {
		return nil, problem.New(problem.Invalid, "named books need PostgreSQL: a SQLite file is one book, so give each its own file")
	}
	if err := CheckBookName(name); err != nil {
		return nil, err
	}
	d.share()
	return namedBook{d.newBook(name)}, nil
}

// BookName is empty for the default book.
func (d *DB) BookName() string { return d.bookName }

// Pool returns the user's pool, which stands for the default book.
func (d *DB) Pool() *sqlx.DB { return d.pool }

// Home returns the default book of d's pool, beside which the list of books is kept.
func (d *DB) Home() *DB { return For(d.pool) }

// ourName matches each name of ours, along with the words that show it to be no table's or view's.
var ourName = regexp.MustCompile(`((?:CREATE (?:UNIQUE )?INDEX(?: IF NOT EXISTS)?|CONSTRAINT|POLICY|RENAME TO)\s+)?\bdebitonce_\w+`)

var homeTables = []string{"debitonce_books", "debitonce_book_keys", "debitonce_wakeups"}

// qualify puts the book's schema before each of its tables in a statement or a migration, in a regclass literal too.
func (b *book) qualify(text string) string {
	if b.bookName == "" {
		return text
	}
	return ourName.ReplaceAllStringFunc(text, func(match string) string {
		if !strings.HasPrefix(match, "debitonce_") || slices.Contains(homeTables, match) {
			return match
		}
		return `"` + b.bookName + `".` + match
	})
}

// statement is qualify, done once for each name.
func (b *book) statement(name, text string) string {
	if b.bookName == "" {
		return text
	}
	qualified, found := b.qualified.Load(name)
	if !found {
		qualified, _ = b.qualified.LoadOrStore(name, b.qualify(text))
	}
	return qualified.(string) //nolint:forcetypeassert // The map holds nothing else.
}

// cursorMark is in no cursor of the default book, and needs no escaping in a URL.
const cursorMark = "~"

// MarkCursor ties a cursor to the book, since a position in one book would pass for one in any other.
func (d *DB) MarkCursor(cursor string) string {
	if d.bookName == "" {
		return cursor
	}
	return cursor + cursorMark + d.bookName
}

// UnmarkCursor undoes MarkCursor, and refuses another book's cursor. It leaves "" as it is.
func (d *DB) UnmarkCursor(marked string) (string, error) {
	cursor, name, hasMark := strings.Cut(marked, cursorMark)
	if marked != "" && (cursor == "" || name != d.bookName || hasMark && name == "") {
		return "", problem.New(problem.Invalid, "%.100q is not a cursor of this book", marked)
	}
	return cursor, nil
}

// Errors about a named book.
var (
	ErrNoBook     = errors.New("there is no such book")
	ErrBookExists = errors.New("the book exists already")
)

// CreateBook makes the schema and the tables of the named book d, and lists it. Each step can be repeated, so it also
// finishes a book that was left half made, and takes up one that was restored from a dump. The default book must be migrated.
func (d *DB) CreateBook(ctx context.Context) error {
	var searched bool
	if err := d.run(ctx, "select_name_is_searched", into(&searched), d.bookName); err != nil {
		return err
	}
	if searched {
		return problem.New(problem.Invalid, "%s is the name of a role, or is in the search path, so its tables could be taken for the default book's: choose another name", d.bookName)
	}
	before, err := d.Server(ctx)
	if err != nil && !errors.Is(err, ErrNoBook) {
		return err
	}
	var foreign string
	if err := d.run(ctx, "select_foreign_table", into(&foreign), d.bookName); err != nil {
		return err
	}
	if foreign != "" && before.Version == 0 {
		return problem.New(problem.Invalid, "the schema %s exists, with the table %s and no book in it: choose another name", d.bookName, foreign)
	}
	if err := d.createSchema(ctx); err != nil {
		return fmt.Errorf("create the schema: %w", err)
	}
	if before.Version < len(d.Migrations()) {
		if err := d.Migrate(ctx, before.Version); err != nil {
			return err
		}
	}
	if err := d.distribute(ctx); err != nil {
		return fmt.Errorf("distribute the schema on Citus: %w", err)
	}
	listed, err := d.listBook(ctx)
	if err == nil && before.Version > 0 {
		err = d.Announce(ctx) // It may have come with work to do.
	}
	if err == nil && !listed {
		return fmt.Errorf("%w: %s", ErrBookExists, d.bookName)
	}
	return err
}

func (d *DB) createSchema(ctx context.Context) error {
	return d.writeAgainAfterTwin(ctx, func(tx *Tx) error {
		var create string
		err := tx.run(ctx, "select_create_schema", into(&create), d.bookName)
		if err != nil || create == "" {
			return err
		}
		if _, err := tx.ExecContext(ctx, create); err != nil {
			return err
		}
		return tx.run(ctx, "delete_book", nil, d.bookName) // It may be listed from before its schema was dropped.
	})
}

func (d *DB) distribute(ctx context.Context) error {
	if !d.onCitus() {
		return nil
	}
	return d.changeSchema(ctx, func(tx *Tx) error { return tx.run(ctx, "distribute_schema", nil, d.bookName) })
}

// listBook lists the book and the keys that it has, and reports whether it was new to the list.
func (d *DB) listBook(ctx context.Context) (listed bool, err error) {
	keys, err := d.Keys(ctx, false)
	if err != nil {
		return false, err
	}
	err = d.Retry(ctx, func(tx *Tx) error {
		listed = false
		for _, key := range keys {
			tx.later("insert_book_key", key.Hash, d.bookName)
		}
		return tx.run(ctx, "insert_book", into(&listed), d.bookName)
	})
	return listed, err
}

// ListedBook is a row of debitonce_books.
type ListedBook struct {
	Name                         string
	CreatedAt, Retrying, GivenUp int64
}

// Books returns the named books by name, but for those whose schemas have been dropped.
func (d *DB) Books(ctx context.Context) ([]ListedBook, error) {
	if d.OneWriter() {
		return nil, nil
	}
	books, err := d.list(ctx, "select_books", func(b *ListedBook) []any { return []any{&b.Name, &b.CreatedAt, &b.Retrying, &b.GivenUp} })
	if len(books) == 0 {
		return nil, err
	}
	schemas, err := d.list(ctx, "select_schemas", text) // Citus cannot join a distributed table with the catalog.
	slices.Sort(schemas)
	return slices.DeleteFunc(books, func(b ListedBook) bool {
		_, found := slices.BinarySearch(schemas, b.Name)
		return !found
	}), err
}

// SaveFailureCounts notes in the list of books how many events d's webhooks have failed to deliver.
func (d *DB) SaveFailureCounts(ctx context.Context, retrying, givenUp int64) error {
	return d.Retry(ctx, func(tx *Tx) error { return tx.run(ctx, "update_book_failures", nil, d.bookName, retrying, givenUp) })
}

// BookKey is the hash of an API key, and the named book that it is for.
type BookKey struct {
	Hash []byte
	Book string
}

// ListKey lets servers find a key of this book, or no longer. In the default book it does nothing.
func (d *DB) ListKey(ctx context.Context, hash []byte, listed bool) error {
	if d.bookName == "" {
		return nil
	}
	name := "delete_book_key"
	if listed {
		name = "insert_book_key"
	}
	return d.Retry(ctx, func(tx *Tx) error { return tx.run(ctx, name, nil, hash, d.bookName) })
}

// BookKeys returns those that are listed of these hashes, which are in hexadecimal.
func (d *DB) BookKeys(ctx context.Context, hashes []string) ([]BookKey, error) {
	return d.list(outsideShares(ctx), "select_book_keys", func(k *BookKey) []any { return []any{&k.Hash, &k.Book} }, hashes)
}
