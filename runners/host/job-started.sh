#!/usr/bin/env bash
# Turns a job away if the GPU is sick. Name it in ACTIONS_RUNNER_HOOK_JOB_STARTED.
# Actions gives a hook no time limit, so each step here has its own.
set -euo pipefail

sick() {
  echo "::error::$(hostname) is not fit for GPU jobs: $1"
  exit 1
}

kernelwatch env --expect-gpus "${EXPECT_GPUS:-1}" || sick "a GPU is missing, or its driver does not answer"

if command -v nvidia-smi >/dev/null; then
  errors=$(timeout -k 5 30 nvidia-smi --query-gpu=ecc.errors.uncorrected.volatile.total --format=csv,noheader) ||
    sick "nvidia-smi does not answer"
  if grep -q '^[1-9]' <<<"$errors"; then sick "a GPU has had uncorrected memory errors since its last reset"; fi
fi
