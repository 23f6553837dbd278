name: cache/save
description: Copies a folder to $STAND_IN_CACHE/KEY, unless that exists
inputs:
  key:
    description: The entry's name
  path:
    description: One folder
runs:
  using: composite
  steps:
    - shell: bash
      env:
        KEY: ${{ inputs.key }}
        FOLDER: ${{ inputs.path }}
      run: if mkdir "$STAND_IN_CACHE/$KEY"; then cp -R "$FOLDER/." "$STAND_IN_CACHE/$KEY"; fi
