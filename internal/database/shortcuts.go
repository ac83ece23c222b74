package database

import (
	"context"
	"errors"
)

// Shortcuts lets the project's own connections save a round trip at each end of
// a transaction. It reaches them in the context of BeginTx.
type Shortcuts struct {
	// Begin is BEGIN with a Kind's settings.
	Begin string
	// Taken is set by a connection that sent Begin, saw to it that the commit is
	// synchronous, and will send Last.
	Taken bool
	// Last, if set, goes with COMMIT. Its Args are single texts and numbers.
	Last *Statement
	Args []any
}

// ErrLastFailed marks an error as that of Shortcuts.Last, so COMMIT was never reached.
var ErrLastFailed = errors.New("the write before COMMIT failed")

type shortcutsKey struct{}

// ShortcutsFrom returns the Shortcuts in ctx, or nil.
func ShortcutsFrom(ctx context.Context) *Shortcuts {
	shortcuts, _ := ctx.Value(shortcutsKey{}).(*Shortcuts)
	return shortcuts
}

// CanCommitWith reports whether the deferred write may end in CommitWith.
func (t *Tx) CanCommitWith() bool {
	return t.ending && t.shortcuts.Taken && !t.db.unprepared.Load()
}

// CommitWith sends s and COMMIT together, so that no row which s locks waits on
// the network. s must fail by itself if it is not to commit. PostgreSQL logs the
// arguments of one that fails, so they must not be private.
//
// Like Run, it returns the error of s. Write reports that of COMMIT.
func (t *Tx) CommitWith(s *Statement, args ...any) error {
	t.shortcuts.Last, t.shortcuts.Args = s, args
	if err := t.commit(); errors.Is(err, ErrLastFailed) {
		return err
	}
	return nil
}
