// Package relay is a TCP relay on loopback that breaks connections on demand.
package relay

import (
	"net"
	"net/url"
	"sync"
	"time"
)

// Relay passes connections on to a target. It is safe for concurrent use.
type Relay struct {
	listener net.Listener
	running  sync.WaitGroup

	mu       sync.Mutex
	target   string
	links    map[*link]struct{}
	refusing bool
	closed   bool
	thawed   chan struct{} // nil unless frozen
	delay    time.Duration
	traps    []*trap
}

// Start relays a free loopback port to target, a HOST:PORT.
func Start(target string) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Relay{listener: listener, target: target, links: map[*link]struct{}{}}
	r.running.Go(r.accept)
	return r, nil
}

// StartURL relays to the host and port of rawURL, and also returns that URL with the relay in their place.
func StartURL(rawURL string) (*Relay, string, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil, "", err
	}
	r, err := Start(u.Host)
	if err != nil {
		return nil, "", err
	}
	u.Host = r.Addr()
	return r, u.String(), nil
}

// Addr is the HOST:PORT that clients connect to.
func (r *Relay) Addr() string { return r.listener.Addr().String() }

// Retarget sends new connections to another HOST:PORT, as a failover would.
func (r *Relay) Retarget(target string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.target = target
}

// Close cuts every connection and waits for the relay's goroutines.
func (r *Relay) Close() error {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	err := r.listener.Close()
	r.Cut()
	r.running.Wait()
	return err
}

func (r *Relay) accept() {
	for {
		client, err := r.listener.Accept()
		if err != nil {
			return
		}
		r.running.Go(func() { r.serve(client) })
	}
}
