package ledger

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"

	"github.com/debitonce/debitonce/problem"
)

// canonicalMetadata rewrites a JSON object so that member order and spacing
// make no difference. Numbers keep their digits. An empty object becomes "".
func canonicalMetadata(raw json.RawMessage) (string, error) {
	if len(raw) == 0 {
		return "", nil
	}
	if len(raw) > MaxMetadataBytes {
		return "", problem.New(problem.TooLarge, "metadata has %d bytes; the limit is %d", len(raw), MaxMetadataBytes)
	}
	var object map[string]any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if !utf8.Valid(raw) || !json.Valid(raw) || decoder.Decode(&object) != nil {
		return "", problem.New(problem.Invalid, "metadata must be a JSON object in UTF-8")
	}
	if len(object) == 0 {
		return "", nil
	}
	if depth(object) > MaxMetadataDepth {
		return "", problem.New(problem.Invalid, "metadata is nested more than %d deep", MaxMetadataDepth)
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(object)
	return string(bytes.TrimSpace(text.Bytes())), err
}

func depth(value any) int {
	deepest := 0
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			deepest = max(deepest, depth(member))
		}
	case []any:
		for _, element := range value {
			deepest = max(deepest, depth(element))
		}
	default:
		return 0
	}
	return deepest + 1
}
