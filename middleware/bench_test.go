package middleware_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/middleware"
)

// sink is a client that reads only the status, so that the figures are the guard's own.
type sink struct {
	header http.Header
	status int
}

func (s *sink) Header() http.Header         { return s.header }
func (s *sink) WriteHeader(status int)      { s.status = status }
func (s *sink) Write(p []byte) (int, error) { return len(p), nil }

// These leave out HTTP itself. make bench has the figures beside their baselines.
func BenchmarkGuard(b *testing.B) {
	for _, c := range []struct {
		name     string
		guarded  mode
		keys     int64
		response int
	}{
		{"wrap/new", wrapped, 1 << 62, 40},
		{"wrap/new-100KB", wrapped, 1 << 62, 100_000},
		{"wrap/replay", wrapped, 100, 40},
		{"atomic/new", atomically, 1 << 62, 40},
	} {
		b.Run(c.name, func(b *testing.B) {
			response := make([]byte, c.response)
			h := c.guarded(instance(b, testenv.Postgres(b), middleware.Config{}).With(byKey), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				_, _ = w.Write(response)
			}))
			var sent atomic.Int64
			b.SetParallelism(128)
			b.ReportAllocs()
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				const body = `{"from":"wallet-1","to":"water-co","amount":4250}`
				w, r, reader := &sink{header: http.Header{}}, newRequest("/charge", "k", body), strings.NewReader("")
				r.Body = io.NopCloser(reader)
				for pb.Next() {
					reader.Reset(body)
					clear(w.header)
					scattered := sent.Add(1) % c.keys * 0x5851f42d4c957f2d
					r.Header[middleware.KeyHeader][0] = strconv.FormatUint(uint64(scattered), 16)
					if h.ServeHTTP(w, r); w.status != http.StatusOK {
						b.Errorf("status %d", w.status)
						return
					}
				}
			})
		})
	}
}
