# Runs or searches trunk's old commits when kernelwatch asks. Name it in .github/kernelwatch.toml:
#
#   control_workflow = "control.yml"
#   control_inputs = { toolkit = ["12.4", "13.0"] }
name: Control run
run-name: Control run ${{ inputs.request }} on ${{ inputs.lane }}

on:
  workflow_dispatch:
    inputs:
      commit:
        description: A commit on trunk
        required: true
      lane:
        description: suite/device, or suite/device/variant
        required: true
      request:
        description: The request's id, from kernelwatch
      toolkit:
        description: A CUDA toolkit's version, if not the runner's default

permissions:
  contents: read
  id-token: write # uploads with no secret

jobs:
  # An expression cannot split a string.
  lane:
    runs-on: self-hosted
    timeout-minutes: 5
    outputs:
      suite: ${{ steps.split.outputs.suite }}
      device: ${{ steps.split.outputs.device }}
      variant: ${{ steps.split.outputs.variant }}
    steps:
      - id: split
        shell: bash
        env:
          LANE: ${{ inputs.lane }}
        run: |
          IFS=/ read -r suite device variant <<<"$LANE"
          printf 'suite=%s\ndevice=%s\nvariant=%s\n' "$suite" "$device" "$variant" >>"$GITHUB_OUTPUT"

  # Build and run the suite as the PR workflow does. Each further suite gets a job like this one.
  kernels:
    needs: lane
    if: needs.lane.outputs.suite == 'kernels'
    runs-on: [self-hosted, "${{ needs.lane.outputs.device }}"]
    timeout-minutes: 120
    steps:
      # The branch's tip. The action goes to the old commits by itself.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Choose the toolkit
        if: inputs.toolkit != ''
        env:
          TOOLKIT: /usr/local/cuda-${{ inputs.toolkit }}
        run: |
          test -x "$TOOLKIT/bin/nvcc"
          echo "$TOOLKIT/bin" >>"$GITHUB_PATH"
          echo "LD_LIBRARY_PATH=$TOOLKIT/lib64" >>"$GITHUB_ENV"
      - uses: OWNER/kernelwatch@v0.1.0
        with:
          server: https://ci.example.org
          suite: kernels
          device: ${{ needs.lane.outputs.device }}
          variant: ${{ needs.lane.outputs.variant }}
          commit: ${{ inputs.commit }}
          request: ${{ inputs.request }}
          gate: false
          build: rm -f build/CMakeCache.txt && cmake -B build && cmake --build build --parallel
          settle: 60
          timeout: 3000
          reports: build/report.xml
          run: ctest --test-dir build --output-junit report.xml
