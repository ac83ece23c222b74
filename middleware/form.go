package middleware

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"

	"github.com/debitonce/debitonce/problem"
)

const maxFormParts = 10000

// parseForm returns the fields of a form body, or nil for a body of another type. Unlike
// Request.ParseForm it leaves the request as it was, for the handler or the upstream to read.
// The value of a file is its name, a NUL, and the hash of its content.
func parseForm(r *http.Request, body []byte) (url.Values, error) {
	if bodyWasRead(r, body) {
		return parsedForm(r)
	}
	mediaType, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch mediaType {
	case "application/x-www-form-urlencoded":
		return url.ParseQuery(string(body))
	case "multipart/form-data":
		return parseMultipart(multipart.NewReader(bytes.NewReader(body), params["boundary"]))
	}
	return nil, nil
}

// parsedForm returns the fields that an outer handler has parsed, in the same form.
func parsedForm(r *http.Request) (url.Values, error) {
	if r.MultipartForm == nil {
		return r.PostForm, nil
	}
	fields := url.Values(http.Header(r.MultipartForm.Value).Clone())
	for name, files := range r.MultipartForm.File {
		for _, header := range files {
			file, err := header.Open()
			if err != nil {
				return nil, err
			}
			value, err := fileValue(header.Filename, file)
			if err := errors.Join(err, file.Close()); err != nil {
				return nil, err
			}
			fields.Add(name, value)
		}
	}
	return fields, nil
}

func fileValue(name string, content io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	return name + "\x00" + string(hash.Sum(nil)), err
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
		value := string(content)
		if file := part.FileName(); file != "" && err == nil {
			value, err = fileValue(file, bytes.NewReader(content))
		}
		if err != nil {
			return nil, err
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
	return onlyValue(slices.Concat(form[name], query[name]), name)
}
