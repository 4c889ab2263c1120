//! A whole model in ONNX Runtime, without the provider and with it.

mod agreement;
mod inputs;
mod npz;
mod sides;

use std::fmt::Display;
use std::path::Path;

pub use agreement::Agreement;
pub use inputs::Inputs;
pub use kerntune_onnxruntime::internal::Runtime;
pub use sides::{ModelSides, Sessions};

/// Why a model can't be compared. The message names the file and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ModelFault(String);

type Result<T, E = ModelFault> = std::result::Result<T, E>;

fn fault(file: &Path, cause: impl Display) -> ModelFault {
    ModelFault(format!("{}: {cause}", file.display()))
}
