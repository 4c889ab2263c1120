//! kerntune as a plug-in execution provider of ONNX Runtime.
//!
//! A shared library that links this crate exports `CreateEpFactories` and `ReleaseEpFactory`, and
//! ONNX Runtime can then register it:
//!
//! ```
//! use kerntune_onnxruntime as _;
//! ```

mod api;
mod error;
mod factory;
mod fused;
#[cfg(feature = "session")]
pub mod internal;
#[cfg(feature = "session")]
mod library;
mod node;
mod options;
mod provider;
#[cfg(feature = "session")]
mod session;
mod source;
mod sys;
mod team;
mod tensor;
#[cfg(feature = "session")]
mod value;

/// The name under which ONNX Runtime lists the provider.
pub const NAME: &str = match provider::C_NAME.to_str() {
    Ok(name) => name,
    Err(_) => unreachable!(),
};
