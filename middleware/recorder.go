package middleware

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"strconv"

	"github.com/debitonce/debitonce/internal/lib/admit"
)

const maxSpillBytes = 1 << 30

var (
	errResponseTooLarge = errors.New("middleware: a guarded response is limited to 1 GiB")
	errHandlerReturned  = errors.New("middleware: the response was written after its handler had returned")
)

// recorder holds a response back until its outcome is committed. It has no Unwrap, on purpose:
// through one, a handler could flush a success that is then rolled back.
type recorder struct {
	header http.Header // the real writer's, which sends nothing until WriteHeader
	outer  http.Header // as outer handlers left it
	status int
	limit  int // of what is stored

	// The response is body, and then spill. It spills when it is past the limit, or when memory is short.
	body    []byte
	share   *admit.Share
	room    int // how large body may grow before it asks share for more
	spill   *os.File
	spilled int
	noFile  bool // a file could not be written

	silent, finished bool
	err              error
}

func (g *guarded) newRecorder(req *request) *recorder {
	r := &recorder{header: req.w.Header(), limit: g.config.MaxResponseBytes, share: &req.share, room: req.responseRoom}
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
	if r.finished {
		return 0, errHandlerReturned
	}
	r.WriteHeader(http.StatusOK)
	switch size := r.size() + len(data); {
	case r.err != nil:
	case r.spill == nil && size <= r.limit && r.grow(size):
		r.body = append(r.body, data...)
	default:
		if r.err = r.overflow(data); r.err != nil && size <= r.limit {
			// A result that can be stored is worth more than the budget.
			r.noFile, r.err = true, nil
			r.body, r.spilled = append(r.start(), data...), 0
			r.closeSpill()
			r.grow(size)
		}
	}
	if r.err != nil {
		return 0, r.err
	}
	return len(data), nil
}

func (r *recorder) size() int { return len(r.body) + r.spilled }

// grow makes body able to hold size bytes, if the budget allows.
func (r *recorder) grow(size int) bool {
	if size > r.room {
		room := min(max(size, 2*r.room), r.limit)
		if r.noFile {
			r.share.Keep(room - r.room)
		} else if r.share.TakeNow(room-r.room) != nil {
			return false
		}
		r.room = room
	}
	if size > cap(r.body) && size > admit.Free {
		r.body = append(make([]byte, 0, r.room), r.body...)
	}
	return true
}

// start returns the response's body, up to the limit.
func (r *recorder) start() []byte {
	if r.spilled == 0 {
		return r.body
	}
	start := make([]byte, min(r.size(), r.limit))
	if _, err := r.spill.ReadAt(start[copy(start, r.body):], 0); err != nil {
		r.err = err
	}
	return start
}

// cutShort reports a body that is shorter than the handler said it would be.
func (r *recorder) cutShort(method string) bool {
	declared := r.header["Content-Length"]
	if len(declared) == 0 || r.err != nil || method == http.MethodHead || r.status == http.StatusNoContent || r.status == http.StatusNotModified {
		return false
	}
	length, _ := strconv.Atoi(declared[0])
	return r.size() < length
}

// Flush sends nothing. It is here for handlers that insist on an http.Flusher.
func (r *recorder) Flush() { r.WriteHeader(http.StatusOK) }

func (r *recorder) overflow(data []byte) (err error) {
	if r.size()+len(data) > maxSpillBytes {
		return errResponseTooLarge
	}
	if r.spill == nil {
		if r.spill, err = os.CreateTemp("", "debitonce-response-"); err != nil {
			return err
		}
		_ = os.Remove(r.spill.Name()) // Where an open file can be removed, a crash then leaves nothing behind.
	}
	if _, err = r.spill.Write(data); err == nil {
		r.spilled += len(data)
	}
	return err
}

// saidNothing is silent, but allows for a framework that sends its default status for a handler that wrote nothing.
func (r *recorder) saidNothing() bool { return r.status == http.StatusOK && r.size() == 0 }

// finish is called when the handler has returned. It gives the handler's signal, if any.
func (r *recorder) finish() Outcome {
	r.silent, r.finished = r.status == 0, true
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
		r.finished = true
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
