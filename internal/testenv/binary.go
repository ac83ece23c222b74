package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/debitonce/debitonce/internal/testenv/servers"
)

const module = "github.com/debitonce/debitonce"

var buildBinary = sync.OnceValues(func() (string, error) { return build(module + "/cmd/debitonce") })

// Binary is the path of cmd/debitonce, built from the working tree without the race detector.
func Binary(tb testing.TB) string {
	tb.Helper()
	binary, err := buildBinary()
	must(tb, "build debitonce", err)
	return binary
}

// Root is the directory of the checkout.
func Root(tb testing.TB) string {
	tb.Helper()
	dir, err := root()
	must(tb, "find the checkout", err)
	return dir
}

var root = sync.OnceValues(func() (string, error) {
	out, err := exec.CommandContext(context.Background(), "go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	return strings.TrimSpace(string(out)), err
})

// build writes to one place for all packages' tests, since go build does not
// link again when its output is up to date.
func build(pkg string) (string, error) {
	checkout, err := root()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(checkout, "bin", "test")
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	binary := filepath.Join(dir, path.Base(pkg))
	cmd := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", "-o", binary, pkg)
	cmd.Dir = checkout
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return binary, nil
}

// Command prepares a run of the binary in an empty directory. It inherits no
// DEBITONCE_* variable, since those may name the developer's real servers.
func Command(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	return CommandAt(tb, Binary(tb), args...)
}

// CommandAt is Command for the program at path.
func CommandAt(tb testing.TB, path string, args ...string) *exec.Cmd {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), path, args...)
	cmd.Dir = tb.TempDir()
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "DEBITONCE_") })
	if Pooled() {
		cmd.Env = append(cmd.Env, "DEBITONCE_NO_PREPARED_STATEMENTS=true")
	}
	return cmd
}

// Start runs one of the binary's servers on a free port, and waits until it listens.
func Start(tb testing.TB, args ...string) *servers.Program {
	tb.Helper()
	if !slices.Contains(args, "--listen") {
		args = slices.Concat(args, []string{"--listen", "127.0.0.1:0"})
	}
	return StartCommand(tb, Command(tb, args...))
}

// StartCommand starts any program that prints http://HOST:PORT once it
// listens, and watches it.
func StartCommand(tb testing.TB, cmd *exec.Cmd) *servers.Program {
	tb.Helper()
	program, err := servers.StartProgram(tb.Context(), cmd)
	must(tb, "start a server", err)
	Watch(tb, program)
	return program
}

// Watch kills a program when the test ends, and shows its output if the test failed.
func Watch(tb testing.TB, program *servers.Program) {
	tb.Helper()
	tb.Cleanup(func() {
		program.Kill()
		if out := program.Output(); tb.Failed() {
			tb.Logf("output of %s:\n%s", program.URL, out[max(0, len(out)-8<<10):])
		}
	})
}
