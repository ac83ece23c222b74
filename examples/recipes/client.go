package recipes

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// post sends a payment until its answer is final. After an error, it may or may not have been made.
func post(ctx context.Context, client *http.Client, url, key string, body []byte) (status int, answer []byte, _ error) {
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 10*time.Second) {
		r, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return 0, nil, err
		}
		r.Header.Set("Idempotency-Key", key)
		response, err := client.Do(r)
		if err == nil {
			answer, err = io.ReadAll(response.Body)
			_ = response.Body.Close()
		}
		if err == nil && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden) {
			return 0, nil, fmt.Errorf("%s, which says nothing of an earlier try; sign in, and send key %s again", response.Status, key)
		}
		if err == nil && isFinal(response.StatusCode, answer) {
			return response.StatusCode, answer, nil
		}
		select {
		case <-ctx.Done():
			return 0, nil, fmt.Errorf("the outcome is unknown; send key %s again later: %w", key, ctx.Err())
		case <-time.After(pause):
		}
	}
}

func isFinal(status int, answer []byte) bool {
	var failure struct{ Code string }
	_ = json.Unmarshal(answer, &failure) // A gateway's error page has no code.
	return status < 500 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests && failure.Code != "in_progress"
}
