#!/usr/bin/env bash
# Installs cbindgen, which writes the C header, into target/tools. As a dependency of the tests it would share
# `syn` with the macros, and cargo would then build every crate once with it and once without.
set -euo pipefail
cd "$(dirname "$0")/../.."
CARGO_PROFILE_DEV_DEBUG=false cargo install --quiet --debug --locked --root target/tools cbindgen@0.29.4
