package main

import (
	"io"
	"strings"
	"testing"
)

func TestLogDropsNoRepeatedLine(t *testing.T) {
	const lines = 1000
	var log strings.Builder
	a := newApp(sharedFlags{}, nil, io.Discard, &log)
	for range lines {
		a.log.Error("outcome unknown")
	}
	if got := strings.Count(log.String(), "\n"); got != lines {
		t.Fatalf("%d of %d lines were written", got, lines)
	}
}
