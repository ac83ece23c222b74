package relay

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// link is a client's connection and the one made for it to the server.
type link struct {
	client, server net.Conn
	doomed         atomic.Pointer[trap] // set when the next reply is to be dropped
	done           chan struct{}
	once           sync.Once
}

func (l *link) cut() {
	l.once.Do(func() {
		_ = l.client.Close()
		_ = l.server.Close()
		close(l.done)
	})
}

func (r *Relay) serve(client net.Conn) {
	l := r.connect(client)
	if l == nil {
		_ = client.Close()
		return
	}
	r.running.Go(func() { r.pump(l, l.server, l.client, l.passReply) })
	r.pump(l, l.client, l.server, func(request []byte) bool { return r.passRequest(l, request) })

	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.links, l)
}

// connect returns nil if the relay is refusing or the target is down.
func (r *Relay) connect(client net.Conn) *link {
	r.mu.Lock()
	target, refusing := r.target, r.refusing
	r.mu.Unlock()
	if refusing {
		return nil
	}
	server, err := net.DialTimeout("tcp", target, 10*time.Second)
	if err != nil {
		return nil
	}
	l := &link{client: client, server: server, done: make(chan struct{})}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusing || r.closed {
		l.cut()
		return nil
	}
	r.links[l] = struct{}{}
	return l
}

// pump copies one direction for as long as pass allows. A word is sought within
// one read, which on loopback is a client's whole write of up to the buffer's size.
func (r *Relay) pump(l *link, from, to net.Conn, pass func([]byte) bool) {
	defer l.cut()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		r.hold(l)
		if err != nil || !pass(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (r *Relay) passRequest(l *link, request []byte) bool {
	if l.doomed.Load() != nil {
		return true
	}
	t := r.take(request)
	if t == nil {
		return true
	}
	if t.deliver {
		l.doomed.Store(t)
	} else {
		close(t.sprung)
	}
	return t.deliver
}

func (l *link) passReply([]byte) bool {
	t := l.doomed.Load()
	if t != nil {
		close(t.sprung)
	}
	return t == nil
}
