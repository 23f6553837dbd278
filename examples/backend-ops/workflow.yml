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
  backend-ops:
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
          suite: backend-ops
          device: h100
          build: rm -f build/CMakeCache.txt && cmake -B build -DGGML_CUDA=ON && cmake --build build -j -t test-backend-ops
          run: build/bin/test-backend-ops -b CUDA0
