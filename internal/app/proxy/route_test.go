package proxy

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/debitonce/debitonce/middleware"
)

// routed returns the route of a request given as "METHOD TARGET", then optionally a header and a body, parted by |.
func routed(t *testing.T, p *Proxy, text string) int {
	parts := append(strings.Split(text, "|"), "Accept: */*", "")
	body := parts[2]
	wire := fmt.Sprintf("%s HTTP/1.1\r\nHost: shop.test\r\n%s\r\nContent-Length: %d\r\n\r\n%s", parts[0], parts[1], len(body), body)
	r := must(http.ReadRequest(bufio.NewReader(strings.NewReader(wire))))
	route := must(p.routeOf(r))
	if left := string(must(io.ReadAll(r.Body))); left != body {
		t.Errorf("%s: the body became %q", text, left)
	}
	return route
}

func TestOtherSpellingsAreGuarded(t *testing.T) {
	p := &Proxy{config: Config{
		Routes: must(ParseRoutes([]string{"POST /v1/charge", "PUT /orders/{id}/pay", "/pay.php", "get /return", "/api/*"})),
		Except: []Pattern{must(ParsePattern("POST /api/public/*"))},
		Guard:  middleware.Config{MaxRequestBytes: 1000},
	}}
	const form = "|Content-Type: application/x-www-form-urlencoded|"
	for want, requests := range map[int][]string{
		0: {
			"POST /v1/charge", "POST /v1/charge/", "POST //v1//charge", "POST /V1/Charge", "POST /v1/%63harge", "POST /v1/%2563harge",
			"POST /v1%2Fcharge", `POST /v1\charge`, "POST /v1/./charge", "POST /v1/x/../charge", "POST /../v1/charge", "POST /v1/x/%2e%2e/charge",
			"POST /v1/x/..;/charge", "POST /v1;a=b/charge;jsessionid=1", "POST /v1/charge.json", "POST /v1/charge.", "POST /v1/charge%20",
			"POST /v1/charge%00x", "POST /v1/charge#x", "POST /v1/charge?x=1", "POST http://shop.test/v1/charge", "POST /index.php/v1/charge",
			"post /v1/charge", "GET /v1/charge?_method=post", "GET /v1/charge|X-HTTP-Method-Override: POST", "POST /api/public/../../v1/charge",
			"POST /v1/charge|X-HTTP-Method-Override: GET",
		},
		1: {
			"PUT /orders/7/pay", "PUT /orders/a%2Fb/pay", "PUT /orders/../pay", "POST /orders/7/pay?_method=PUT",
			"POST /orders/7/pay" + form + "a=1&_method=put", `POST /orders/7/pay|Content-Type: application/json|{"_method":"PUT"}`,
		},
		2: {"POST /pay.php", "DELETE /pay.php/anything"},
		3: {"GET /return", "HEAD /return"},
		4: {"POST /api", "PATCH /api/a/b", "PURGE /api/a", "POST /api/public/../charge", "POST /api/public/%2e%2e/charge", "POST /api/public/a?_method=DELETE"},
		-1: {
			"GET /v1/charge", "PUT /v1/charge", "POST /v1/charges", "POST /v1/charge/7", "POST /v1", "POST /", "OPTIONS *", "GET /api/a", "POST /apis",
			"POST /api/public/login", "POST /orders/7/pay" + form + "payment_method=card",
		},
	} {
		for _, request := range requests {
			if got := routed(t, p, request); got != want {
				t.Errorf("%s: route %d, want %d", request, got, want)
			}
		}
	}
}

func TestBadRoutesNameTheirFault(t *testing.T) {
	for routes, want := range map[string]string{
		"":                                     "starts with /",
		"POST charge":                          "starts with /",
		"/a?b=1":                               "no query",
		"PSOT /a":                              "not one of the methods",
		"/orders/:id":                          "no wildcard",
		"/orders/<id>":                         "no wildcard",
		"/orders/{id...}":                      "no wildcard",
		"/orders/*/pay":                        "no wildcard",
		"/a repeatable=false":                  "takes no value",
		"/a throtle=2s":                        "the options are",
		"/a throttle=2":                        "with a unit",
		"/a done=200 done=201":                 "twice",
		"/a done=paid":                         "none of",
		"/a done=200,":                         "none of",
		"/a key=form:k":                        "header:NAME",
		"/a ignore=a only=b":                   "not both",
		"/a caller=provider":                   "only with order",
		"/a order=xml:n, operation=p done=200": "one or more names",
		"/a order=form:n,form:m operation=p done=200": "leave the kind off",
		"/a order=form:n done=200":                    "needs operation",
		"/a order=form:n operation=p":                 "needs done",
		"/a order=path:n operation=p done=200":        "no {n}",
		"/a order=n operation=p done=200":             "comes from",
		"/v1/*;POST /v1/pay repeatable":               "never apply",
	} {
		if _, err := ParseRoutes(strings.Split(routes, ";")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", routes, err, want)
		}
	}
	if _, err := ParseRoutes([]string{"POST /v1/pay", "/v1/pay", "/v1/{any}", "/v1/*", "GET /v1/pay"}); err != nil {
		t.Error(err)
	}
}

func TestBadUpstreams(t *testing.T) {
	for _, text := range []string{"", "localhost:3000", "http://127.0.0.1:", "http://user:secret@shop.test", "http://shop.test/?a=1"} {
		if _, err := ParseUpstream(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestRules(t *testing.T) {
	const body = `{"state":"not paid","ok":false,"items":[{"n":7}]}`
	response := middleware.Response{Status: 303, Header: http.Header{"Location": {"/receipts/7"}}, Body: []byte(body + "\n")}
	for rule, want := range map[string]bool{
		"303": true, "3xx": true, "2xx": false, "200,303": true, "303&body:declined": false, "200&body:paid,303&body:not%20paid": true,
		"json:state=paid": false, "json:state=not%20paid": true, "json:ok=false": true, "json:items.0.n=7": true, "json:items.1.n=7": false,
		"json:missing=null": false, "header:location=/receipts/": true, "header:Location=/login": false, "body=": false,
		"body=" + strings.NewReplacer(",", "%2C").Replace(body): true,
	} {
		if got := must(parseRule(rule))(response); got != want {
			t.Errorf("%s: got %t", rule, got)
		}
	}
	if abandoned := (middleware.Response{Status: 499}); must(parseRule("4xx"))(abandoned) || !must(parseRule("499"))(abandoned) {
		t.Error("499 must match only by its number")
	}
}

func FuzzRoute(f *testing.F) {
	f.Add("POST /a/{b} order=path:b operation=p done=2xx&json:a=b", "/a/%2e%2e/b;c")
	f.Fuzz(func(t *testing.T, text, path string) {
		route, err := parseRoute(text)
		for _, reading := range readings(path) {
			if err == nil && route.is(reading) && !route.mayBe(reading) {
				t.Fatalf("%q is %q, yet is not guarded", path, text)
			}
		}
	})
}
