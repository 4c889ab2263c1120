# shellcheck shell=bash
# Gets the standard libraries of the other targets, for .ci/cross and .ci/neon. They share a folder, so that macros
# and build scripts are compiled once. conda-forge's compiler is the oldest Rust that the project supports.
foreign=(aarch64-apple-darwin x86_64-pc-windows-msvc aarch64-unknown-linux-gnu)
if command -v micromamba >/dev/null; then
    libraries=("${foreign[@]/#/rust-std-}")
    export RUSTC=$PWD/target/cross-toolchain/bin/rustc
    [ -x "$RUSTC" ] || micromamba create -q -y -p "$PWD/target/cross-toolchain" -c conda-forge rust=1.94.0 "${libraries[@]/%/=1.94.0}"
else
    rustup target add "${foreign[@]}"
fi
export CARGO_TARGET_DIR=target/cross CARGO_PROFILE_DEV_DEBUG=false
