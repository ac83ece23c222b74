package batch

import (
	"runtime"
	"slices"
	"time"

	"github.com/debitonce/debitonce/internal/lib/notify"
)

// openLane starts a worker if there is a lane free and enough to fill it. A
// further lane opens only for as many calls as are running: sooner, it would
// spend a whole commit on the first straggler. The caller holds q.mu.
func (q *Queue[In, Out]) openLane() {
	if len(q.waiting) == 0 || q.lanes >= q.cfg.Lanes {
		return
	}
	if q.lanes == 0 || len(q.waiting) >= max(q.running, 1) || q.weight >= q.cfg.MaxBatch {
		q.lanes++
		q.workers.Go(q.work)
	}
}

// lane is a worker's state, guarded by q.mu.
type lane struct {
	size     int // of the batch in hand
	began    time.Time
	watchdog *time.Timer
	stuck    bool
	ended    bool
}

func (q *Queue[In, Out]) work() {
	var self lane
	for {
		calls, left := q.next(&self)
		if calls == nil {
			return
		}
		notify.Batch(q.cfg.Hooks, q.cfg.Name, len(calls), left)
		q.finish(calls)
		if len(calls) > 1 {
			runtime.Gosched() // Callers that are ready to run then join the next batch, which spares a commit.
		}
	}
}

// next ends the lane's batch and takes its next, or closes the lane.
func (q *Queue[In, Out]) next(self *lane) (calls []*Call[In, Out], left int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.running -= self.size
	self.size, self.began = 0, time.Now()
	if self.watchdog == nil {
		self.watchdog = time.AfterFunc(stuckAfter, func() { q.watch(self) })
	} else {
		self.watchdog.Reset(stuckAfter)
	}
	q.dropStale(self.began)
	if self.stuck || len(q.waiting) == 0 {
		self.ended = true
		self.watchdog.Stop()
		if self.stuck {
			q.stuck--
		} else {
			q.lanes--
		}
		return nil, 0
	}
	count, weight := 1, q.waiting[0].weight
	for count < len(q.waiting) && weight+q.waiting[count].weight <= q.cfg.MaxBatch {
		weight += q.waiting[count].weight
		count++
	}
	calls = slices.Clone(q.waiting[:count])
	q.waiting = slices.Delete(q.waiting, 0, count)
	q.weight -= weight
	q.running += count
	self.size = count
	return calls, len(q.waiting)
}

// watch frees the lane of a batch that has run too long. While the batch goes
// on, it also answers the calls that have waited too long behind it.
func (q *Queue[In, Out]) watch(self *lane) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	if self.ended || now.Sub(self.began) < stuckAfter {
		return
	}
	self.watchdog.Reset(stuckAfter)
	q.dropStale(now)
	if !self.stuck && q.stuck < maxStuck {
		q.running -= self.size
		self.size, self.stuck = 0, true
		q.stuck++
		q.lanes--
		q.openLane()
	}
}
