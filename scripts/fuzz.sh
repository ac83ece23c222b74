#!/usr/bin/env bash
# Runs each fuzz target of the current module for the given time, since go test takes only one at once.
set -euo pipefail

# go test lists a package's targets, then a line that names the package.
go test -list '^Fuzz' ./... |
	awk '/^Fuzz/ { names[n++] = $1 } /^ok/ { for (i = 0; i < n; i++) print $2, names[i]; n = 0 }' |
	while read -r package target; do
		echo "$package $target"
		go test "$package" -run '^$' -fuzz "^$target\$" -fuzztime "$1"
	done
