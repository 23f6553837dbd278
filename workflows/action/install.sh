#!/usr/bin/env bash
# Puts a release, or an earlier build of the action's source, on the PATH of the later steps.
# With neither, its outputs ask for build.sh.
set -euo pipefail
# shellcheck source=workflows/action/common.sh
source "$GITHUB_ACTION_PATH/workflows/action/common.sh"

version=${INPUT_VERSION:-$(manifest_field version)}
tag=v${version#v}
releases=${INPUT_RELEASES:-${ACTION_REPOSITORY:+https://github.com/$ACTION_REPOSITORY/releases/download}}
target=$(release_target)
archive=kernelwatch-$target.tar.gz
folder=$(mktemp -d "$RUNNER_TEMP/kernelwatch-XXXXXX")
cd "$folder"

fetch() { [ -n "$releases" ] && [ -n "$target" ] && download "$releases/$tag/$1" "$1"; }

# Ends the script either way: an archive that is not the right one is never a reason to build.
install_archive() {
  local expected=${INPUT_CHECKSUM:-} actual
  if [ -z "$expected" ]; then
    fetch "$archive.sha256" || fail "cannot download $releases/$tag/$archive.sha256"
    read -r expected _ <"$archive.sha256"
  fi
  read -r actual _ < <("${sha256[@]}" "$archive")
  [ "$actual" = "$expected" ] || fail "the SHA-256 of $archive is $actual, and not $expected"
  tar -xzf "$archive"
  echo "$folder/kernelwatch-$target" >>"$GITHUB_PATH"
  echo "Installed release $tag."
  exit
}

# A local action has no ref, so there a mirror too can only mean that a release is wanted.
if [[ -n ${INPUT_VERSION:-}${INPUT_CHECKSUM:-} || (-z ${ACTION_REF:-} && -n ${INPUT_RELEASES:-}) ]]; then
  instead="leave out 'version', 'checksum' and 'releases' to build the action's source"
  [ -n "$target" ] || fail "there is no release for $RUNNER_OS on $RUNNER_ARCH with the $(libc) C library; $instead"
  [ -n "$releases" ] || fail "a local action does not know where its releases are; give 'releases', or $instead"
  fetch "$archive" || fail "cannot download $releases/$tag/$archive with curl or wget"
  install_archive
fi

digest=$(source_digest "$GITHUB_ACTION_PATH")
key=kernelwatch-$RUNNER_OS-$RUNNER_ARCH-$(libc)-$digest
kept=$RUNNER_TOOL_CACHE/kernelwatch/$key
if [ -x "$kept/$(executable kernelwatch)" ]; then
  echo "$kept" >>"$GITHUB_PATH"
  echo "Using the build in $kept."
  exit
fi

# Commits after a release keep its version, so any ref but its tag must also have its source.
is_released() {
  local published=kernelwatch-$target.source
  [ "${ACTION_REF:-}" = "$tag" ] || { fetch "$published" 2>/dev/null && [ "$(cat "$published")" = "$digest" ]; }
}
if is_released && fetch "$archive"; then
  install_archive
fi

echo "Found no release of this source for this runner."
# actions/cache finds an entry by its path too, so this one is the same in every job.
printf '%s\n' "key=$key" "kept=$kept" "staged=$RUNNER_TEMP/$key" >>"$GITHUB_OUTPUT"
