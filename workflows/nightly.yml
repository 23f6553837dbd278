# Runs trunk on every device with every toolkit, to show what an upgrade would change.
# The toolkit is part of the environment and not of the lane, so one history holds them all.
name: Nightly GPU matrix

on:
  schedule:
    - cron: "17 2 * * *"

permissions:
  contents: read
  id-token: write # uploads with no secret

jobs:
  kernels:
    strategy:
      fail-fast: false
      matrix:
        device: [h100, h200]
        toolkit: ["12.4", "13.0"]
    runs-on: [self-hosted, "${{ matrix.device }}"]
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 200 # back to the last night, to bisect
          persist-credentials: false
      - name: Choose the toolkit
        env:
          TOOLKIT: /usr/local/cuda-${{ matrix.toolkit }}
        run: |
          test -x "$TOOLKIT/bin/nvcc"
          echo "$TOOLKIT/bin" >>"$GITHUB_PATH"
          echo "LD_LIBRARY_PATH=$TOOLKIT/lib64" >>"$GITHUB_ENV"
      - uses: OWNER/kernelwatch@v0.1.0
        with:
          server: https://ci.example.org
          suite: kernels
          device: ${{ matrix.device }}
          build: rm -f build/CMakeCache.txt && cmake -B build && cmake --build build --parallel
          settle: 30
          timeout: 3000
          reports: build/report.xml
          run: ctest --test-dir build --output-junit report.xml
      - if: ${{ !cancelled() }}
        uses: OWNER/kernelwatch@v0.1.0
        with:
          server: https://ci.example.org
          suite: canary
          device: ${{ matrix.device }}
          variant: cuda
          timeout: 300
          reports: canary.xml
          run: kernelwatch canary --api cuda --junit canary.xml
