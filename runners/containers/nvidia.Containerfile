# An Actions runner for NVIDIA GPUs. Build it from the project's root; another BASE is another toolkit.
ARG BASE=docker.io/nvidia/cuda:13.0.0-devel-ubuntu24.04

FROM docker.io/library/rust:1.95-bookworm AS build
COPY . /source
RUN cargo install --locked --path /source --root /built

FROM $BASE
ARG RUNNER_VERSION
COPY runners/containers/add-runner.sh /tmp/
RUN bash /tmp/add-runner.sh "$RUNNER_VERSION"
# The NVIDIA Container Toolkit brings the host's driver, but not the file that announces its OpenCL.
RUN mkdir -p /etc/OpenCL/vendors && echo libnvidia-opencl.so.1 >/etc/OpenCL/vendors/nvidia.icd
COPY --from=build /built/bin/kernelwatch /usr/local/bin/
COPY --chmod=755 runners/host/job-started.sh /opt/runner/
ENV ACTIONS_RUNNER_HOOK_JOB_STARTED=/opt/runner/job-started.sh
USER runner
WORKDIR /opt/runner
