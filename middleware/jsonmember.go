package middleware

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/debitonce/debitonce/problem"
)

// jsonValue returns the string or number at path, or "" if it is absent or null.
func jsonValue(body []byte, path []string) (string, error) {
	if len(body) == 0 {
		return "", nil
	}
	if !json.Valid(body) {
		return "", problem.New(problem.Invalid, "the body is not valid JSON")
	}
	j := jsonWalker{text: body}
	for _, name := range path {
		if found, err := j.seek(name); !found {
			return "", err
		}
	}
	switch j.peek() {
	case 'n':
		return "", nil
	case '{', '[', 't', 'f':
	default:
		// 7, 7.0 and 7e0 would be three orders here and one to the handler.
		if value, isString := j.scalar(); isString || !bytes.ContainsAny(value, ".eE") {
			return string(value), nil
		}
	}
	return "", problem.New(problem.Invalid, "the JSON member %s must be a string or a whole number", strings.Join(path, "."))
}

// seek moves into the next value, to its member or element called name. A member given twice is
// refused, in any letter case, because encoding/json would hand the handler the other one.
func (j *jsonWalker) seek(name string) (bool, error) {
	open := j.peek()
	if open != '{' && open != '[' {
		return false, nil
	}
	j.at++
	found, alike := -1, 0
	for index := 0; j.more(); index++ {
		var label string
		if open == '{' {
			text, _ := j.scalar()
			label = string(text)
		} else {
			label = strconv.Itoa(index)
		}
		if strings.EqualFold(label, name) {
			alike++
			found = j.at
		}
		j.skip()
	}
	if alike > 1 {
		return false, problem.New(problem.Invalid, "the JSON member %s is given more than once", name)
	}
	j.at = found
	return alike == 1, nil
}
