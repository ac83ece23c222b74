package database

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
)

// asArrays replaces each column with a PostgreSQL array literal, which lib/pq
// and pgx both pass on unchanged, with or without binary_parameters.
func asArrays(args []any) []any {
	out := slices.Clone(args)
	for i, arg := range args {
		switch column := arg.(type) {
		case []int64:
			out[i] = arrayLiteral(column, func(b []byte, n int64) []byte { return strconv.AppendInt(b, n, 10) })
		case []string:
			out[i] = arrayLiteral(column, appendQuoted)
		case Private:
			out[i] = arrayLiteral(column, appendQuoted)
		case [][]byte:
			out[i] = arrayLiteral(column, func(b, blob []byte) []byte { return hex.AppendEncode(append(b, `\\x`...), blob) })
		}
	}
	return out
}

func arrayLiteral[T any](column []T, appendValue func([]byte, T) []byte) string {
	literal := append(make([]byte, 0, 2+16*len(column)), '{')
	for i, value := range column {
		if i > 0 {
			literal = append(literal, ',')
		}
		literal = appendValue(literal, value)
	}
	return string(append(literal, '}'))
}

func appendQuoted(b []byte, text string) []byte {
	b = append(b, '"')
	for {
		i := strings.IndexAny(text, `"\`)
		if i < 0 {
			return append(append(b, text...), '"')
		}
		b = append(append(b, text[:i]...), '\\', text[i])
		text = text[i+1:]
	}
}

// eachRow calls run for each row of the columns in args, or once if there are none.
func eachRow(args []any, run func([]any) error) error {
	row := slices.Clone(args)
	for n := 0; ; n++ {
		columns := 0
		for i, arg := range args {
			var more bool
			switch column := arg.(type) {
			case []int64:
				row[i], more = element(column, n)
			case []string:
				row[i], more = element(column, n)
			case Private:
				row[i], more = element(column, n)
			case [][]byte:
				var blob []byte
				if blob, more = element(column, n); blob == nil {
					blob = []byte{} // As in an array: empty, not NULL.
				}
				row[i] = blob
			default:
				continue
			}
			if !more {
				return nil
			}
			columns++
		}
		if err := run(row); err != nil || columns == 0 {
			return err
		}
	}
}

func element[T any](column []T, n int) (value T, ok bool) {
	if n >= len(column) {
		return value, false
	}
	return column[n], true
}
