name: upload-artifact
description: Copies a file to $STAND_IN_ARTIFACTS/NAME, and refuses a name that is taken
inputs:
  name:
    description: The artifact's name
  path:
    description: One file
  compression-level:
    description: Ignored
  retention-days:
    description: Ignored
runs:
  using: composite
  steps:
    - shell: bash
      env:
        ARTIFACT: ${{ inputs.name }}
        FILE: ${{ inputs.path }}
      run: |
        mkdir "$STAND_IN_ARTIFACTS/$ARTIFACT"
        cp "$FILE" "$STAND_IN_ARTIFACTS/$ARTIFACT"
