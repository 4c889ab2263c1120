//! What can be wrong with a model.

use std::path::PathBuf;
use std::{fmt, io};

/// Why a model, or one of its constants, could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The model's file, or a file of its weights, can't be opened or read.
    #[error("{}: {cause}", printable(&path.to_string_lossy()))]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The file is truncated, damaged or of another kind.
    #[error("{}: not a whole ONNX model: {cause}", printable(&path.to_string_lossy()))]
    #[non_exhaustive]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: &'static str,
    },
    /// The model is past a limit of size or nesting.
    #[error("{}: a model may have at most {limit}", printable(&path.to_string_lossy()))]
    #[non_exhaustive]
    TooLarge {
        /// The file.
        path: PathBuf,
        /// The limit, with its unit.
        limit: String,
    },
    /// A constant's data is not where or what the model says.
    #[error("the constant `{}` {}", printable(name), printable(cause))]
    #[non_exhaustive]
    Constant {
        /// Its name in the model.
        name: String,
        /// What is wrong with it.
        cause: String,
    },
}

/// A likely slip that did not stop the lowering.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// [`Options::dim`](crate::Options::dim) names an extent that the model doesn't have.
    UnusedDim(String),
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnusedDim(name) => {
                write!(
                    f,
                    "the model has no symbolic extent named `{}`",
                    printable(name)
                )
            }
        }
    }
}

/// A model's own text, safe to show on a terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
