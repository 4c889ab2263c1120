//! Why the provider or ONNX Runtime could not do something.

use std::fmt::Display;

use crate::sys::{ORT_FAIL, ORT_INVALID_ARGUMENT, OrtErrorCode};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// A message that names its own cause.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub(crate) code: OrtErrorCode,
    pub(crate) message: String,
}

impl Error {
    pub(crate) fn failed(message: impl Display) -> Self {
        Self {
            code: ORT_FAIL,
            message: message.to_string(),
        }
    }

    /// A fault in what the user gave.
    pub(crate) fn invalid(message: impl Display) -> Self {
        Self {
            code: ORT_INVALID_ARGUMENT,
            message: message.to_string(),
        }
    }
}
