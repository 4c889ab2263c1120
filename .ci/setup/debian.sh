#!/usr/bin/env bash
# Installs Slurm for slurm/two-nodes.sh, a browser to render reports, AArch64's linker and emulator,
# software Vulkan and OpenCL devices, Valgrind, and the recipes' tools.
set -euo pipefail
[ "$EUID" = 0 ] || exec sudo bash "$0"
export DEBIAN_FRONTEND=noninteractive
# A new machine may still be installing its own updates.
install() { apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "$@" >/dev/null; }
apt-get update -qq
install \
    slurmctld slurmd slurm-client munge iproute2 fonts-dejavu-core g++ make cmake zstd hyperfine valgrind \
    gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user mesa-vulkan-drivers libvulkan1 pocl-opencl-icd
# Ubuntu's package is a snap, and GitHub's image has a Chromium of its own.
command -v chromium >/dev/null || install chromium
