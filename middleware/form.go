package middleware

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"

	"github.com/debitonce/debitonce/problem"
)

const maxFormParts = 10000

// parseForm returns the fields of a form body, or nil for a body of another type. Unlike
// Request.ParseForm it leaves the request as it was, for the handler or the upstream to read.
// The value of a file is its name, a NUL, and its content.
func parseForm(r *http.Request, body []byte) (url.Values, error) {
	mediaType, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch mediaType {
	case "application/x-www-form-urlencoded":
		return url.ParseQuery(string(body))
	case "multipart/form-data":
		return parseMultipart(multipart.NewReader(bytes.NewReader(body), params["boundary"]))
	}
	return nil, nil
}

func parseMultipart(parts *multipart.Reader) (url.Values, error) {
	fields := url.Values{}
	for range maxFormParts + 1 {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means that the body was cut short
			return fields, nil
		}
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return nil, err
		}
		value := string(content)
		if file := part.FileName(); file != "" {
			value = file + "\x00" + value
		}
		fields.Add(part.FormName(), value)
	}
	return nil, errors.New("more than 10,000 parts")
}

func formValue(r *http.Request, body []byte, name string) (string, error) {
	form, formErr := parseForm(r, body)
	query, queryErr := url.ParseQuery(r.URL.RawQuery)
	if err := errors.Join(formErr, queryErr); err != nil {
		return "", problem.New(problem.Invalid, "the form cannot be read: %.200s", err.Error())
	}
	return onlyValue(append(form[name], query[name]...), name)
}
