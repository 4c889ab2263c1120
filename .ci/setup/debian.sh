#!/usr/bin/env bash
# Installs Slurm for slurm/two-nodes.sh, a browser to render reports, AArch64's linker and emulator, and
# a software Vulkan device.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -y -qq --no-install-recommends \
    slurmctld slurmd slurm-client munge iproute2 chromium fonts-dejavu-core g++ \
    gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user mesa-vulkan-drivers libvulkan1
