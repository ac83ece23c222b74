package database

import (
	"context"
	"errors"
	"slices"
	"strconv"
)

// Shortcuts lets the project's own connections save a round trip at each end of
// a transaction. It reaches them in the context of BeginTx.
type Shortcuts struct {
	// Begin is BEGIN with a Kind's settings.
	Begin string
	// Taken is set by a connection that sent Begin, saw to it that the commit is
	// synchronous, and will send Last.
	Taken bool
	// Last, if set, goes with COMMIT. Its Args are single texts, numbers and Expressions.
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

// Private is a column of texts that must stay out of PostgreSQL's log.
type Private []string

// Expression is an argument of Shortcuts.Last that is SQL of our own, not to be quoted.
type Expression string

// A private column travels ahead as a parameter, and waits in a setting of the transaction.
var sendAhead = &Statement{Postgres: `SELECT set_config($1, $2, true) IS NULL`}

// Ending reports whether only the deferred write and COMMIT are left.
func (t *Tx) Ending() bool { return t.ending }

// RunLast runs the last statement of a transaction that is Ending. s must fail by
// itself if it is not to commit. Where it can, RunLast sends COMMIT in the same
// message, so that no row which s locks waits on the network. If s then fails,
// PostgreSQL logs all its arguments that are not Private.
//
// Like Run, it returns the error of s. Write reports that of COMMIT.
func (t *Tx) RunLast(ctx context.Context, s *Statement, args ...any) error {
	// Sending ahead takes back the round trip saved, so it pays only while others wait for the row.
	if !t.shortcuts.Taken || t.db.unprepared.Load() || slices.ContainsFunc(args, holdsPrivateText) && !t.crowded() {
		return t.Run(ctx, s, nil, args...)
	}
	literals := asArrays(args)
	for i, arg := range args {
		if holdsPrivateText(arg) {
			setting := "debitonce.private_" + strconv.Itoa(i)
			if err := t.Run(ctx, sendAhead, nil, setting, literals[i]); err != nil {
				return err
			}
			literals[i] = Expression(`current_setting('` + setting + `')::text[]`)
		}
	}
	t.shortcuts.Last, t.shortcuts.Args = s, literals
	if err := t.commit(); errors.Is(err, ErrLastFailed) {
		return err
	}
	return nil
}

func holdsPrivateText(arg any) bool {
	column, _ := arg.(Private)
	return slices.ContainsFunc(column, func(text string) bool { return text != "" })
}
