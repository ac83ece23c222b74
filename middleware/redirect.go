package middleware

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// A client follows a 307 or 308 by sending the same request, with the same key, to another address. Whoever
// redirected may have acted first, so the redirect is stored like any response. The request that follows it is
// a further step under the key, with a record of its own. Each step runs once, and each address replays.

const (
	maxRedirects = 9
	// stepMark sets a step's number apart from the caller in ID.Scope.
	stepMark = "\nredirect "
)

func stepScope(caller string, step int) string { return caller + stepMark + strconv.Itoa(step) }

// nextStep names the record of the request that follows id's redirect.
func nextStep(id ID) ID {
	caller, number, _ := strings.Cut(id.Scope, stepMark)
	step, _ := strconv.Atoi(number) // The first record has none.
	id.Scope = stepScope(caller, step+1)
	return id
}

// keepsMethod includes 301, which clients may follow either way.
func keepsMethod(status int) bool {
	return status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect || status == http.StatusMovedPermanently
}

// followRedirects takes req from the key's first record to that of the step that it is.
func (g *guarded) followRedirects(req *request, first *record) (_ *record, err error) {
	for step := 1; step <= maxRedirects && req.wasRedirectedBy(first); step++ {
		req.id.Scope, req.admitted = stepScope(req.named.Scope, step), true
		if first.leadsTo(req.path()) {
			if first, err = g.takeTurn(req); err != nil {
				return nil, err
			}
			continue
		}
		// It may be at the end of a longer chain, whose steps are all on record.
		next, err := g.table.find(req.r.Context(), req.id)
		if next == nil || !req.wasRedirectedBy(next) {
			return first, err
		}
		first = next
	}
	return first, nil
}

// wasRedirectedBy reports whether first is the caller's own redirect, from another address than req's.
func (req *request) wasRedirectedBy(first *record) bool {
	return req.fresh == nil && first != nil && first.state == Done && keepsMethod(first.status) && req.id.Operation == "" &&
		req.owns(first) && first.target != req.target()
}

func (r *record) leadsTo(path string) bool {
	if len(r.response) == 0 {
		return false
	}
	header := http.Header{}
	decodeResponse(r.response, header)
	_, from, _ := strings.Cut(r.target, " ")
	to := resolveLocation(from, header)
	arrived, _ := url.PathUnescape(path)
	return to != nil && to.Path == arrived
}

// resolveLocation returns where a response to a request for the path leads, or nil.
func resolveLocation(path string, header http.Header) *url.URL {
	from, err := url.ParseRequestURI(path)
	if err != nil || header.Get("Location") == "" {
		return nil
	}
	to, _ := from.Parse(header.Get("Location"))
	return to
}

// correctsAddress reports a redirect that only respells the request's own address, as a router does before
// any handler runs. A step could not follow it: the path is the same, or else an order number has only one record.
func (req *request) correctsAddress(response Response) bool {
	if !keepsMethod(response.Status) {
		return false
	}
	to := resolveLocation(req.path(), response.Header)
	switch {
	case to == nil || to.RawQuery != req.r.URL.RawQuery:
		return false
	case to.EscapedPath() == req.path(): // To https, or to the site's own name.
		return to.Host != "" && !req.cameTo(to) && response.Status != http.StatusTemporaryRedirect
	}
	return req.id.Operation != "" && to.EscapedPath() == toggleSlash(req.path())
}

// cameTo reports whether the client sent the request to this scheme and host, as far as gateways tell.
func (req *request) cameTo(site *url.URL) bool {
	outermost := func(header string) string {
		first, _, _ := strings.Cut(req.r.Header.Get(header), ",")
		return strings.TrimSpace(first)
	}
	scheme, defaultPort := "http", ":80"
	if req.r.TLS != nil || strings.EqualFold(outermost("X-Forwarded-Proto"), "https") {
		scheme, defaultPort = "https", ":443"
	}
	host := cmp.Or(outermost("X-Forwarded-Host"), req.r.Host)
	return cmp.Or(site.Scheme, scheme) == scheme && strings.EqualFold(strings.TrimSuffix(site.Host, defaultPort), strings.TrimSuffix(host, defaultPort))
}

func toggleSlash(path string) string {
	if bare, found := strings.CutSuffix(path, "/"); found {
		return bare
	}
	return path + "/"
}
