# Needs no server, App or secret. When tests fail, the job repeats them and builds and runs the base, so that a PR is
# blocked only by what it broke. The job's summary gives the verdict.
name: GPU tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  kernels:
    runs-on: [self-hosted, h100]
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the old commits at which a failing test may have passed
          persist-credentials: false
      - uses: OWNER/kernelwatch@v0.1.0
        with:
          # Every step that builds or installs the code, since it runs again at each commit that is tried.
          build: rm -f build/CMakeCache.txt && cmake -B build && cmake --build build --parallel
          timeout: 3000
          reports: build/report.xml
          run: ctest --test-dir build --output-junit report.xml
