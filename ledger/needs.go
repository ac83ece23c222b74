package ledger

import (
	"context"
	"slices"

	"github.com/debitonce/debitonce/internal/database"
)

// This file works out which accounts and records a batch needs.

// findAccounts reads the earlier records that requests act on, since only those
// can tell which accounts to lock.
func findAccounts(ctx context.Context, tx *database.Tx, requests []*request) error {
	requests = slices.DeleteFunc(slices.Clone(requests), func(r *request) bool { return !r.refersBack() })
	if len(requests) == 0 {
		return nil
	}
	preview := newBook(len(requests))
	err := preview.loadRecords(ctx, tx.Run, recordIDs(requests))
	preview.findMoves(requests)
	return err
}

// findMoves sets the moves of the requests that act on a stored record, and
// reports whether any differ from those set before. A record made earlier in
// the same batch needs none: its own request has the accounts locked.
func (b *book) findMoves(requests []*request) (changed bool) {
	for _, r := range requests {
		var moves []Leg
		switch h, original := b.holds[r.id], b.payments[r.of]; {
		case !r.refersBack():
			continue
		case r.verb == verbRefund:
			moves = refundMoves(original, b.holds[r.of])
		case h != nil:
			moves = h.legs
		}
		changed = changed || !slices.Equal(moves, r.moves)
		r.moves = moves
	}
	return changed
}

// refundMoves covers a hold that is captured earlier in the same batch too.
func refundMoves(original *payment, h *hold) []Leg {
	var legs []Leg
	if original != nil {
		legs = original.legs
	} else if h != nil {
		legs = h.legs
	}
	moves := make([]Leg, len(legs))
	for i, leg := range legs {
		moves[i] = Leg{From: leg.To, To: leg.From}
	}
	return moves
}

// accountsOf returns the accounts debited, and those only credited, each sorted.
func accountsOf(requests []*request) (payers, payees []string) {
	for _, r := range requests {
		for _, leg := range r.moves {
			payers, payees = append(payers, leg.From), append(payees, leg.To)
		}
	}
	payers = sortedSet(payers)
	return payers, slices.DeleteFunc(sortedSet(payees), func(id string) bool {
		_, pays := slices.BinarySearch(payers, id)
		return pays
	})
}

func recordIDs(requests []*request) []string {
	ids := refundedIDs(requests)
	for _, r := range requests {
		ids = append(ids, r.id)
	}
	return ids
}

func refundedIDs(requests []*request) []string {
	var ids []string
	for _, r := range requests {
		if r.verb == verbRefund {
			ids = append(ids, r.of)
		}
	}
	return ids
}
