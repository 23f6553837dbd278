# Tests each PR and merge group. A fork's job gets no token, and leaves its results as an artifact.
# Never change the event to pull_request_target: that would hand a fork's code your secrets.
name: GPU tests of a PR

on:
  pull_request:
  merge_group:

permissions:
  contents: read
  id-token: write # uploads with no secret

concurrency:
  group: gpu-${{ github.ref }}
  cancel-in-progress: true

jobs:
  kernels:
    strategy:
      fail-fast: false
      matrix:
        device: [h100, arc-a750]
    runs-on: [self-hosted, "${{ matrix.device }}"]
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 50 # the base, its ancestors, and the files that the PR changes
          persist-credentials: false
      - uses: OWNER/kernelwatch@v0.1.0
        with:
          server: https://ci.example.org
          suite: kernels
          device: ${{ matrix.device }}
          build: rm -f build/CMakeCache.txt && cmake -B build && cmake --build build --parallel
          timeout: 3000
          reports: build/report.xml
          run: ctest --test-dir build --output-junit report.xml
