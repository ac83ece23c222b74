package batch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/debitonce/debitonce/problem"
)

// doubler is a queue whose batches wait for a word on proceed. Tests run on synctest's clock.
type doubler struct {
	*Queue[int, int]
	proceed chan struct{}
	mu      sync.Mutex
	batches [][]int
}

func newDoubler(cfg Config) *doubler {
	d := &doubler{proceed: make(chan struct{})}
	d.Queue = New(func(calls []*Call[int, int]) {
		var inputs []int
		for _, call := range calls {
			call.Out, inputs = 2*call.In, append(inputs, call.In)
		}
		d.mu.Lock()
		d.batches = append(d.batches, inputs)
		d.mu.Unlock()
		<-d.proceed
	}, cfg)
	return d
}

// send returns once the call is queued or answered.
func (d *doubler) send(ctx context.Context, in, weight int) <-chan error {
	result := make(chan error, 1)
	go func() {
		out, err := d.DoWeighted(ctx, in, weight)
		if err == nil && out != 2*in {
			err = errors.New("another call's answer")
		}
		result <- err
	}()
	synctest.Wait()
	return result
}

func (d *doubler) finish(t *testing.T, want ...[]int) {
	t.Helper()
	close(d.proceed)
	d.Close()
	if !slices.EqualFunc(d.batches, want, slices.Equal) {
		t.Errorf("ran %v, want %v", d.batches, want)
	}
}

func want(t *testing.T, code problem.Code, results ...<-chan error) {
	t.Helper()
	for i, result := range results {
		if err := <-result; problem.CodeOf(err) != code || code == "" && err != nil {
			t.Errorf("call %d: got %v, want %q", i, err, code)
		}
	}
}

func TestWaitingCallsShareABatchWithinItsBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, ctx := newDoubler(Config{Lanes: 1, MaxBatch: 3, MaxWaiting: 9}), t.Context()
		accepted := []<-chan error{d.send(ctx, 1, 1), d.send(ctx, 2, 1), d.send(ctx, 3, 2), d.send(ctx, 4, 5), d.send(ctx, 5, 1)}
		want(t, problem.Unavailable, d.send(ctx, 6, 1))
		d.finish(t, []int{1}, []int{2, 3}, []int{4}, []int{5})
		want(t, "", accepted...)
		want(t, problem.Unavailable, d.send(ctx, 7, 1))
	})
}

func TestLeavingIsUnknownOnlyOnceRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler(Config{Lanes: 1})
		ctx, leave := context.WithCancel(t.Context())
		running, waiting := d.send(ctx, 1, 1), d.send(ctx, 2, 1)
		leave()
		want(t, problem.OutcomeUnknown, running)
		want(t, problem.Unavailable, waiting, d.send(ctx, 3, 1))
		d.finish(t, []int{1})
	})
}

func TestStuckBatchesGiveUpTheirLaneWithinBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler(Config{Lanes: 1})
		var stuck []<-chan error
		var batches [][]int
		for i := range 1 + maxStuck {
			stuck, batches = append(stuck, d.send(t.Context(), i, 1)), append(batches, []int{i})
			time.Sleep(stuckAfter + time.Millisecond)
		}
		want(t, problem.Unavailable, d.send(t.Context(), 99, 1))
		d.finish(t, batches...)
		want(t, "", stuck...)
	})
}

func TestPanicIsUnknown(t *testing.T) {
	q := New(func([]*Call[int, int]) { panic("bug") }, Config{})
	defer q.Close()
	for range 3 {
		if _, err := q.Do(t.Context(), 1); problem.CodeOf(err) != problem.OutcomeUnknown {
			t.Fatalf("got %v", err)
		}
	}
}
