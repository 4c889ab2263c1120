//! A graph's constants, whose data stays where it is until it is asked for.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use crate::element::ElementType;
use crate::error::ModelError;

/// Where a source of graphs keeps one constant's data.
pub trait Storage: Send + Sync {
    /// The data as little-endian elements of `width` bytes, of which there should be `length` bytes in all.
    fn read(&self, width: usize, length: usize) -> Result<Vec<u8>, ModelError>;

    /// The data with no copy, where it is in memory as `f32`.
    fn floats(&self) -> Option<&[f32]> {
        None
    }

    /// The data with no copy, where it is in memory as [`read`](Self::read) gives it.
    fn bytes(&self) -> Option<&[u8]> {
        None
    }
}

/// Little-endian elements in memory.
impl Storage for Vec<u8> {
    fn read(&self, _: usize, _: usize) -> Result<Vec<u8>, ModelError> {
        Ok(self.clone())
    }

    fn bytes(&self) -> Option<&[u8]> {
        Some(self)
    }
}

impl Storage for Vec<f32> {
    fn read(&self, _: usize, _: usize) -> Result<Vec<u8>, ModelError> {
        Ok(self.iter().flat_map(|value| value.to_le_bytes()).collect())
    }

    fn floats(&self) -> Option<&[f32]> {
        Some(self)
    }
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
    /// A constant held in memory. It has no name.
    pub fn from_f32(shape: Vec<i64>, values: Vec<f32>) -> Self {
        Self {
            name: String::new(),
            element: ElementType::F32,
            shape,
            storage: Arc::new(values),
        }
    }

    /// The extents as the model states them, outermost first.
    pub fn shape(&self) -> &[i64] {
        &self.shape
    }

    /// Reads the elements, and converts them to `f32`.
    pub fn read_f32(&self) -> Result<Vec<f32>, ModelError> {
        self.values_f32().map(Cow::into_owned)
    }

    /// As [`Constant::read_f32`], with no copy of data that is already in memory.
    pub fn values_f32(&self) -> Result<Cow<'_, [f32]>, ModelError> {
        let count = (self.shape.iter()).try_fold(1_usize, |count, &extent| {
            count.checked_mul(extent.try_into().ok()?)
        });
        match self.storage.floats() {
            Some(values) if Some(values.len()) == count => Ok(Cow::Borrowed(values)),
            _ => self.read(|value| value as f32).map(Cow::Owned),
        }
    }

    /// Takes a copy of the data, so that it outlives its source.
    #[cfg(feature = "run")]
    pub(crate) fn load(&mut self) -> Result<(), ModelError> {
        let count = self.shape.iter().product::<i64>() as usize;
        self.storage = match self.element.bytes() {
            _ if self.element == ElementType::F32 => Arc::new(self.read_f32()?),
            Some(width) if count > 0 => Arc::new(self.storage.read(width, width * count)?),
            _ => Arc::new(Vec::<u8>::new()),
        };
        Ok(())
    }

    pub(crate) fn read<T>(&self, convert: impl Fn(f64) -> T) -> Result<Vec<T>, ModelError> {
        let bytes = self.bytes()?;
        let elements = bytes.chunks_exact(self.element.bytes().unwrap_or(1));
        Ok(elements
            .map(|bytes| convert(self.element.decode(bytes)))
            .collect())
    }

    /// The little-endian elements.
    pub(crate) fn bytes(&self) -> Result<Cow<'_, [u8]>, ModelError> {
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
            return Ok(Cow::default());
        }
        let bytes = match self.storage.bytes() {
            Some(bytes) => Cow::Borrowed(bytes),
            None => self.storage.read(width, length)?.into(),
        };
        if bytes.len() != length {
            return Err(fault(format!(
                "has {} bytes of data, and its shape needs {length}",
                bytes.len()
            )));
        }
        Ok(bytes)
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
