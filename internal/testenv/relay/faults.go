package relay

import (
	"regexp"
	"slices"
	"time"
)

// Cut closes every open connection. New ones still get through.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for l := range r.links {
		l.cut()
	}
}

// Refuse cuts every connection and hangs up on new ones, until Heal.
func (r *Relay) Refuse() {
	r.mu.Lock()
	r.refusing = true
	r.mu.Unlock()
	r.Cut()
}

// Freeze keeps connections open but passes nothing on, not even a close, until Heal.
func (r *Relay) Freeze() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.thawed == nil {
		r.thawed = make(chan struct{})
	}
}

// Delay holds back everything by d in each direction, until Heal.
func (r *Relay) Delay(d time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.delay = d
}

// Heal ends every fault, and forgets drops that have not happened yet.
func (r *Relay) Heal() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusing, r.delay, r.traps = false, 0, nil
	if r.thawed != nil {
		close(r.thawed)
		r.thawed = nil
	}
}

// DropReply lets the next request that contains word reach the server, waits
// for the reply, and cuts the connection in its place. The channel is closed
// just before the cut. Letter case is ignored, and a longer word is no match:
// "COMMIT" finds commit, but not READ COMMITTED or synchronous_commit.
func (r *Relay) DropReply(word string) <-chan struct{} { return r.arm(word, true) }

// DropRequest is like DropReply, but the request never reaches the server.
func (r *Relay) DropRequest(word string) <-chan struct{} { return r.arm(word, false) }

type trap struct {
	word    *regexp.Regexp
	deliver bool
	sprung  chan struct{}
}

func (r *Relay) arm(word string, deliver bool) <-chan struct{} {
	t := &trap{
		word:    regexp.MustCompile(`(?i)(?:^|[^_])` + regexp.QuoteMeta(word) + `(?:[^a-z]|$)`),
		deliver: deliver,
		sprung:  make(chan struct{}),
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.traps = append(r.traps, t)
	return t.sprung
}

// take removes and returns the first trap that request sets off, if any.
func (r *Relay) take(request []byte) *trap {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.traps, func(t *trap) bool { return t.word.Match(request) })
	if i < 0 {
		return nil
	}
	t := r.traps[i]
	r.traps = slices.Delete(r.traps, i, i+1)
	return t
}

// hold waits out a delay and a freeze, or until the link is cut.
func (r *Relay) hold(l *link) {
	r.mu.Lock()
	delay, thawed := r.delay, r.thawed
	r.mu.Unlock()
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-l.done:
		}
	}
	if thawed != nil {
		select {
		case <-thawed:
		case <-l.done:
		}
	}
}
