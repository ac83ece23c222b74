#!/usr/bin/env bash
# Runs a command in every Go module of the checkout, and fails if any run did.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

status=0
for file in go.mod */go.mod examples/*/go.mod; do
	[ -f "$file" ] || continue
	(cd "$(dirname "$file")" && "$@") || status=1
done
exit $status
