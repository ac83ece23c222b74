package servers

import (
	"bytes"
	"regexp"
	"sync"
)

const outputKept = 4 << 20

// output keeps at least the last outputKept bytes that a process wrote.
type output struct {
	ready chan struct{}
	match string // set before ready is closed

	mu   sync.Mutex
	text []byte
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text = append(o.text, p...)
	if len(o.text) > 2*outputKept {
		o.text = bytes.Clone(o.text[len(o.text)-outputKept:])
	}
	return len(p), nil
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.text)
}

// watcher marks the output ready at the first whole line that matches. Half a
// line could hold half a port number.
type watcher struct {
	output  *output
	pattern *regexp.Regexp // nil once it has matched
	pending []byte
}

func (w *watcher) Write(p []byte) (int, error) {
	n, err := w.output.Write(p)
	if w.pattern == nil {
		return n, err
	}
	w.pending = append(w.pending, p...)
	whole := bytes.LastIndexByte(w.pending, '\n') + 1
	if match := w.pattern.Find(w.pending[:whole]); match != nil {
		w.output.match, w.pattern = string(match), nil
		close(w.output.ready)
	}
	w.pending = w.pending[whole:]
	return n, err
}
