package middleware_test

import (
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/middleware"
)

func TestALargeResponseIsStoredSmallerAndReplayedAsItWas(t *testing.T) {
	t.Parallel()
	noise := make([]byte, 100_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	cases := map[string]struct {
		body      string
		mostBytes int
	}{
		"repeats": {strings.Repeat("{\"amount\":4250},\n\n", 10_000), 1000},
		"half":    {string(noise[:50_000]) + strings.Repeat("x", 50_000), 55_000},
		"noise":   {string(noise), 100_100},
		"small":   {"plain", 100},
	}
	testenv.EachDatabase(t, func(t *testing.T, env *testenv.Env) {
		first, other := instance(t, env, middleware.Config{}), instance(t, env, middleware.Config{})
		for prefix, guarded := range map[string]mode{"wrap-": wrapped, "atomic-": atomically} {
			for name, c := range cases {
				handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Debitonce-Compressed", "1")
					w.Header().Set("X-Report", name)
					_, _ = io.WriteString(w, c.body)
				})
				answer := post(guarded(first.With(byKey), handler), prefix+name, "").wantFresh(t, http.StatusOK)
				for _, guard := range []*middleware.Guard{first, other, other} {
					repeat := post(guarded(guard.With(byKey), handler), prefix+name, "")
					if repeat.wantReplayOf(t, answer); repeat.body != c.body || repeat.header.Get("X-Report") != name || repeat.header.Get("Content-Encoding") != "" {
						t.Errorf("%s%s: got %v", prefix, name, repeat)
					}
				}
				var size int
				if err := env.DB.Get(&size, `SELECT length(response) FROM debitonce_requests WHERE key = '`+prefix+name+`'`); err != nil || size > c.mostBytes {
					t.Errorf("%s%s takes %d bytes, want at most %d: %v", prefix, name, size, c.mostBytes, err)
				}
			}
		}
	})
}
