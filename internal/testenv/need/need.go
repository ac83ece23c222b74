// Package need decides what becomes of a test whose server or browser is missing.
package need

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Missing fails the test under make test or CI, and otherwise skips it.
func Missing(tb testing.TB, reason string) {
	tb.Helper()
	if Strict() {
		tb.Fatalf("%s, and no test may be skipped under make test or CI", reason)
	}
	announce(reason)
	tb.Skipf("%s; make test runs this", reason)
}

var announced sync.Map

// announce gives each reason once. Without -v, go test hides all that a passing
// package prints, so this writes where the go command itself does, or to the terminal.
func announce(reason string) {
	if _, again := announced.LoadOrStore(reason, true); again || testing.Verbose() {
		return
	}
	path := fmt.Sprintf("/proc/%d/fd/2", os.Getppid())
	if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() { // In a file, go test would write over it.
		path = "/dev/tty"
	}
	if out, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
		defer out.Close()
		fmt.Fprintf(out, "skip\t%s: some tests, since %s; make test runs them\n", strings.TrimSuffix(filepath.Base(os.Args[0]), ".test"), reason)
	}
}

// Strict reports whether every test must run.
func Strict() bool {
	return os.Getenv("DEBITONCE_TEST_STRICT") != "" || os.Getenv("CI") != ""
}
