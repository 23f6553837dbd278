#!/usr/bin/env bash
# Plays a project on a real GPU, with default settings: a trunk, clean PRs, slower ones, and a bisection.
# It needs nvcc, git, Google Benchmark and kernelwatch, and prints what docs/speed.md reports.
set -euo pipefail

kernels=$(realpath "$(dirname "$0")/kernels.cu")
address=127.0.0.1:${PORT:-8642}
cd "$(mktemp -d)"
export KERNELWATCH_DATABASE=sqlite://$PWD/kw.db CI=true
export GIT_AUTHOR_NAME=ci GIT_AUTHOR_EMAIL=ci@example.org GIT_COMMITTER_NAME=ci GIT_COMMITTER_EMAIL=ci@example.org
KERNELWATCH_TOKEN=$(kernelwatch repo add acme/kernels --public)
export KERNELWATCH_TOKEN
kernelwatch serve --listen "$address" 2>/dev/null &
trap 'kill $(jobs -p)' EXIT

suite=(--build 'nvcc -O2 -arch=native kernels.cu -lbenchmark -o kernels' --report r.json -- ./kernels --benchmark_out=r.json)

# A commit at which logistic_map takes so many steps.
commit() {
  sed "s/STEPS = 200/STEPS = $1/" "$kernels" >kernels.cu
  git add kernels.cu
  git commit -q --allow-empty -m "Take $1 steps, change $RANDOM"
}

# One gated job, as a line with its exit code, trials and seconds, and then its changes of speed.
job() {
  local name=$1 code=0 began=$SECONDS
  shift
  kernelwatch run --repo acme/kernels --suite speed --gate --bundle ../b.zip "$@" "${suite[@]}" >/dev/null 2>../log || code=$?
  echo "$name: exit $code, $(grep -c 'trial [0-9]' ../log || true) trials, $((SECONDS - began)) s"
  grep -E 'slower|faster|error|incomplete|cut short' ../log | grep -v http: || true
}

pull_request() {
  git checkout -q --detach "$base"
  commit "$2"
  job "$1" --pr $((++pr)) --base "$base" "${@:3}"
}

git init -q -b main checkout
cd checkout
server=(--server "http://$address")
for _ in $(seq "${TRUNK:-16}"); do
  commit 200
  job trunk --branch main "${server[@]}"
done

base=$(git rev-parse HEAD) pr=0
for _ in $(seq "${CLEAN:-20}"); do pull_request "clean PR" 200 "${server[@]}"; done
for _ in $(seq "${SLOWER:-3}"); do pull_request "slower PR" 216 "${server[@]}"; done
pull_request "clean PR with no server" 200
pull_request "slower PR with no server" 216

git checkout -q main
for nth in $(seq 16); do commit $((nth < 11 ? 200 : 216)); done
echo "bisect; the culprit is $(git rev-parse --short HEAD~5)"
time kernelwatch bisect --good "$base" --bad main "${suite[@]}" 2>/dev/null
job "trunk, 16 commits later" --branch main "${server[@]}"
