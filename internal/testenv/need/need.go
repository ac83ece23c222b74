// Package need decides what becomes of a test whose server or browser is missing.
package need

import (
	"os"
	"testing"
)

// Missing fails the test under make test or CI, and otherwise skips it.
func Missing(tb testing.TB, reason string) {
	tb.Helper()
	if Strict() {
		tb.Fatalf("%s, and no test may be skipped under make test or CI", reason)
	}
	tb.Skipf("%s; make test runs this", reason)
}

// Strict reports whether every test must run.
func Strict() bool {
	return os.Getenv("DEBITONCE_TEST_STRICT") != "" || os.Getenv("CI") != ""
}
