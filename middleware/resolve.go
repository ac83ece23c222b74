package middleware

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/debitonce/debitonce/internal/lib/storage"
	"github.com/debitonce/debitonce/problem"
)

const (
	maxReasonBytes = 4096
	// resolvedRetention is how long a resolved key is kept. Records does not know a Guard's own setting.
	resolvedRetention = defaultRetention
)

// Resolution is a person's decision about an unknown outcome or a stored refusal.
type Resolution struct {
	// Outcome is Done or NotDone. After NotDone the request may run again.
	Outcome Outcome `json:"outcome"`
	// By and Reason say who decided, and on what evidence. Both are required, and kept for good.
	By     string `json:"by"`
	Reason string `json:"reason"`
	// At is set by Resolve.
	At time.Time `json:"at"`
	// Response, with Done, is what repeats are given. Without it they get 409 duplicate.
	Response *Response `json:"-"`
}

// reopenable reports whether a stored answer may be a refusal: a key's error, or its redirect to a login page.
// An order number keeps only what was done.
func reopenable(id ID, status int) bool {
	return id.Operation == "" && status >= http.StatusMultipleChoices
}

// Resolve settles the unknown outcome of id. With NotDone it also reopens a key whose stored answer is not
// a 2xx. It returns not_found if there is no such record, in_progress if its attempt is still running,
// and duplicate if it is already settled.
func (rs *Records) Resolve(ctx context.Context, id ID, decision Resolution) error {
	if err := decision.validate(id); err != nil {
		return err
	}
	status, response := 0, []byte{}
	if given := decision.Response; given != nil {
		status, response = given.Status, encodeResponse(given.Header, nil, given.Body)
	}
	return rs.db.Retry(ctx, func(tx *storage.Tx) error {
		attempt, stored, answered, err := tx.LockRequest(ctx, storage.RequestID(id))
		switch state := Outcome(stored); {
		case err != nil:
			return err
		case state == "":
			return problem.New(problem.NotFound, "there is no record of %q under that caller or operation", id.Key)
		case state == Running:
			return problem.New(problem.InProgress, "the attempt at %q is still running", id.Key)
		case state == Done && decision.Outcome == NotDone && reopenable(id, answered):
			// With the redirect gone, a retry at its address would find no record of the step that ran there.
			if _, next, _, err := tx.LockRequest(ctx, storage.RequestID(nextStep(id))); err != nil || next != "" && Outcome(next) != NotDone {
				return cmp.Or(err, problem.New(problem.Duplicate, "%q was redirected, and the request that followed is %s: resolve that one", id.Key, next))
			}
		case state != Unknown:
			return cmp.Or(tx.ConfirmReads(ctx), problem.New(problem.Duplicate, "%q is already settled as %s", id.Key, state))
		}
		resolution := storage.Resolution{RequestID: storage.RequestID(id), Outcome: string(decision.Outcome), By: decision.By, Reason: decision.Reason}
		return tx.ResolveRequest(ctx, resolution, attempt, status, response, resolvedRetention)
	})
}

func (d *Resolution) validate(id ID) error {
	switch {
	case !storable(id.Key, maxKeyBytes) || !storable(id.Operation, maxKeyBytes) || !storable(id.Scope, maxCallerBytes+len(stepMark)+1):
		return problem.New(problem.Invalid, "the key, operation or scope is too long, or is not UTF-8 text")
	case d.Outcome != Done && d.Outcome != NotDone:
		return problem.New(problem.Invalid, "an outcome is resolved as %s or %s", Done, NotDone)
	case strings.TrimSpace(d.By) == "" || strings.TrimSpace(d.Reason) == "":
		return problem.New(problem.Invalid, "a resolution must say who made it, and why")
	case !storable(d.By, maxCallerBytes) || !storable(d.Reason, maxReasonBytes):
		return problem.New(problem.Invalid, "who and why must be UTF-8 text of at most %d and %d bytes", maxCallerBytes, maxReasonBytes)
	case d.Response != nil && (d.Outcome != Done || d.Response.Status < 200 || d.Response.Status > 599):
		return problem.New(problem.Invalid, "a response goes only with %s, and needs a status from 200 to 599", Done)
	}
	return nil
}

// addResolutions also lists the decisions whose record has since expired, under their last outcome.
func (rs *Records) addResolutions(ctx context.Context, key string, records []Record) ([]Record, error) {
	stored := len(records)
	rows, err := rs.db.Resolutions(ctx, key)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		id, decision := ID(row.RequestID), Resolution{Outcome: Outcome(row.Outcome), By: row.By, Reason: row.Reason, At: time.UnixMicro(row.At).UTC()}
		i := slices.IndexFunc(records, func(r Record) bool { return r.ID == id })
		if i < 0 {
			i, records = len(records), append(records, Record{ID: id, Caller: id.Scope, StartedAt: decision.At})
		}
		if i >= stored {
			records[i].Outcome = decision.Outcome
		}
		records[i].Resolutions = append(records[i].Resolutions, decision)
	}
	return records, nil
}
