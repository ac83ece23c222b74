package api

import (
	"bytes"
	"context"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/semaphore"
)

// call is one request and its answer. Nothing may keep it after its handler returns.
type call struct {
	w http.ResponseWriter
	r *http.Request
	// ids are the path's wildcards, unescaped.
	ids [2]string
	// subject is the id that the log names if the outcome is unknown.
	subject string
	// buffer holds the request's body, then the answer's.
	buffer bytes.Buffer

	memory   *semaphore.Weighted
	reserved int64
}

var calls = sync.Pool{New: func() any { return new(call) }}

func newCall(w http.ResponseWriter, r *http.Request, memory *semaphore.Weighted) *call {
	c := calls.Get().(*call) //nolint:forcetypeassert // The pool holds nothing else.
	c.w, c.r, c.memory = w, r, memory
	return c
}

func (c *call) finish() {
	if c.reserved > 0 {
		c.memory.Release(c.reserved)
	}
	if c.buffer.Cap() <= 2*smallBody {
		*c = call{buffer: c.buffer}
		calls.Put(c)
	}
}

// context ends when the client leaves. A write that has reached the database goes on.
func (c *call) context() context.Context { return c.r.Context() }

// Shared, to save each answer their allocation. net/http does not write to them.
var (
	jsonContentType = []string{"application/json"}
	trueValue       = []string{"true"}
)

// created answers 201, to a repeat too.
func (c *call) created(replayed bool, body any) error {
	return c.answer(http.StatusCreated, replayed, body)
}

func (c *call) ok(body any) error { return c.answer(http.StatusOK, false, body) }

func (c *call) answer(status int, replayed bool, body any) error {
	c.buffer.Reset()
	if err := json.MarshalWrite(&c.buffer, body); err != nil {
		return err
	}
	c.buffer.WriteByte('\n')
	header := c.w.Header()
	header["Content-Type"] = jsonContentType
	if replayed {
		header["Idempotent-Replayed"] = trueValue
	}
	c.w.WriteHeader(status)
	_, _ = c.w.Write(c.buffer.Bytes()) // Only a client that left can fail this.
	return nil
}
