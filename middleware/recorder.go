package middleware

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
)

const maxSpillBytes = 1 << 30

var errResponseTooLarge = errors.New("middleware: a guarded response is limited to 1 GiB")

// recorder holds a response back until its outcome is committed. It has no Unwrap, on purpose:
// through one, a handler could flush a success that is then rolled back.
type recorder struct {
	header http.Header // the real writer's, which sends nothing until WriteHeader
	outer  http.Header // as outer handlers left it
	status int
	body   []byte
	limit  int

	spill   *os.File // what did not fit in body
	spilled int
	err     error
}

func newRecorder(w http.ResponseWriter, limit int) *recorder {
	r := &recorder{header: w.Header(), limit: limit}
	if len(r.header) > 0 {
		r.outer = r.header.Clone()
	}
	return r
}

func (r *recorder) Header() http.Header { return r.header }

// WriteHeader drops 1xx responses, which are not the answer.
func (r *recorder) WriteHeader(status int) {
	if status < 100 || status > 999 {
		panic(fmt.Sprintf("invalid WriteHeader code %d", status)) // as net/http does, but before the commit
	}
	if r.status == 0 && status >= http.StatusOK {
		r.status = status
	}
}

func (r *recorder) Write(data []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	kept := min(len(data), r.limit-len(r.body))
	r.body = append(r.body, data[:kept]...)
	if kept < len(data) && r.err == nil {
		r.err = r.overflow(data[kept:])
	}
	if r.err != nil {
		return kept, r.err
	}
	return len(data), nil
}

// Flush sends nothing. It is here for handlers that insist on an http.Flusher.
func (r *recorder) Flush() { r.WriteHeader(http.StatusOK) }

func (r *recorder) overflow(data []byte) (err error) {
	if r.spilled += len(data); r.spilled > maxSpillBytes {
		return errResponseTooLarge
	}
	if r.spill == nil {
		if r.spill, err = os.CreateTemp("", "debitonce-response-"); err != nil {
			return err
		}
		_ = os.Remove(r.spill.Name()) // Where an open file can be removed, a crash then leaves nothing behind.
	}
	_, err = r.spill.Write(data)
	return err
}

// finish is called when the handler has returned. It gives the handler's signal, if any.
func (r *recorder) finish() Outcome {
	r.WriteHeader(http.StatusOK)
	return takeSignal(r.header)
}

func (r *recorder) send(w http.ResponseWriter) {
	defer r.closeSpill()
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // A client that has left gets it on its retry.
	if r.spill != nil && r.err == nil {
		_, r.err = io.Copy(w, io.NewSectionReader(r.spill, 0, int64(r.spilled)))
	}
	if r.err != nil {
		panic(http.ErrAbortHandler) // Break the connection, so that a part is not taken for the whole.
	}
}

// discard takes back the handler's headers, so that no cookie or redirect outlives a rollback.
func (r *recorder) discard() {
	if r != nil {
		clear(r.header)
		maps.Copy(r.header, r.outer)
		r.closeSpill()
	}
}

func (r *recorder) closeSpill() {
	if r.spill != nil {
		_ = r.spill.Close()
		_ = os.Remove(r.spill.Name())
		r.spill = nil
	}
}
