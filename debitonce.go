// Package debitonce makes a payment happen exactly once, and keeps a balance or a stock from
// going negative, whatever is double-clicked, retried or restarted.
//
// [Open] sets up all of it on one database. The parts can also be made one at a time: see the
// packages [ledger], [middleware], token, [sale] and [events]. Package problem has the error
// codes, and package debitoncetest is for your tests.
//
// The manual is in the repository's docs folder, and starts at tutorial.md.
package debitonce

import (
	"context"
	"errors"
	"net/http"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/debitonce/debitonce/events"
	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/observe"
	"github.com/debitonce/debitonce/sale"
	"github.com/debitonce/debitonce/sql/store"
)

// Config holds what the parts have in common. Only Caller is required.
type Config struct {
	// Caller names who sent a request, from your own authentication. A request for which it returns "" gets 401.
	Caller func(*http.Request) string
	// Book is a named book, which store.CreateBook or debitonce book create has made. Default: the database's default book.
	Book string
	// Redis keeps repeats and a sale's losers off the database. It decides nothing. Default: none.
	Redis redis.UniversalClient
	// Logger hears of failures. For log/slog, use observe.Slog. Default: the guard's errors go to standard error.
	Logger *zap.Logger
	// Hooks feed your metrics.
	Hooks observe.Hooks
	// NoMigrate refuses an out-of-date schema in place of migrating it.
	NoMigrate bool
	// Guard has the guard's other settings. Its Redis, Logger and Hooks are replaced by those above.
	Guard middleware.Config
}

// App is the ledger, the guard, the sales and the feed of events on one database. Share one in a process.
type App struct {
	// DB is the book that they are on, for further parts such as token.New.
	DB    store.DB
	Books *ledger.Ledger
	Guard *middleware.Guard
	Sales *sale.Sales
	// Events also removes the events that are past their retention, whether or not anyone reads them.
	Events *events.Feed
}

// Open migrates db and starts the parts. Close the App when done.
func Open(ctx context.Context, db store.DB, config Config) (*App, error) {
	if config.Caller == nil {
		return nil, errors.New("debitonce: Config.Caller must name the sender of a request, so that nobody gets another's response")
	}
	if config.Book != "" {
		var err error
		if db, err = store.Book(db, config.Book); err != nil {
			return nil, err
		}
	}
	prepare := store.Migrate
	if config.NoMigrate {
		prepare = store.Check
	}
	if err := prepare(ctx, db); err != nil {
		return nil, err
	}
	config.Guard.Redis, config.Guard.Logger, config.Guard.Hooks = config.Redis, config.Logger, config.Hooks
	books := ledger.New(db, ledger.Config{Logger: config.Logger, Hooks: config.Hooks})
	return &App{
		DB:     db,
		Books:  books,
		Guard:  middleware.New(db, config.Caller, config.Guard),
		Sales:  sale.New(db, books, sale.Config{Redis: config.Redis, Logger: config.Logger, Hooks: config.Hooks}),
		Events: events.New(db, books, events.Config{Logger: config.Logger}),
	}, nil
}

// Close refuses new work and waits for what was accepted. It leaves the database and the Redis client open.
func (a *App) Close() {
	a.Events.Close()
	a.Guard.Close()
	a.Sales.Close()
	a.Books.Close() // The others may have needed it to finish.
}
