#!/usr/bin/env bash
# Installs the Slurm that slurm/two-nodes.sh starts, and the browser that renders reports.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -y -qq --no-install-recommends \
    slurmctld slurmd slurm-client munge iproute2 chromium fonts-dejavu-core g++
