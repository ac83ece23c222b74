package problem

import (
	"errors"
	"fmt"
)

// Error is a failure with a code.
type Error struct {
	Code Code
	// Detail names the cause, in words that are safe to show to a client.
	Detail string
	// Cause is for logs. It is never sent to a client.
	Cause error
}

// New returns an error whose detail is formatted as by fmt.Sprintf.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// Wrap returns an error that keeps cause for logs and for errors.Is.
func Wrap(code Code, cause error, detail string) error {
	return &Error{Code: code, Detail: detail, Cause: cause}
}

func (e *Error) Error() string {
	text := string(e.Code) + ": " + e.Detail
	if e.Cause != nil {
		text += ": " + e.Cause.Error()
	}
	return text
}

func (e *Error) Unwrap() error { return e.Cause }

// Is makes errors.Is match the error's Code.
func (e *Error) Is(target error) bool { return target == e.Code }

// CodeOf returns the outermost code in err, or "" if it has none.
func CodeOf(err error) Code {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Code
	}
	code, _ := errors.AsType[Code](err)
	return code
}
