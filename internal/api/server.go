// Package api is the JSON API. openapi.yaml describes it.
package api

import (
	"cmp"
	"net/http"

	"github.com/jmoiron/sqlx"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/debitonce/debitonce/ledger"
	"github.com/debitonce/debitonce/observe"
	"github.com/debitonce/debitonce/problem"
	"github.com/debitonce/debitonce/token"
)

// Config is optional.
type Config struct {
	Redis  redis.UniversalClient
	Hooks  observe.Hooks
	Logger *zap.Logger
	// Metrics is served at /metrics to the holder of any key.
	Metrics http.Handler
	// Console is served under /console/ to the holder of any key. It gets the whole path.
	Console http.Handler
}

// Server is the API's handler.
type Server struct {
	db     *sqlx.DB
	keys   Keys
	log    *zap.Logger
	books  *ledger.Ledger
	tokens *token.Service
	router router
	// memory is the budget that large bodies share.
	memory *semaphore.Weighted
	probes singleflight.Group
}

// New returns the API of the books in db, open to the holders of keys. Close it when done.
func New(db *sqlx.DB, keys Keys, cfg Config) *Server {
	log := cmp.Or(cfg.Logger, zap.NewNop())
	s := &Server{
		db:     db,
		keys:   keys,
		log:    log,
		books:  ledger.New(db, ledger.Config{Hooks: cfg.Hooks, Logger: log}),
		tokens: token.New(db, token.Config{Redis: cfg.Redis, Hooks: cfg.Hooks, Logger: log}),
		memory: semaphore.NewWeighted(memoryBudget),
	}
	s.router = newRouter(s.routes(cfg))
	return s
}

// Close waits for the writes that were accepted. It leaves the database and Redis open.
func (s *Server) Close() {
	s.tokens.Close()
	s.books.Close()
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := newCall(w, r, s.memory)
	defer c.finish()
	err := s.dispatch(c)
	if err != nil {
		problem.Write(w, err)
	}
	s.logCall(c, err)
}

func (s *Server) dispatch(c *call) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.log.Error("a handler panicked", zap.Any("cause", cause), zap.Stack("stack"))
			err = problem.New(problem.OutcomeUnknown, "the server failed; repeat the request unchanged to learn its outcome")
		}
	}()
	path := escapedPath(c.r.URL)
	if err := s.keys.admit(c.w, c.r, path); err != nil {
		return err
	}
	handle, err := s.router.find(c, path)
	if err != nil {
		return err
	}
	return handle(c)
}

// logCall leaves out the query and the body, which may hold a token.
func (s *Server) logCall(c *call, err error) {
	level := zap.DebugLevel
	if err != nil && problem.BodyOf(err).Code == problem.OutcomeUnknown {
		level = zap.ErrorLevel
	}
	if entry := s.log.Check(level, "request"); entry != nil {
		entry.Write(zap.String("method", c.r.Method), zap.String("path", c.r.URL.EscapedPath()), zap.String("id", c.subject), zap.Error(err))
	}
}
