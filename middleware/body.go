package middleware

import (
	"errors"
	"io"
	"net/http"

	"github.com/debitonce/debitonce/problem"
)

func readBody(r *http.Request, limit int) (body []byte, err error) {
	switch length := r.ContentLength; {
	case r.Body == nil || r.Body == http.NoBody:
		return nil, nil
	case length > int64(limit):
		err = &http.MaxBytesError{Limit: int64(limit)}
	default:
		// A client's word for the length is good for a small buffer only. The length itself is no
		// limit, since an outer handler may have put a decompressor in the body's place.
		body = make([]byte, 0, min(max(length, 63), 64<<10)+1)
		for err == nil {
			var n int
			n, err = r.Body.Read(body[len(body):cap(body)])
			if body = body[:len(body)+n]; len(body) > limit {
				err = &http.MaxBytesError{Limit: int64(limit)}
			} else if len(body) == cap(body) {
				body = append(make([]byte, 0, min(2*len(body), limit+1)), body...)
			}
		}
	}
	if err == io.EOF {
		return body, nil
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, problem.New(problem.TooLarge, "the request body is larger than %d bytes", tooLarge.Limit)
	}
	return nil, problem.Wrap(problem.Invalid, err, "the request body was cut short")
}

var errBodyWasRead = problem.New(problem.Invalid, "the request body was read before it reached the guard; the handler that reads it must put it back")

// bodyWasRead reports that an outer handler, such as a CSRF check, has used up the body.
func bodyWasRead(r *http.Request, body []byte) bool {
	return len(body) == 0 && (r.ContentLength > 0 || len(r.PostForm) > 0 || r.MultipartForm != nil)
}
