# An Actions runner for AMD GPUs. Build it from the project's root; another BASE is another toolkit.
ARG BASE=docker.io/rocm/dev-ubuntu-24.04:6.4-complete

FROM docker.io/library/rust:1.95-bookworm AS build
COPY . /source
RUN cargo install --locked --path /source --root /built

FROM $BASE
ARG RUNNER_VERSION
COPY runners/containers/add-runner.sh /tmp/
RUN bash /tmp/add-runner.sh "$RUNNER_VERSION"
ENV PATH=/opt/rocm/bin:$PATH
COPY --from=build /built/bin/kernelwatch /usr/local/bin/
COPY --chmod=755 runners/host/job-started.sh /opt/runner/
ENV ACTIONS_RUNNER_HOOK_JOB_STARTED=/opt/runner/job-started.sh
USER runner
WORKDIR /opt/runner
