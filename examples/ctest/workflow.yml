# Copy this to .github/workflows/, and put in your server and your runner's label.
name: GPU tests

on:
  push:
    branches: [main]
  pull_request:
  merge_group:

permissions:
  contents: read
  id-token: write # uploads with no secret

jobs:
  ctest:
    runs-on: [self-hosted, h100]
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 200 # the commits that it may have to bisect
          persist-credentials: false
      - uses: OWNER/kernelwatch@v0.1.0
        with:
          server: https://ci.example.org
          suite: ctest
          device: h100
          build: rm -f build/CMakeCache.txt && cmake -B build && cmake --build build
          run: ctest --test-dir build -V
