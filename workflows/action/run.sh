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
option request "${INPUT_REQUEST:-}"
each_line report "${INPUT_REPORTS:-}"
each_line env "${INPUT_ENV:-}"
[ "${INPUT_GATE:-true}" != true ] || flags+=(--gate)

if [ -n "${INPUT_COMMIT:-}" ]; then
  # A run of any other code would be false evidence about that commit.
  if [ "$(git rev-parse HEAD)" != "$INPUT_COMMIT" ]; then
    echo "::error::check out the commit that was asked for before this step"
    exit 2
  fi
  flags+=(--control "--commit=$INPUT_COMMIT")
fi

# An artifact's name must be unique in the workflow run, over all jobs, steps and attempts.
folder=$(mktemp -d "$RUNNER_TEMP/kernelwatch-${KERNELWATCH_JOB:-0}-${GITHUB_RUN_ATTEMPT:-1}-XXXXXX")
echo "artifact=${folder##*/}" >>"$GITHUB_OUTPUT"

exec kernelwatch run "${flags[@]}" "--bundle=$folder/bundle.zip" -- bash -eo pipefail -c "$INPUT_RUN"
