# shellcheck shell=bash
# Shared by the scripts that install kernelwatch, and by those that release it.

# All that the binary is built from. A build sees nothing else, so the digest cannot miss a file.
sources=(Cargo.toml Cargo.lock benches docs migrations runners src templates)

fail() {
  echo "::error::$1"
  exit 2
}

if command -v sha256sum >/dev/null; then sha256=(sha256sum); else sha256=(shasum -a 256); fi

# Usage: source_digest ROOT
source_digest() (
  cd "$1" &&
    find "${sources[@]}" -type f -print0 | LC_ALL=C sort -z | xargs -0 "${sha256[@]}" | "${sha256[@]}" | cut -c 1-64
)

# Usage: manifest_field NAME
manifest_field() { sed -n "s/^$1 = \"\(.*\)\".*/\1/p" "$GITHUB_ACTION_PATH/Cargo.toml"; }

# Usage: download URL FILE
download() {
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --connect-timeout 20 --retry 5 --output "$2" "$1"
  else
    wget --quiet --connect-timeout 20 --tries 5 --output-document "$2" "$1"
  fi
}

# Such as glibc-2.35. A binary that was built against one does not start with an older one.
libc() {
  if [ "$RUNNER_OS" = Linux ]; then { getconf GNU_LIBC_VERSION 2>/dev/null || echo musl; } | tr ' ' -; else echo system; fi
}

# Prints nothing for a runner that has no release.
release_target() {
  case "$RUNNER_OS-$RUNNER_ARCH-$(libc)" in
    Linux-X64-glibc*) echo x86_64-unknown-linux-gnu ;;
    Linux-ARM64-glibc*) echo aarch64-unknown-linux-gnu ;;
    Windows-X64-*) echo x86_64-pc-windows-msvc ;;
    macOS-X64-*) echo x86_64-apple-darwin ;;
    macOS-ARM64-*) echo aarch64-apple-darwin ;;
  esac
}

# Usage: executable NAME
executable() { if [ "$RUNNER_OS" = Windows ]; then echo "$1.exe"; else echo "$1"; fi; }
