#!/usr/bin/env bash
# Turns the action's inputs into one `kernelwatch run`.
set -euo pipefail

if ! command -v kernelwatch >/dev/null; then
  echo "::error::kernelwatch is not on this runner's PATH"
  exit 2
fi

flags=()
option() { [ -z "$2" ] || flags+=("--$1=$2"); }
each_line() { while IFS=$' \t\r' read -r line; do option "$1" "$line"; done <<<"$2"; }

option suite "${INPUT_SUITE:-}"
option device "${INPUT_DEVICE:-}"
option variant "${INPUT_VARIANT:-}"
option shard "${INPUT_SHARD:-}"
option timeout "${INPUT_TIMEOUT:-}"
option settle "${INPUT_SETTLE:-}"
option request "${INPUT_REQUEST:-}"
each_line report "${INPUT_REPORTS:-}"
each_line env "${INPUT_ENV:-}"
[ "${INPUT_GATE:-true}" != true ] || flags+=(--gate)

# An artifact's name must be unique in the workflow run, over all jobs, steps and attempts.
# Enterprise Server does not tell a job its id, so there it is 0.
folder=$(mktemp -d "$RUNNER_TEMP/kernelwatch-${KERNELWATCH_JOB:-0}-${GITHUB_RUN_ATTEMPT:-1}-XXXXXX")
echo "artifact=${folder##*/}" >>"$GITHUB_OUTPUT"

if [ "${RUNNER_OS:-}" = Windows ]; then
  # A bare `bash` may be WSL's.
  bash=$(cygpath --mixed "$BASH")
  bash=${bash%.exe}.exe
  if [ -n "${INPUT_BUILD:-}" ]; then
    # kernelwatch gives the build to `cmd`, which has no way to quote a script.
    printf '%s\n' "$INPUT_BUILD" >"$folder/build.sh"
    flags+=("--build=\"$bash\" -eo pipefail \"$(cygpath --mixed "$folder/build.sh")\"")
  fi
else
  # With no path, since people are shown the commands to run on their own machines.
  bash=bash
  if [ -n "${INPUT_BUILD:-}" ]; then
    # kernelwatch gives the build to `sh`, where a script goes on after a line has failed.
    quoted=${INPUT_BUILD//\'/\'\\\'\'}
    flags+=("--build=bash -eo pipefail -c '$quoted'")
  fi
fi

if [ -n "${INPUT_COMMIT:-}" ]; then
  # A build of any other code would be false evidence about that commit.
  if [ -z "${INPUT_BUILD:-}" ] || ! [[ $INPUT_COMMIT =~ ^[0-9a-f]{40,64}$ ]]; then
    echo "::error::a control run needs a whole commit id and a build; with nothing to build, give 'build: true'"
    exit 2
  fi
  git() { GIT_TERMINAL_PROMPT=0 command git -c safe.directory="${GITHUB_WORKSPACE:-$PWD}" "$@"; }
  original=$(git rev-parse HEAD)
  if [ "$original" != "$INPUT_COMMIT" ]; then
    echo "original=$original" >>"$GITHUB_OUTPUT"
    git cat-file -e "$INPUT_COMMIT" 2>/dev/null || git fetch --quiet --no-tags origin "$INPUT_COMMIT"
    git checkout --quiet --detach "$INPUT_COMMIT"
    [ ! -e .gitmodules ] || git submodule update --quiet --recursive
  fi
  flags+=(--control "--commit=$INPUT_COMMIT")
fi

exec kernelwatch run "${flags[@]}" "--bundle=$folder/bundle.zip" -- "$bash" -eo pipefail -c "$INPUT_RUN"
