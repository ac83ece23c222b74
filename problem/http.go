package problem

import (
	"encoding/json"
	"errors"
	"net/http"
)

// ContentType is the media type of an error body (RFC 9457).
const ContentType = "application/problem+json"

// Body is an error as clients see it.
type Body struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   Code   `json:"code"`
	Detail string `json:"detail"`
}

// BodyOf returns what a client may know of err. An error without a code
// promises nothing, so it becomes OutcomeUnknown, and its text stays private.
func BodyOf(err error) Body {
	code, detail := OutcomeUnknown, "the server failed; repeat the request unchanged to learn its outcome"
	if coded, ok := errors.AsType[*Error](err); ok {
		code, detail = coded.Code, coded.Detail
	} else if bare := CodeOf(err); bare != "" {
		code, detail = bare, string(bare)
	}
	return Body{Title: http.StatusText(code.Status()), Status: code.Status(), Code: code, Detail: detail}
}

// Write answers a request with err, under the status of its code.
func Write(w http.ResponseWriter, err error) { BodyOf(err).Write(w) }

// WithStatus returns the body under another status, such as a gateway's 502.
func (b Body) WithStatus(status int) Body {
	b.Status, b.Title = status, http.StatusText(status)
	return b
}

// Write answers a request with the body.
func (b Body) Write(w http.ResponseWriter) {
	header := w.Header()
	header.Set("Content-Type", ContentType)
	if b.Code.Temporary() && header.Get("Retry-After") == "" {
		header.Set("Retry-After", "1")
	}
	w.WriteHeader(b.Status)
	_ = json.NewEncoder(w).Encode(b) // Only a client that left can fail this.
}
