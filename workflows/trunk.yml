# Tests each commit on trunk. These runs are the baselines, so none is cancelled for a newer one.
name: GPU tests of trunk

on:
  push:
    branches: [main]

permissions:
  contents: read
  id-token: write # uploads with no secret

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
          fetch-depth: 50 # the commits that were pushed together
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
