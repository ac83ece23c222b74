package servers

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"sync"
	"syscall"
)

const loopback = "127.0.0.1"

// Server is a program with a port and a directory, both of which outlast a
// restart. Call its methods from one goroutine at a time.
type Server struct {
	port    int
	dir     string
	owner   *syscall.Credential // nil: the current user
	path    string
	args    []string
	signs   signs
	process *Process
}

func newServer(program string, signs signs) (*Server, error) {
	path, err := find(program)
	if err != nil {
		return nil, err
	}
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "debitonce-"+program+"-")
	if err != nil {
		return nil, err
	}
	return &Server{port: port, dir: dir, path: path, signs: signs}, nil
}

// Addr is the server's HOST:PORT.
func (s *Server) Addr() string { return address(s.port) }

// Dir holds the server's files.
func (s *Server) Dir() string { return s.dir }

// Pid is the id of the server's main process, which changes with each start.
func (s *Server) Pid() int { return s.process.Pid() }

// Output is the log of the latest run.
func (s *Server) Output() string { return s.process.Output() }

// Signal sends sig to the main process. SIGSTOP freezes it, and SIGCONT thaws it.
func (s *Server) Signal(sig syscall.Signal) error { return s.process.Signal(sig) }

// Stop shuts the server down cleanly and keeps its files.
func (s *Server) Stop() error { return s.process.end(s.signs.stop) }

// Crash ends the server with no chance to save anything, and keeps its files.
func (s *Server) Crash() {
	if s.process != nil {
		_ = s.process.end(s.signs.crash)
	}
}

// Restart starts the server on the same port and files, crashing it first if it is running.
func (s *Server) Restart(ctx context.Context) error {
	s.Crash()
	process, err := launch(ctx, s.command(context.WithoutCancel(ctx), s.path, s.args...), s.signs)
	if err == nil {
		s.process = process
	}
	return err
}

// Close ends the server and removes its files.
func (s *Server) Close() error {
	s.Crash()
	return os.RemoveAll(s.dir)
}

// start makes the first start after prepare, and leaves nothing behind if either fails.
func (s *Server) start(ctx context.Context, prepare func() error) error {
	err := prepare()
	if err == nil {
		err = s.Restart(ctx)
	}
	if err != nil {
		return errors.Join(err, s.Close())
	}
	return nil
}

func (s *Server) command(ctx context.Context, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = s.dir
	// Nothing is inherited: PGPORT and its kin would redirect the tools, and logs must be in English.
	cmd.Env = []string{"LC_ALL=C", "PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}

// dropRoot hands the server to the user nobody, since PostgreSQL and PgBouncer refuse to run as root.
func (s *Server) dropRoot() error {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return err
	}
	s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(s.dir, uid, gid)
}

var portsTaken sync.Map

// freePort picks below the range that the kernel gives to outgoing
// connections, so that a stopped server's port is still free when it restarts.
func freePort() (int, error) {
	var err error
	for range 100 {
		port := 12000 + rand.IntN(20000)
		if _, taken := portsTaken.LoadOrStore(port, true); taken {
			continue
		}
		var listener net.Listener
		if listener, err = net.Listen("tcp", address(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("no free port on loopback: %w", err)
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }
