package middleware

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
)

// Outcome is what became of an attempt.
type Outcome string

// An attempt is Running, and then one of the other three.
const (
	Running Outcome = "running"
	// Done is final: repeats get the response.
	Done Outcome = "done"
	// NotDone means that nothing happened, so the request may run again.
	NotDone Outcome = "not_done"
	// Unknown means that something may have happened. The request waits to be resolved.
	Unknown Outcome = "unknown"
)

const (
	// OutcomeHeader is the response header by which a handler or an upstream states its Outcome:
	// done, not_done or unknown. It overrules the status and the route's rules.
	// Clients see it only as unknown, on a handler's response that left the outcome so.
	OutcomeHeader = "Idempotent-Outcome"
	// ReplayedHeader is "true" on a response that was stored by an earlier request.
	ReplayedHeader = "Idempotent-Replayed"
)

// Signal states the outcome of the running handler, before or after it writes its response.
// Under Atomic only NotDone has a meaning: it rolls back, whatever the status.
func Signal(w http.ResponseWriter, outcome Outcome) { w.Header().Set(OutcomeHeader, string(outcome)) }

// Response is what a handler answered.
type Response struct {
	Status int
	Header http.Header
	// Body holds at most Config.MaxResponseBytes.
	Body []byte
}

// Rule recognises a kind of response. It must not change or keep it.
type Rule func(Response) bool

// Status matches a response with any of the statuses.
func Status(statuses ...int) Rule {
	return func(r Response) bool { return slices.Contains(statuses, r.Status) }
}

// BodyContains matches a response whose body contains text.
func BodyContains(text string) Rule {
	wanted := []byte(text)
	return func(r Response) bool { return bytes.Contains(r.Body, wanted) }
}

// And matches a response that meets both rules.
func (r Rule) And(other Rule) Rule {
	return func(response Response) bool { return r(response) && other(response) }
}

// takeSignal removes and returns the handler's signal. One that cannot be read means Unknown.
func takeSignal(header http.Header) Outcome {
	values := header[OutcomeHeader]
	if len(values) == 0 {
		return ""
	}
	delete(header, OutcomeHeader)
	value, _ := onlyValue(values, OutcomeHeader)
	if signal := Outcome(strings.ReplaceAll(strings.ToLower(value), "-", "_")); signal == Done || signal == NotDone {
		return signal
	}
	return Unknown
}

// turnedAway reports a status that says the request was stopped at the door.
func turnedAway(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusTooManyRequests
}

// classify judges a wrapped handler's response that carries no signal.
func (r *Route) classify(response Response) Outcome {
	switch {
	case r.NotDone != nil && r.NotDone(response):
		return NotDone
	case r.Done != nil && r.Done(response):
		return Done
	case r.Key.operation == "" && turnedAway(response.Status):
		return NotDone
	case r.Done != nil || response.Status >= http.StatusInternalServerError:
		return Unknown
	}
	return Done
}
