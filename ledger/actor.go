package ledger

import (
	"context"
	"strings"

	"github.com/debitonce/debitonce/internal/lib/rights"
)

type actorKey struct{}

// WithActor names who makes the changes that are asked for with the returned context, such as
// a key or an operator. Each of their events carries the name, cut to MaxIDBytes.
func WithActor(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, actorKey{}, cleanName(name))
}

// Actor returns the name that WithActor gave, or "".
func Actor(ctx context.Context) string {
	name, _ := ctx.Value(actorKey{}).(string)
	return name
}

// By returns op as asked for with ctx, so that one call of Do can serve several actors.
func By(ctx context.Context, op Op) Op { return actorOp{op, Actor(ctx), rights.In(ctx)} }

type actorOp struct {
	op       Op
	actor    string
	mayDebit rights.MayDebit
}

func (a actorOp) request() (request, error) {
	r, err := a.op.request()
	r.actor, r.mayDebit = a.actor, a.mayDebit
	return r, err
}

// cleanName makes any text fit to be stored and exported.
func cleanName(name string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(name[:min(len(name), MaxIDBytes)], "\x00", ""), "")
}
