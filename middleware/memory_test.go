package middleware_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/middleware"
	"github.com/debitonce/debitonce/problem"
)

const smallBudget = 2 << 20

// report is a response of a twentieth of smallBudget, written in parts.
func report(w http.ResponseWriter, key string) {
	for part := range 100 {
		fmt.Fprintf(w, "%-1000s", fmt.Sprint(key, "/", part))
	}
}

// crowd runs count requests whose handlers all answer at the same moment, and returns the replies and how many ran.
func crowd(guard *middleware.Guard, count int) (send func(prefix string) ([]reply, int)) {
	var (
		decided *sync.WaitGroup
		ran     atomic.Int64
	)
	h := guard.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ran.Add(1)
		decided.Done()
		decided.Wait()
		report(w, r.Header.Get(middleware.KeyHeader))
	}))
	return func(prefix string) ([]reply, int) {
		decided = new(sync.WaitGroup)
		decided.Add(count)
		ran.Store(0)
		return atOnce(count, func(i int) reply {
			got := post(h, fmt.Sprint(prefix, i), "")
			if got.code() == problem.Unavailable {
				decided.Done()
			}
			return got
		}), int(ran.Load())
	}
}

func TestLargeResponsesShedNewWorkAndNeverAResult(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, env *testenv.Env) {
		const count = 40
		guard := instance(t, env, middleware.Config{MemoryBytes: smallBudget, CacheBytes: -1})
		send := crowd(guard, count)
		// Nothing tells yet how large they are, so all run, with twice the budget between them.
		first, ran := send("cold-")
		if ran != count {
			t.Fatalf("%d ran", ran)
		}
		for i, got := range first {
			if got.wantFresh(t, http.StatusOK); len(got.body) != 100_000 || !strings.Contains(got.body, fmt.Sprintf("cold-%d/99", i)) {
				t.Fatalf("request %d got %d bytes", i, len(got.body))
			}
			post(guard.Wrap(&counter{}), fmt.Sprint("cold-", i), "").wantReplayOf(t, got)
		}
		second, ran := send("warm-")
		shed := 0
		for _, got := range second {
			if got.status != http.StatusOK {
				got.wantCode(t, problem.Unavailable)
				shed++
			}
		}
		if ran == 0 || ran > count/4 || ran+shed != count || guard.MemoryUsed() != 0 {
			t.Errorf("%d ran, %d were shed, and %d bytes are still held", ran, shed, guard.MemoryUsed())
		}
		if _, unknown, err := middleware.NewRecords(env.DB).OldestUnknown(t.Context()); unknown != 0 || err != nil {
			t.Errorf("%d unknown outcomes; %v", unknown, err)
		}
	})
}

func TestAResultIsKeptEvenWithoutATemporaryDirectory(t *testing.T) {
	guard := instance(t, testenv.SQLite(t), middleware.Config{MemoryBytes: smallBudget})
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	replies, _ := crowd(guard, 40)("k-")
	for i, got := range replies {
		post(guard.Wrap(&counter{}), fmt.Sprint("k-", i), "").wantReplayOf(t, got)
	}
}

func TestResultsOutlastAnOutageWhateverTheirSize(t *testing.T) {
	t.Parallel()
	const count = 30
	direct := testenv.Postgres(t)
	env, link := direct.RelayDB(t)
	var entered sync.WaitGroup
	entered.Add(count)
	down := sync.OnceFunc(link.Refuse)
	guard := instance(t, env, middleware.Config{MemoryBytes: smallBudget})
	h := guard.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		entered.Done()
		entered.Wait()
		down()
		report(w, r.Header.Get(middleware.KeyHeader))
	}))
	heal := sync.OnceFunc(link.Heal)
	atOnce(count, func(i int) reply { defer heal(); return post(h, fmt.Sprint(i), "") })
	for i := range count {
		testenv.Eventually(t, "the result to be stored", func() bool { return post(h, fmt.Sprint(i), "").replayed() })
	}
	testenv.Eventually(t, "the budget to be free", func() bool { return guard.MemoryUsed() == 0 })
}

func TestStalledUploadsAreShedAndSmallRequestsGoOn(t *testing.T) {
	t.Parallel()
	const count, size, admitted = 20, 128 << 10, 4
	guard := instance(t, testenv.SQLite(t), middleware.Config{MemoryBytes: smallBudget})
	h, replies := guard.Wrap(&counter{}), make(chan reply)
	stalled, end := io.Pipe()
	for i := range count {
		r := newRequest("/charge", fmt.Sprint(i), "")
		r.Body, r.ContentLength = io.NopCloser(io.MultiReader(strings.NewReader(strings.Repeat("x", size-1)), stalled)), size
		go func() { replies <- serve(h, r) }()
	}
	for range count - admitted {
		(<-replies).wantCode(t, problem.Unavailable)
	}
	post(h, "small", strings.Repeat("x", 20<<10)).wantFresh(t, http.StatusCreated)
	end.CloseWithError(io.ErrUnexpectedEOF)
	for range admitted {
		(<-replies).wantCode(t, problem.Invalid)
	}
	post(h, "large", strings.Repeat("x", size)).wantFresh(t, http.StatusCreated)
}

// watchedWriter tells how much of the budget is taken while a response is sent.
type watchedWriter struct {
	*httptest.ResponseRecorder
	guard *middleware.Guard
	used  int
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	w.used = w.guard.MemoryUsed()
	return len(data), nil
}

func TestAReplayFromTheCacheCountsAgainstTheBudget(t *testing.T) {
	t.Parallel()
	guard := instance(t, testenv.SQLite(t), middleware.Config{})
	h := guard.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { report(w, "k") }))
	size := len(post(h, "k", "").body)
	w := &watchedWriter{ResponseRecorder: httptest.NewRecorder(), guard: guard}
	if h.ServeHTTP(w, newRequest("/charge", "k", "")); w.used < size {
		t.Errorf("%d bytes were counted for a response of %d", w.used, size)
	}
}

func TestSortingABodysMembersCountsAgainstTheBudget(t *testing.T) {
	t.Parallel()
	guard, used := instance(t, testenv.SQLite(t), middleware.Config{}), 0
	route := middleware.Route{Fingerprint: middleware.FingerprintFunc(func(*http.Request, []byte) ([]byte, error) {
		used = guard.MemoryUsed()
		return nil, nil
	})}
	body := "[" + strings.Repeat("{},", 10_000) + "{}]"
	if post(guard.With(route).Wrap(&counter{}), "k", body).wantFresh(t, http.StatusCreated); used < 20*len(body) {
		t.Errorf("%d bytes were counted for a body of %d", used, len(body))
	}
}
