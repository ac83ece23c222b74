package middleware

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/debitonce/debitonce/problem"
	"github.com/debitonce/debitonce/token"
)

const maxTargetBytes = 200

// request is one guarded request on its way through.
type request struct {
	w       http.ResponseWriter
	r       *http.Request
	arrived time.Time
	body    []byte

	id     ID     // zero if the request runs without a key
	owner  string // the caller, as it is stored
	token  string
	order  token.Order
	exact  digest // of the bytes as sent, which is quick; zero if the route's own function decides
	digest digest // of the canonical form, which is stored

	admitted bool      // past the throttle
	fresh    *recorder // the response of this request's own attempt, once it may be sent
	refusal  error     // the error that fresh shows, if any
}

type requestKey struct{}

// OrderOf returns the order that a guarded handler is running for. Under a token it has the signed
// terms. Otherwise Number is the key or order number, "" if there is none, and Payer is the caller.
func OrderOf(ctx context.Context) token.Order {
	if req, ok := ctx.Value(requestKey{}).(*request); ok {
		return req.order
	}
	return token.Order{}
}

// identify reads the request, and works out who sent it and under which key or order number.
func (g *guarded) identify(req *request) (err error) {
	if req.order.Payer, req.owner, err = g.callerOf(req.r); err != nil {
		return err
	}
	if req.body, err = readBody(req.r, g.config.MaxRequestBytes); err != nil {
		return err
	}
	source := &g.route.Key
	key, err := source.find(req.r, req.body)
	switch {
	case err != nil:
		return asInvalid(err)
	case key == "" && g.route.Optional:
		return nil
	case key == "":
		return problem.New(problem.KeyMissing, "this request needs %s", source.where)
	case source.isToken:
		req.token = key
		if req.order, err = g.tokens.Verify(req.r.Context(), source.operation, key, req.order.Payer); err != nil {
			return err
		}
	case !storable(key, maxKeyBytes):
		return problem.New(problem.Invalid, "%s must be UTF-8 text of at most %d bytes, without NUL", source.where, maxKeyBytes)
	default:
		req.order.Operation, req.order.Number = source.operation, key
	}
	req.id = ID{Key: req.order.Number, Operation: source.operation}
	if source.operation == "" && !g.config.CallerIsCredential {
		req.id.Scope = req.owner
	}
	if outer := req.outer(); outer != nil && outer.id == req.id {
		req.id = ID{} // An outer guard holds this very claim, and waiting for it would never end.
	}
	return nil
}

func (g *Guard) callerOf(r *http.Request) (caller, owner string, err error) {
	switch caller = g.caller(r); {
	case caller == "":
		return "", "", problem.New(problem.Unauthorized, "the request does not say who the caller is")
	case g.config.CallerIsCredential:
		sum := digestOf([]byte(caller))
		return caller, "credential:" + hex.EncodeToString(sum[:]), nil
	case !storable(caller, maxCallerBytes):
		return "", "", problem.New(problem.Invalid, "the caller's name must be UTF-8 text of at most %d bytes, without NUL", maxCallerBytes)
	}
	return caller, caller, nil
}

// asInvalid gives a code to an error from the route's own function, without showing its text to the client.
func asInvalid(err error) error {
	if err == nil || problem.CodeOf(err) != "" {
		return err
	}
	return problem.Wrap(problem.Invalid, err, "the request cannot be read")
}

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
	if err == io.EOF { //nolint:errorlint // Read returns it bare.
		return body, nil
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, problem.New(problem.TooLarge, "the request body is larger than %d bytes", tooLarge.Limit)
	}
	return nil, problem.Wrap(problem.Invalid, err, "the request body was cut short")
}

// appendSubject appends what every fingerprint covers. The key salts the hash of a guessable body.
func (req *request) appendSubject(dst []byte) []byte {
	dst = appendFramed(appendFramed(appendFramed(dst, req.id.Key), req.r.Method), req.r.URL.EscapedPath())
	dst = appendFramed(appendFramed(dst, req.order.To), req.order.Data)
	return append(strconv.AppendInt(dst, req.order.Amount, 10), ';')
}

func (req *request) exactDigest() digest {
	var buffer [512]byte
	head := appendFramed(req.appendSubject(buffer[:0]), req.r.URL.RawQuery)
	if types := req.r.Header["Content-Type"]; len(types) > 0 {
		head = append(head, types[0]...)
	}
	body := digestOf(req.body)
	return digestOf(append(head, body[:]...))
}

var scratch = sync.Pool{New: func() any { return new([4096]byte) }}

func (req *request) canonicalDigest(f Fingerprint) (digest, error) {
	buffer, _ := scratch.Get().(*[4096]byte)
	defer scratch.Put(buffer)
	covered, err := f.appendCovered(req.appendSubject(buffer[:0]), req.r, req.body)
	return digestOf(covered), asInvalid(err)
}

// target leaves out the query, which may hold secrets.
func (req *request) target() string {
	target := req.r.Method + " " + req.r.URL.EscapedPath()
	return strings.ToValidUTF8(target[:min(len(target), maxTargetBytes)], "")
}

// forHandler returns the request with its body unread. Accept-Encoding goes, because the response
// may be replayed to a client that cannot decode what this one can.
func (req *request) forHandler(parent context.Context) *http.Request {
	r := req.r.WithContext(context.WithValue(parent, requestKey{}, req))
	r.Body = http.NoBody
	if len(req.body) > 0 {
		r.Body = io.NopCloser(bytes.NewReader(req.body))
	}
	if _, asked := r.Header["Accept-Encoding"]; asked {
		r.Header = maps.Clone(r.Header)
		delete(r.Header, "Accept-Encoding")
	}
	return r
}

// outer returns the request as an enclosing guard knows it, or nil.
func (req *request) outer() *request {
	outer, _ := req.r.Context().Value(requestKey{}).(*request)
	return outer
}

// passOn makes response the answer. Its signal goes no further than an enclosing guard.
func (req *request) passOn(response *recorder, signal Outcome) {
	if req.fresh = response; signal != "" && req.outer() != nil {
		Signal(response, signal)
	}
}
