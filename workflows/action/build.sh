#!/usr/bin/env bash
# Builds the action's source into $STAGED, unless Actions' cache has filled that, and puts it on the PATH of the later
# steps. A copy stays in $KEPT for this runner's later jobs.
set -euo pipefail
# shellcheck source=workflows/action/common.sh
source "$GITHUB_ACTION_PATH/workflows/action/common.sh"

binary=$(executable kernelwatch)
rust_version=$(manifest_field rust-version)
advice="use the action at a release's tag, or install kernelwatch and set 'version: installed'"

# What the job has set for its own code, such as -march=native, must not reach a binary that other machines get.
forget_build_settings() {
  local name
  for name in $(compgen -e); do
    case $name in
      CARGO_BUILD_* | CARGO_PROFILE_* | CARGO_TARGET_* | RUSTC* | RUSTFLAGS | RUSTUP_TOOLCHAIN | CC | *CFLAGS* | LDFLAGS)
        unset "$name"
        ;;
    esac
  done
  # Empty, these also override the machine's Cargo configuration, whose registries and proxies still hold.
  export CARGO_ENCODED_RUSTFLAGS='' RUSTC_WRAPPER='' RUSTC_WORKSPACE_WRAPPER=''
}

has_new_enough_rust() {
  local found
  found=$(RUSTUP_AUTO_INSTALL=0 cargo --version 2>/dev/null) || return
  printf '%s\n' "cargo $rust_version" "$found" | sort -c -V 2>/dev/null
}

# Into the current folder, so that the job's own Rust stays as it is.
install_rust() {
  local target installer
  target=$(release_target) installer=$(executable rustup-init)
  export RUSTUP_HOME=$PWD/rustup CARGO_HOME=$PWD/cargo PATH=$PWD/cargo/bin:$PATH
  [ -n "$target" ] &&
    download "${RUSTUP_UPDATE_ROOT:-https://static.rust-lang.org/rustup}/dist/$target/$installer" "$installer" &&
    chmod +x "$installer" &&
    "./$installer" -y --quiet --no-modify-path --profile minimal --default-toolchain "$rust_version"
}

build() (
  [ "$RUNNER_OS" = Windows ] || command -v cc >/dev/null ||
    fail "building kernelwatch needs a C compiler as 'cc'; install one, $advice"
  # A copy, since a local action lies under the repository's rust-toolchain file, .cargo folder and workspace.
  work=$(mktemp -d "$RUNNER_TEMP/kernelwatch-XXXXXX")
  trap 'cd / && rm -rf "$work"' EXIT
  (cd "$GITHUB_ACTION_PATH" && cp -R "${sources[@]}" "$work")
  cd "$work"
  forget_build_settings
  has_new_enough_rust || install_rust ||
    fail "building kernelwatch needs Rust $rust_version or later, and rustup could not get it; install it, $advice"

  host=$(cargo --version --verbose | sed -n 's/^host: //p')
  echo "::group::Building kernelwatch for the cache, which takes up to half an hour on one core"
  cargo build --release --locked --target "$host" --target-dir target || fail "kernelwatch did not build; $advice"
  echo "::endgroup::"
  cp "target/$host/release/$binary" "$STAGED"
  echo built=true >>"$GITHUB_OUTPUT"
)

# Renamed into place, so that another job sees the whole binary or none.
keep() {
  local partial
  partial=$(mktemp "$KEPT/partial-XXXXXX") && cp "$STAGED/$binary" "$partial" && chmod 755 "$partial" &&
    mv -f "$partial" "$KEPT/$binary"
}

# Of two jobs at once, the second waits for the first's build. Where there is no flock, both build.
if mkdir -p "$KEPT" 2>/dev/null && command -v flock >/dev/null; then
  exec 9<"$KEPT"
  flock 9 || true
fi

if [ -x "$KEPT/$binary" ]; then
  echo "$KEPT" >>"$GITHUB_PATH"
  exit
fi
mkdir -p "$STAGED"
"$STAGED/$binary" --version 2>/dev/null || build
keep || echo "::warning::cannot keep the build in $KEPT, so this runner's next job may build again"
echo "$STAGED" >>"$GITHUB_PATH"
