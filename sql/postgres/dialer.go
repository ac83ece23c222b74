package postgres

import (
	"context"
	"net"
	"time"
)

// dialer gives sockets a deadline, because a context does not interrupt a frozen one.
type dialer struct {
	silence time.Duration
}

func (d dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, address)
}

func (d dialer) DialTimeout(network, address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return d.DialContext(ctx, network, address)
}

func (d dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil || d.silence == 0 {
		return conn, err
	}
	return &socket{Conn: conn, silence: d.silence}, nil
}

// socket fails a read or write that makes no progress for the time of silence.
type socket struct {
	net.Conn
	silence time.Duration
	// fixed is set while lib/pq has a deadline of its own, for connect_timeout.
	fixed bool
}

func (s *socket) SetDeadline(t time.Time) error {
	s.fixed = !t.IsZero()
	return s.Conn.SetDeadline(t)
}

func (s *socket) Read(b []byte) (int, error) {
	if !s.fixed {
		_ = s.SetReadDeadline(time.Now().Add(s.silence)) // A closed socket fails the read too.
	}
	return s.Conn.Read(b)
}

func (s *socket) Write(b []byte) (int, error) {
	if !s.fixed {
		_ = s.SetWriteDeadline(time.Now().Add(s.silence))
	}
	return s.Conn.Write(b)
}
