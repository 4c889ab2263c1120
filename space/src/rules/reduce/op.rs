//! The geometry of reductions.

use crate::{Dtype, TensorSpec};

/// A sum or a mean over some axes, or the gradient of one.
#[derive(Clone, Debug, PartialEq)]
pub struct Reduce {
    /// The type of the input.
    pub dtype: Dtype,
    /// The shape of the forward input.
    pub shape: Vec<usize>,
    /// The reduced axes, ascending.
    pub axes: Vec<usize>,
    /// Whether the sum is divided by the count.
    pub mean: bool,
    /// Whether this broadcasts a gradient over `shape`.
    pub backward: bool,
    /// A constant added to each element on its way into the sum.
    pub add: f32,
}

impl Reduce {
    /// `shape` without the reduced axes.
    pub fn kept_shape(&self) -> Vec<usize> {
        (0..self.shape.len())
            .filter(|axis| !self.axes.contains(axis))
            .map(|axis| self.shape[axis])
            .collect()
    }

    /// The number of elements in each sum.
    pub fn count(&self) -> usize {
        self.axes.iter().map(|&axis| self.shape[axis]).product()
    }

    pub(crate) fn input(&self) -> TensorSpec {
        let shape = if self.backward {
            self.kept_shape()
        } else {
            self.shape.clone()
        };
        TensorSpec::new(shape, self.dtype)
    }

    pub(crate) fn output(&self) -> TensorSpec {
        let shape = if self.backward {
            self.shape.clone()
        } else {
            self.kept_shape()
        };
        let dtype = match (self.dtype.is_float(), self.mean) {
            (true, _) => self.dtype,
            (false, true) => Dtype::F32,
            (false, false) => Dtype::I64,
        };
        TensorSpec::new(shape, dtype)
    }
}
