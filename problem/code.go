// Package problem holds the coded errors that every debitonce package returns,
// and the one table from code to HTTP status.
//
// A write ends in one of three ways. No error means done. [OutcomeUnknown]
// means it may have committed: repeat it under the same id to find out. Every
// other code means that this call did nothing.
package problem

import "net/http"

// Code is the stable name of a failure. It is itself an error, so
// errors.Is(err, problem.InsufficientFunds) tests for it.
type Code string

// The codes, as they appear in the "code" member of an HTTP error.
const (
	Invalid           Code = "invalid"
	KeyMissing        Code = "key_missing"
	Unauthorized      Code = "unauthorized"
	InsufficientFunds Code = "insufficient_funds"
	Forbidden         Code = "forbidden"
	NotFound          Code = "not_found"
	MethodNotAllowed  Code = "method_not_allowed"
	InProgress        Code = "in_progress"
	Duplicate         Code = "duplicate"
	Frozen            Code = "frozen"
	VersionChanged    Code = "version_changed"
	HoldClosed        Code = "hold_closed"
	RefundExceeds     Code = "refund_exceeds"
	SoldOut           Code = "sold_out"
	LimitReached      Code = "limit_reached"
	SaleClosed        Code = "sale_closed"
	TokenInvalid      Code = "token_invalid"
	TooLarge          Code = "too_large"
	Mismatch          Code = "mismatch"
	UnitMismatch      Code = "unit_mismatch"
	Overflow          Code = "overflow"
	TooFast           Code = "too_fast"
	Unavailable       Code = "unavailable"
	OutcomeUnknown    Code = "outcome_unknown"
)

func (c Code) Error() string { return string(c) }

// Status returns the HTTP status that carries the code.
func (c Code) Status() int {
	switch c {
	case Invalid, KeyMissing:
		return http.StatusBadRequest
	case Unauthorized:
		return http.StatusUnauthorized
	case InsufficientFunds:
		return http.StatusPaymentRequired
	case Forbidden:
		return http.StatusForbidden
	case NotFound:
		return http.StatusNotFound
	case MethodNotAllowed:
		return http.StatusMethodNotAllowed
	case InProgress, Duplicate, Frozen, VersionChanged, HoldClosed, RefundExceeds, SoldOut, LimitReached, SaleClosed:
		return http.StatusConflict
	case TokenInvalid:
		return http.StatusGone
	case TooLarge:
		return http.StatusRequestEntityTooLarge
	case Mismatch, UnitMismatch, Overflow:
		return http.StatusUnprocessableEntity
	case TooFast:
		return http.StatusTooManyRequests
	case Unavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}

// Temporary reports whether the same request, sent again a moment later, may
// get another answer without anything else changing.
func (c Code) Temporary() bool {
	return c == InProgress || c == TooFast || c == Unavailable
}
