name: kernelwatch
description: Runs a GPU test suite, and tells new failures from old ones, by itself or with a kernelwatch server
branding:
  icon: cpu
  color: green

inputs:
  run:
    description: The test command, as a bash script
    required: true
  server:
    description: >-
      The kernelwatch server's URL, if there is one; without it the job judges by itself. Write it out, since a fork's
      job gets no `vars`
  suite:
    description: The suite's name. A server needs one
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
  build:
    description: A bash script that builds and installs the code. It runs first, and again at each commit that is tried
  settle:
    description: >-
      Minutes that a red job may spend repeating its failures, running the base and bisecting; 0 turns that off.
      By default three times what the build and the tests took, from 2 to 30
  gate:
    description: Whether the step fails by the verdict rather than by the command's exit code
    default: "true"
  token:
    description: An upload token. Without one, the job's OIDC token is used
  commit:
    description: In a control run, the commit that was asked for. The action checks it out, and needs a `build`
  request:
    description: In a control run, the request's id
  version:
    description: >-
      The release to install; `installed` takes the kernelwatch on the PATH. By default the action's own code: its
      release if there is one, or else a build of its source, which is cached
  checksum:
    description: The archive's SHA-256, which pins a release and rules out a build. Without one, the release's own list of checksums is used
  releases:
    description: A mirror of the releases, which has vVERSION/FILE

outputs:
  url:
    description: The run's page
    value: ${{ steps.run.outputs.url }}
  conclusion:
    description: success, failure or incomplete; empty when a server gave no verdict
    value: ${{ steps.run.outputs.conclusion }}
  unsent:
    description: The path of the bundle, if it could not be uploaded
    value: ${{ steps.run.outputs.unsent }}
  artifact:
    description: The name to give an artifact of that bundle
    value: ${{ steps.run.outputs.artifact }}

runs:
  using: composite
  steps:
    - id: install
      if: inputs.version != 'installed'
      shell: bash
      run: exec "$BASH" "$GITHUB_ACTION_PATH/workflows/action/install.sh"
      env:
        # In a composite action these work only through `env`.
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_CHECKSUM: ${{ inputs.checksum }}
        INPUT_RELEASES: ${{ inputs.releases }}
    - if: steps.install.outputs.key != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        key: ${{ steps.install.outputs.key }}
        path: ${{ steps.install.outputs.staged }}
    - id: build
      if: steps.install.outputs.key != ''
      shell: bash
      run: exec "$BASH" "$GITHUB_ACTION_PATH/workflows/action/build.sh"
      env:
        STAGED: ${{ steps.install.outputs.staged }}
        KEPT: ${{ steps.install.outputs.kept }}
    # Saved now, before the tests can fail the job or change the binary.
    - if: steps.build.outputs.built == 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        key: ${{ steps.install.outputs.key }}
        path: ${{ steps.install.outputs.staged }}
    # Inputs travel as variables, so that none is read as shell code.
    - id: run
      shell: bash
      run: exec "$BASH" "$GITHUB_ACTION_PATH/workflows/action/run.sh"
      env:
        KERNELWATCH_SERVER: ${{ inputs.server }}
        KERNELWATCH_TOKEN: ${{ inputs.token }}
        # Empty on Enterprise Server, which lacks the property.
        KERNELWATCH_JOB: ${{ job.check_run_id }}
        INPUT_RUN: ${{ inputs.run }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_DEVICE: ${{ inputs.device }}
        INPUT_VARIANT: ${{ inputs.variant }}
        INPUT_REPORTS: ${{ inputs.reports }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_BUILD: ${{ inputs.build }}
        INPUT_SETTLE: ${{ inputs.settle }}
        INPUT_GATE: ${{ inputs.gate }}
        INPUT_COMMIT: ${{ inputs.commit }}
        INPUT_REQUEST: ${{ inputs.request }}
    # Actions reads a local action again when the job ends, and the old commit may lack it.
    - if: always() && steps.run.outputs.original != ''
      shell: bash
      run: git -c safe.directory="$GITHUB_WORKSPACE" checkout --quiet --force "$ORIGINAL" --
      env:
        ORIGINAL: ${{ steps.run.outputs.original }}
    # The server fetches what a job could not upload, such as a fork's, when the workflow run ends.
    # Enterprise Server refuses this version, so a workflow there has a step of its own.
    - if: >-
        always() && steps.run.outputs.unsent != ''
        && (github.server_url == 'https://github.com' || endsWith(github.server_url, '.ghe.com'))
      uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
      with:
        name: ${{ steps.run.outputs.artifact }}
        path: ${{ steps.run.outputs.unsent }}
        compression-level: 0
        retention-days: 7
