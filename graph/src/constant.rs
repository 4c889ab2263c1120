//! A graph's constants, whose data stays where it is until it is asked for.

use std::fmt;
use std::sync::Arc;

use crate::element::ElementType;
use crate::error::ModelError;

/// Where a source of graphs keeps one constant's data.
pub(crate) trait Storage: Send + Sync {
    /// The data as little-endian elements of `width` bytes, of which there should be `length` bytes in all.
    fn read(&self, width: usize, length: usize) -> Result<Vec<u8>, ModelError>;
}

/// A tensor that is part of the model, such as a layer's weights.
#[derive(Clone)]
pub struct Constant {
    pub(crate) name: String,
    pub(crate) element: ElementType,
    pub(crate) shape: Vec<i64>,
    pub(crate) storage: Arc<dyn Storage>,
}

impl Constant {
    /// The extents as the model states them, outermost first.
    pub fn shape(&self) -> &[i64] {
        &self.shape
    }

    /// Reads the elements, and converts them to `f32`.
    pub fn read_f32(&self) -> Result<Vec<f32>, ModelError> {
        self.read(|value| value as f32)
    }

    pub(crate) fn read<T>(&self, convert: impl Fn(f64) -> T) -> Result<Vec<T>, ModelError> {
        let fault = |cause: String| ModelError::Constant {
            name: self.name.clone(),
            cause,
        };
        let width = self.element.bytes().ok_or_else(|| {
            fault(format!(
                "has ONNX's element type {}, which can't be read",
                self.element.0
            ))
        })?;
        let length = (self.shape.iter())
            .try_fold(width, |length, &extent| {
                length.checked_mul(extent.try_into().ok()?)
            })
            .ok_or_else(|| fault(format!("has the impossible shape {:?}", self.shape)))?;
        if length == 0 {
            return Ok(Vec::new());
        }
        let bytes = self.storage.read(width, length)?;
        if bytes.len() != length {
            return Err(fault(format!(
                "has {} bytes of data, and its shape needs {length}",
                bytes.len()
            )));
        }
        Ok(bytes
            .chunks_exact(width)
            .map(|bytes| convert(self.element.decode(bytes)))
            .collect())
    }
}

impl fmt::Debug for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Constant")
            .field("name", &self.name)
            .field("shape", &self.shape)
            .finish_non_exhaustive()
    }
}
