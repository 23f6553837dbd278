#!/usr/bin/env bash
# Downloads the release for this runner, checks its SHA-256, and puts it on the PATH of the later steps.
set -euo pipefail
fail() {
  echo "::error::$1"
  exit 2
}

case "$RUNNER_OS-$RUNNER_ARCH" in
  Linux-X64) target=x86_64-unknown-linux-gnu ;;
  Linux-ARM64) target=aarch64-unknown-linux-gnu ;;
  Windows-X64) target=x86_64-pc-windows-msvc ;;
  macOS-X64) target=x86_64-apple-darwin ;;
  macOS-ARM64) target=aarch64-apple-darwin ;;
  *) fail "there is no release for $RUNNER_OS on $RUNNER_ARCH; build kernelwatch, and set the version to 'installed'" ;;
esac
version=${INPUT_VERSION:-$(sed -n 's/^version = "\(.*\)".*/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")}
release=${INPUT_RELEASES:-https://github.com/$ACTION_REPOSITORY/releases/download}/v${version#v}
archive=kernelwatch-$target.tar.gz

folder=$(mktemp -d "$RUNNER_TEMP/kernelwatch-XXXXXX")
cd "$folder"
download() {
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --retry 5 --output "$1" "$release/$1"
  else
    wget --quiet --output-document "$1" "$release/$1"
  fi || fail "cannot download $release/$1 with curl or wget"
}

download "$archive"
expected=${INPUT_CHECKSUM:-}
if [ -z "$expected" ]; then
  download "$archive.sha256"
  read -r expected _ <"$archive.sha256"
fi
read -r actual _ < <(sha256sum "$archive" 2>/dev/null || shasum -a 256 "$archive")
[ "$actual" = "$expected" ] || fail "the SHA-256 of $archive is $actual, and not $expected"

tar -xzf "$archive"
echo "$folder/kernelwatch-$target" >>"$GITHUB_PATH"
