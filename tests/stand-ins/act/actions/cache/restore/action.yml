name: cache/restore
description: Fills a folder from $STAND_IN_CACHE/KEY, if that exists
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
      run: if [ -d "$STAND_IN_CACHE/$KEY" ]; then mkdir -p "$FOLDER" && cp -R "$STAND_IN_CACHE/$KEY/." "$FOLDER"; fi
