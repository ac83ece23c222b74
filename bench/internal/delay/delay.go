// Package delay is a TCP relay that lengthens each round trip, as distance does.
//
// The tests' relay waits once in each direction and once for each read, which
// turns 1 ms into more than 2, and a large message into many.
package delay

import (
	"bytes"
	"io"
	"net"
	"sync"
	"time"
)

// Relay listens on loopback.
type Relay struct {
	listener net.Listener
	running  sync.WaitGroup
}

// Start relays to target, a HOST:PORT. Every byte sent to it arrives later by wait.
func Start(target string, wait time.Duration) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Relay{listener: listener}
	r.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.running.Go(func() { r.link(client, target, wait) })
		}
	})
	return r, nil
}

// Addr is the HOST:PORT that clients connect to.
func (r *Relay) Addr() string { return r.listener.Addr().String() }

// Close stops listening, and waits for the clients to hang up.
func (r *Relay) Close() error {
	defer r.running.Wait()
	return r.listener.Close()
}

type packet struct {
	data []byte
	due  time.Time
}

func (r *Relay) link(client net.Conn, target string, wait time.Duration) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	r.running.Go(func() {
		defer client.Close()
		_, _ = io.Copy(client, server)
	})
	inFlight := make(chan packet, 256)
	defer close(inFlight)
	r.running.Go(func() {
		defer server.Close()
		for p := range inFlight {
			time.Sleep(time.Until(p.due))
			_, _ = server.Write(p.data) // A broken connection ends the copy above.
		}
	})
	for buffer := make([]byte, 64<<10); ; {
		n, err := client.Read(buffer)
		if err != nil {
			return
		}
		inFlight <- packet{bytes.Clone(buffer[:n]), time.Now().Add(wait)}
	}
}
