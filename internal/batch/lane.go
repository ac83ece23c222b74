package batch

import (
	"slices"
	"time"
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
	size  int // of the batch in hand
	began time.Time
	stuck bool
}

func (q *Queue[In, Out]) work() {
	var self lane
	watchdog := time.AfterFunc(stuckAfter, func() { q.giveUp(&self) })
	defer watchdog.Stop()
	for {
		calls, left := q.next(&self)
		if calls == nil {
			return
		}
		watchdog.Reset(stuckAfter)
		q.cfg.Hooks.Batch(q.cfg.Name, len(calls), left)
		q.finish(calls)
	}
}

// next ends the lane's batch and takes its next, or closes the lane.
func (q *Queue[In, Out]) next(self *lane) (calls []*Call[In, Out], left int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.running -= self.size
	self.size, self.began = 0, time.Now()
	if self.stuck {
		q.stuck--
		return nil, 0
	}
	q.dropStale(self.began)
	if len(q.waiting) == 0 {
		q.lanes--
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

// giveUp frees the lane of a batch that has run too long.
func (q *Queue[In, Out]) giveUp(self *lane) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if self.size == 0 || time.Since(self.began) < stuckAfter || q.stuck >= maxStuck {
		return
	}
	q.running -= self.size
	self.size, self.stuck = 0, true
	q.stuck++
	q.lanes--
	q.openLane()
}
