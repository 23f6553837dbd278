# Copy this folder to .github/actions/kernelwatch/. The runner needs `kernelwatch` on its PATH.
name: kernelwatch
description: Runs a GPU test suite, and sends its results to kernelwatch

inputs:
  run:
    description: The test command, as a bash script
    required: true
  server:
    description: The kernelwatch server's URL
    required: true
  suite:
    description: The suite's name
    required: true
  device:
    description: The device's name, if it is not to be taken from the probe
  variant:
    description: Keeps a backend, OS or build apart from others on the device
  reports:
    description: Globs of the reports that the command writes, one a line; without any, its output is read
  env:
    description: More of the environment, as KEY=VALUE, one a line
  shard:
    description: Which part of the suite this is, as I/N
  timeout:
    description: Seconds until the command is ended; keep it under the job's own limit
  gate:
    description: Whether the step fails by the verdict rather than by the command's exit code
    default: "true"
  token:
    description: An upload token. Without one, the job's OIDC token is used
  commit:
    description: In a control run, the commit that was asked for
  request:
    description: In a control run, the request's id

outputs:
  url:
    description: The run's page
    value: ${{ steps.run.outputs.url }}
  conclusion:
    description: success, failure or incomplete; empty when there is no verdict
    value: ${{ steps.run.outputs.conclusion }}

runs:
  using: composite
  steps:
    # Inputs travel as variables, so that none is read as shell code.
    - id: run
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/run.sh"
      env:
        KERNELWATCH_SERVER: ${{ inputs.server }}
        KERNELWATCH_TOKEN: ${{ inputs.token }}
        KERNELWATCH_JOB: ${{ job.check_run_id }}
        INPUT_RUN: ${{ inputs.run }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_DEVICE: ${{ inputs.device }}
        INPUT_VARIANT: ${{ inputs.variant }}
        INPUT_REPORTS: ${{ inputs.reports }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_GATE: ${{ inputs.gate }}
        INPUT_COMMIT: ${{ inputs.commit }}
        INPUT_REQUEST: ${{ inputs.request }}
    # A fork's job cannot upload, so the server fetches this when the workflow run ends.
    - if: always() && steps.run.outputs.unsent != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.run.outputs.artifact }}
        path: ${{ steps.run.outputs.unsent }}
        compression-level: 0
        retention-days: 7
