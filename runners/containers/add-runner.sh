#!/usr/bin/env bash
# Adds the Actions runner, and a user for it, to an Ubuntu image. Usage: add-runner.sh VERSION
set -euo pipefail
version=${1:?give --build-arg RUNNER_VERSION}
export DEBIAN_FRONTEND=noninteractive

apt-get update
apt-get install -y --no-install-recommends build-essential ca-certificates clinfo cmake curl git python3
mkdir -p /opt/runner
case $(uname -m) in aarch64) cpu=arm64 ;; *) cpu=x64 ;; esac
curl -fsSL "https://github.com/actions/runner/releases/download/v$version/actions-runner-linux-$cpu-$version.tar.gz" |
  tar -xz -C /opt/runner
/opt/runner/bin/installdependencies.sh
useradd --create-home runner
chown -R runner /opt/runner
rm -rf /var/lib/apt/lists/*
