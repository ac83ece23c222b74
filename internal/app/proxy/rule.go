package proxy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/debitonce/debitonce/middleware"
)

// parseRule reads tests joined by & (and) and by commas (or), as in "200&json:state=paid,201".
func parseRule(text string) (middleware.Rule, error) {
	var choices [][]middleware.Rule
	for choice := range strings.SplitSeq(text, ",") {
		var tests []middleware.Rule
		for escaped := range strings.SplitSeq(choice, "&") {
			term, err := url.PathUnescape(escaped)
			test := parseTest(term)
			if err != nil || test == nil {
				return nil, fmt.Errorf("%q is none of 200, 2xx, body:TEXT, body=TEXT, json:PATH=VALUE and header:NAME=TEXT (write %% as %%25)", escaped)
			}
			tests = append(tests, test)
		}
		choices = append(choices, tests)
	}
	return func(response middleware.Response) bool {
		return slices.ContainsFunc(choices, func(tests []middleware.Rule) bool {
			return all(tests, func(test middleware.Rule) bool { return test(response) })
		})
	}, nil
}

var statusTest = regexp.MustCompile(`^[2-5](\d\d|xx)$`)

func parseTest(term string) middleware.Rule {
	if statusTest.MatchString(term) {
		prefix := strings.TrimSuffix(term, "xx")
		return func(r middleware.Response) bool {
			const abandoned = 499 // The work was cancelled midway, so unlike other 4xx it may have acted.
			return strings.HasPrefix(strconv.Itoa(r.Status), prefix) && (r.Status != abandoned || prefix == term)
		}
	}
	if whole, found := strings.CutPrefix(term, "body="); found {
		return func(r middleware.Response) bool { return string(bytes.TrimSpace(r.Body)) == whole }
	}
	kind, text, _ := strings.Cut(term, ":")
	name, value, _ := strings.Cut(text, "=")
	switch {
	case kind == "body" && text != "":
		return middleware.BodyContains(text)
	case kind == "json" && name != "" && value != "":
		path := strings.Split(name, ".")
		return func(r middleware.Response) bool { return memberIs(r.Body, path, value) }
	case kind == "header" && checkName(name) == nil && value != "":
		return func(r middleware.Response) bool { return strings.HasPrefix(r.Header.Get(name), value) }
	}
	return nil
}

// memberIs compares a string by its text, and any other value as it is written.
func memberIs(document json.RawMessage, path []string, want string) bool {
	for _, name := range path {
		var (
			members  map[string]json.RawMessage
			elements []json.RawMessage
		)
		if json.Unmarshal(document, &members) == nil {
			document = members[name]
		} else if i, err := strconv.Atoi(name); err == nil && json.Unmarshal(document, &elements) == nil && i >= 0 && i < len(elements) {
			document = elements[i]
		} else {
			return false
		}
	}
	var text string
	return string(document) == want || json.Unmarshal(document, &text) == nil && text == want
}
