# Runs a trunk commit again when kernelwatch asks, to tell the code from the environment.
# Name this file in .github/kernelwatch.toml: control_workflow = "control.yml"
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

permissions:
  contents: read
  id-token: write # uploads with no secret

jobs:
  kernels:
    strategy:
      matrix:
        # Each lane's device. Build and run the lane as the PR workflow does.
        device:
          - ${{ fromJSON('{"kernels/h100":"h100", "kernels/arc-a750":"arc-a750"}')[inputs.lane] }}
    runs-on: [self-hosted, "${{ matrix.device }}"]
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ inputs.commit }}
          persist-credentials: false
      - run: cmake -B build && cmake --build build --parallel
      - uses: ./.github/actions/kernelwatch
        with:
          server: ${{ vars.KERNELWATCH_SERVER }}
          suite: kernels
          device: ${{ matrix.device }}
          commit: ${{ inputs.commit }}
          request: ${{ inputs.request }}
          gate: false
          timeout: 3000
          reports: build/report.xml
          run: ctest --test-dir build --output-junit report.xml
