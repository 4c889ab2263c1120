//! What a built-in workload computes, as the kernels need to know it.
//!
//! This is the seam between two of kerntune's own crates, and no part of the stable API.

pub use crate::rules::reduce::op::Reduce;
pub use crate::rules::reduce::reduction::{Reduction, Run, Statistic};
pub(crate) use crate::rules::window::op::gcd;
pub use crate::rules::window::op::{Axis, Depthwise, Fold, Taps, Window};

use crate::TensorSpec;

/// A built-in operator with all of its extents fixed.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// Pooling or depthwise convolution.
    Window(Window),
    /// A reduction, or its gradient.
    Reduce(Reduce),
}

impl Op {
    /// The logical input.
    pub fn input(&self) -> TensorSpec {
        match self {
            Self::Window(window) => window.input(),
            Self::Reduce(reduce) => reduce.input(),
        }
    }

    /// The output.
    pub fn output(&self) -> TensorSpec {
        match self {
            Self::Window(window) => window.output(),
            Self::Reduce(reduce) => reduce.output(),
        }
    }

    /// The elements that the input takes up in memory, the slack of edge blocks included.
    pub fn stored_input_len(&self) -> usize {
        match self {
            Self::Window(window) => window.stored_shape().iter().product(),
            Self::Reduce(reduce) => reduce.input().len(),
        }
    }
}
