//! `libkerntune`, the shared library with kerntune's C API. `include/kerntune.h` is generated from this crate.

mod arguments;
mod db;
mod error;
mod plan;
mod schedule;
mod target;
mod threads;

use std::ffi::c_char;

// It exports the entry points that ONNX Runtime looks for.
use kerntune_onnxruntime as _;

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
extern "C" fn kerntune_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
