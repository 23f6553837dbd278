#!/usr/bin/env bash
# Usage: one-job.sh LABEL, with the variables that install.sh wrote.
# Registers a runner for a single job, and runs it in a container that is then thrown away.
set -euo pipefail
label=$1
read -ra devices <<<"${DEVICES:?}"
container=(docker run --rm --init --name "kernelwatch-runner-$label" --security-opt no-new-privileges
  --shm-size 8g --env "EXPECT_GPUS=$EXPECT_GPUS" "${devices[@]}")
# The Actions runner reads the lower-case names.
[ -z "${HTTPS_PROXY:-}" ] || container+=(--env "https_proxy=$HTTPS_PROXY" --env "no_proxy=${NO_PROXY:-}")

# A sick host takes no job, which is better than failing one.
"${container[@]}" "$IMAGE" /opt/runner/job-started.sh

# The name is the same each time, so that kernelwatch can tell this machine's failures from others'.
name=$(hostname)-$label
if [[ $REPO == */* ]]; then actions=$API/repos/$REPO/actions; else actions=$API/orgs/$REPO/actions; fi
runners=$actions/runners
# On standard input, since anyone on the host can read a command line.
api() { curl -fsS -H @- -H 'X-GitHub-Api-Version: 2022-11-28' "$@" <<<"Authorization: Bearer $ADMIN_TOKEN"; }

# A runner that was stopped before its job still holds the name.
for id in $(api "$runners?name=$name" | jq --arg name "$name" '.runners[] | select(.name == $name) | .id'); do
  api -X DELETE "$runners/$id"
done
group=$RUNNER_GROUP
if ! [[ $group =~ ^[0-9]+$ ]]; then
  group=$(api "$actions/runner-groups?per_page=100" | jq -e --arg name "$group" '.runner_groups[] | select(.name == $name) | .id') ||
    { echo "$REPO has no runner group named $RUNNER_GROUP" >&2 && exit 1; }
fi
request=$(jq -n --arg name "$name" --arg own "$label" --argjson group "$group" \
  '{name: $name, runner_group_id: $group, labels: ["self-hosted", $own]}')
JIT_CONFIG=$(api -d "$request" "$runners/generate-jitconfig" | jq -er .encoded_jit_config)
export JIT_CONFIG

# The admin token stays out of the container.
# shellcheck disable=SC2016 # the container's shell expands it
exec "${container[@]}" --env JIT_CONFIG "$IMAGE" bash -c 'exec /opt/runner/run.sh --jitconfig "$JIT_CONFIG"'
