name: checkout
description: Fetches the event's commit from $STAND_IN_ORIGIN, as deep as asked
inputs:
  fetch-depth:
    description: How many commits; 0 is all
    default: "1"
  persist-credentials:
    description: Ignored
runs:
  using: composite
  steps:
    - shell: bash
      env:
        DEPTH: ${{ inputs.fetch-depth }}
      run: |
        git init --quiet
        git remote add origin "$STAND_IN_ORIGIN"
        if [ "$DEPTH" = 0 ]; then
          git fetch --quiet origin "$GITHUB_SHA" '+refs/heads/*:refs/remotes/origin/*'
        else
          git fetch --quiet --depth "$DEPTH" origin "$GITHUB_SHA"
        fi
        case $GITHUB_REF in
          refs/heads/*) git checkout --quiet -B "${GITHUB_REF#refs/heads/}" "$GITHUB_SHA" ;;
          *) git checkout --quiet --detach "$GITHUB_SHA" ;;
        esac
