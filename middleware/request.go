package middleware

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/debitonce/debitonce/internal/lib/admit"
	"github.com/debitonce/debitonce/internal/lib/unguarded"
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
	route   *Route

	share        admit.Share
	responseRoom int // the part of share that is kept for the response

	named       ID     // by the request itself
	id          ID     // named, or a later step after a redirect; zero if the request runs without a key
	owner       string // the caller, as it is stored
	formerOwner string // a credential as the first release stored it
	token       string
	order       token.Order
	exact       digest // of the bytes as sent, which is quick
	digest      digest // of the canonical form, which is stored
	contentHash int64  // the same without the key, by which support finds one request under two keys

	admitted bool      // past the throttle
	fresh    *recorder // the response of this request's own attempt, once it may be sent
	refusal  error     // the error that fresh shows, if any
	// innerNotDone says that a guard inside the handler did nothing, and invited a retry.
	innerNotDone atomic.Bool
}

type requestKey struct{}

// OrderOf returns the order that a guarded handler is running for. Under a token it has the signed
// terms, and its Transfer is ready for the ledger. Otherwise Number is the key or order number, "" if there is none, and Payer is the caller.
func OrderOf(ctx context.Context) token.Order {
	if req, ok := ctx.Value(requestKey{}).(*request); ok {
		return req.order
	}
	order, _ := ctx.Value(unguarded.OrderKey{}).(token.Order)
	return order
}

// identify reads the request, and works out who sent it and under which key or order number.
func (g *guarded) identify(req *request) (err error) {
	if err := g.identifyCaller(req); err != nil {
		return err
	}
	if req.body, err = req.share.ReadBody(req.w, req.r, nil, g.config.MaxRequestBytes, bodyCost); err != nil {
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
			return g.tokenRefusal(err)
		}
	case !storable(key, maxKeyBytes):
		return problem.New(problem.Invalid, "%s must be UTF-8 text of at most %d bytes, without NUL", source.where, maxKeyBytes)
	default:
		req.order.Operation, req.order.Number = source.operation, key
	}
	req.id = ID{Key: req.order.Number, Operation: source.operation}
	if source.operation != "" {
		if req.id.Scope, err = g.identifyAttempt(req); err != nil {
			return err
		}
	} else if req.id.Scope, err = g.scopeOfKey(req); err != nil {
		return err
	}
	req.named = req.id
	if outer := req.outer(); outer != nil && outer.named == req.named {
		req.id = ID{} // An outer guard holds this very claim, and waiting for it would never end.
	}
	return nil
}

var errOtherCredential = problem.New(problem.OtherCredential, "this token was not issued under this credential for this operation; its order may have been paid under another")

// tokenRefusal never says "nothing was charged" where callers are credentials: the signature
// fails alike for a forged token and for that of an order paid before the credential was rotated.
func (g *Guard) tokenRefusal(err error) error {
	if g.config.CallerIsCredential && problem.CodeOf(err) == problem.TokenInvalid {
		return errOtherCredential
	}
	return err
}

// asInvalid gives a code to an error from the route's own function, without showing its text to the client.
func asInvalid(err error) error {
	if err == nil || problem.CodeOf(err) != "" {
		return err
	}
	return problem.Wrap(problem.Invalid, err, "the request cannot be read")
}

// path is as the client sent it: http.StripPrefix can make /charge/7 and /refund/7 alike in r.URL.
func (req *request) path() string {
	if path, _, _ := strings.Cut(req.r.RequestURI, "?"); strings.HasPrefix(path, "/") {
		return path
	}
	return req.r.URL.EscapedPath()
}

// target leaves out the query, which may hold secrets.
func (req *request) target() string {
	target := req.r.Method + " " + req.path()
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
	req.fresh = response
	if signal == NotDone {
		req.tellOuterNotDone()
	} else if signal != "" && req.outer() != nil {
		Signal(response, signal)
	}
}

// tellOuterNotDone is no signal, since the enclosing guard's handler may have acted before it came here.
func (req *request) tellOuterNotDone() {
	if outer := req.outer(); outer != nil {
		outer.innerNotDone.Store(true)
	}
}
