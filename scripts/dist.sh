#!/usr/bin/env bash
# Builds release archives and their checksums in dist/.
# Usage: scripts/dist.sh VERSION OS/ARCH...
set -euo pipefail
cd "$(dirname "$0")/.."

version=$1
shift
rm -rf dist
mkdir dist

for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=debitonce_${version}_${os}_$arch
	mkdir "dist/$name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch \
		go build -trimpath -ldflags "-s -w -X main.version=$version" -o "dist/$name/" ./cmd/debitonce
	cp -R LICENSE README.md docs "dist/$name"
	if [ "$os" = windows ]; then
		(cd dist && zip -qr "$name.zip" "$name")
	else
		tar -C dist -czf "dist/$name.tar.gz" "$name"
	fi
	rm -r "dist/${name:?}"
	echo dist/"$name".*
done

cd dist
if command -v sha256sum >/dev/null; then
	sha256sum debitonce_* >SHA256SUMS
else
	shasum -a 256 debitonce_* >SHA256SUMS
fi
