package relay_test

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/debitonce/debitonce/internal/testenv/relay"
)

// echo starts a relay to a server that repeats each line, and reports it on heard.
func echo(t *testing.T) (r *relay.Relay, heard chan string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	heard = make(chan string, 10)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				for lines := bufio.NewScanner(conn); lines.Scan(); {
					heard <- lines.Text()
					_, _ = io.WriteString(conn, lines.Text()+"\n")
				}
			}()
		}
	}()
	if r, err = relay.Start(listener.Addr().String()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Close() })
	return r, heard
}

func dial(t *testing.T, r *relay.Relay) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", r.Addr())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func say(conn net.Conn, line string) error {
	if _, err := io.WriteString(conn, line+"\n"); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, make([]byte, len(line)+1))
	return err
}

func TestDrops(t *testing.T) {
	for name, c := range map[string]struct {
		arm   func(*relay.Relay, string) <-chan struct{}
		heard int
	}{
		"reply":   {(*relay.Relay).DropReply, 3},
		"request": {(*relay.Relay).DropRequest, 2},
	} {
		t.Run(name, func(t *testing.T) {
			r, heard := echo(t)
			dropped := c.arm(r, "COMMIT")
			conn := dial(t, r)
			if err := say(conn, "BEGIN READ COMMITTED; SHOW synchronous_commit"); err != nil {
				t.Fatalf("a longer word was dropped: %v", err)
			}
			if say(conn, "commit") == nil {
				t.Fatal("the reply arrived")
			}
			<-dropped
			if err := say(dial(t, r), "commit"); err != nil {
				t.Fatalf("dropped twice: %v", err)
			}
			if len(heard) != c.heard {
				t.Errorf("the server heard %d lines, want %d", len(heard), c.heard)
			}
		})
	}
}

func TestRefuseLastsUntilHeal(t *testing.T) {
	r, _ := echo(t)
	open := dial(t, r)
	if err := say(open, "one"); err != nil {
		t.Fatal(err)
	}
	r.Refuse()
	if say(open, "two") == nil || say(dial(t, r), "three") == nil {
		t.Fatal("a line got through")
	}
	r.Heal()
	if err := say(dial(t, r), "four"); err != nil {
		t.Fatal(err)
	}
}

func TestFreezeLosesNothing(t *testing.T) {
	r, heard := echo(t)
	conn := dial(t, r)
	r.Freeze()
	_ = conn.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
	if err := say(conn, "one"); !errors.Is(err, os.ErrDeadlineExceeded) || len(heard) > 0 {
		t.Fatalf("frozen: %v, and the server heard %d lines", err, len(heard))
	}
	r.Heal()
	if line := <-heard; line != "one" {
		t.Fatalf("thawed: the server heard %q", line)
	}
}

func TestDelayHoldsBothDirections(t *testing.T) {
	r, _ := echo(t)
	r.Delay(20 * time.Millisecond)
	start := time.Now()
	if err := say(dial(t, r), "one"); err != nil || time.Since(start) < 40*time.Millisecond {
		t.Fatalf("answered in %v: %v", time.Since(start), err)
	}
}
