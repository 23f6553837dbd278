#!/usr/bin/env bash
# Usage: sudo runners/host/install.sh nvidia|intel|amd OWNER/NAME|ORGANISATION LABEL [RUNNER_GROUP]
# Sets this host up to take one Actions job at a time, each in a new container. It needs Docker.
set -euo pipefail
cd "$(dirname "$0")/../.."

vendor=${1:-} repo=${2:-} label=${3:-} runner_group=${4:-}
case $vendor in
  nvidia) devices="--gpus all" ;;
  intel) devices="--device /dev/dri" ;;
  amd) devices="--device /dev/kfd --device /dev/dri" ;;
  *) devices= ;;
esac
if [[ -z $devices || ! $repo =~ ^[[:alnum:]._-]+(/[[:alnum:]._-]+)?$ || ! $label =~ ^[[:alnum:]-]+$ ]]; then
  echo "usage: $0 nvidia|intel|amd OWNER/NAME|ORGANISATION LABEL [RUNNER_GROUP]" >&2
  exit 2
fi
if [[ -n $runner_group && $repo == */* ]]; then
  echo "A runner group belongs to an organisation: give ${repo%/*} instead of $repo." >&2
  exit 2
fi
# The container's user reaches the device through the host's groups.
for group in render video; do
  if entry=$(getent group "$group"); then devices+=" --group-add $(cut -d: -f3 <<<"$entry")"; fi
done

read -rsp "A token that may administer $repo's runners: " token
echo
read -rp "The Actions runner's version, from github.com/actions/runner/releases: " version
docker build --build-arg "RUNNER_VERSION=${version#v}" -f "runners/containers/$vendor.Containerfile" \
  -t "kernelwatch-runner:$vendor" .

install -m 755 runners/host/one-job.sh /usr/local/sbin/kernelwatch-one-job
install -m 644 runners/host/kernelwatch-runner@.service /etc/systemd/system/
install -d -m 700 /etc/kernelwatch-runner
cat >"/etc/kernelwatch-runner/$label" <<SETTINGS
REPO=$repo
ADMIN_TOKEN=$token
IMAGE=kernelwatch-runner:$vendor
DEVICES=$devices
EXPECT_GPUS=1
RUNNER_GROUP=${runner_group:-1}
API=https://api.github.com
HTTPS_PROXY=${HTTPS_PROXY:-${https_proxy:-}}
NO_PROXY=${NO_PROXY:-${no_proxy:-}}
SETTINGS
systemctl daemon-reload
systemctl enable --now "kernelwatch-runner@$label"
echo "Jobs with runs-on: [self-hosted, $label] come here. Its log: journalctl -fu kernelwatch-runner@$label"
