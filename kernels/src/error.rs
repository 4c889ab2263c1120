//! Why a plan could not be made or run.

use kerntune_space::{Dtype, Isa, ScheduleError, View, Workload};

/// Why a plan could not be made or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// The workload names a user's own rule.
    #[error("`{0}` is not a built-in rule, so there is no kernel for it")]
    NotBuiltIn(String),
    /// The workload has a range of extents.
    #[error("`{0}` has a range of extents, and a kernel runs one shape")]
    Range(Workload),
    /// The schedule is outside the workload's space.
    #[error(transparent)]
    Schedule(#[from] ScheduleError),
    /// The target names an instruction set that this CPU lacks.
    #[error("this CPU can't run {0}")]
    Isa(Isa),
    /// The target is a GPU.
    #[error("the target is a GPU, whose plans are made by kerntune-gpu")]
    Gpu,
    /// The kernel was left out of this build.
    #[error("this kernel needs the `{0}` feature of kerntune-kernels")]
    Feature(&'static str),
    /// The rule needs a tensor that was not given.
    #[error("the rule needs {0}")]
    Missing(&'static str),
    /// The rule has no use for a tensor that was given.
    #[error("the rule takes no {0}")]
    Unused(&'static str),
    /// A tensor has the wrong type or length.
    #[error("the {name} must be {expected_len} elements of {expected}, not {found_len} of {found}")]
    #[non_exhaustive]
    Tensor {
        /// Which tensor.
        name: &'static str,
        /// The right type.
        expected: Dtype,
        /// The right length.
        expected_len: usize,
        /// The type given.
        found: Dtype,
        /// The length given.
        found_len: usize,
    },
    /// A tensor's rows would overlap, or reach past any address.
    #[error("the {name} has rows of {len} elements, which can't be {stride} apart")]
    #[non_exhaustive]
    RowStride {
        /// Which tensor.
        name: &'static str,
        /// The stride given.
        stride: usize,
        /// The length of a row.
        len: usize,
    },
    /// A quantised convolution has a scale that is infinite or NaN.
    #[error("the scale of output channel {0} is not a finite number")]
    Scale(usize),
    /// Some input would take a quantised convolution's sum for this output channel past an `i32`.
    #[error("the bias and the weights of output channel {0} can sum to more than an i32 holds")]
    Overflow(usize),
    /// The scratch memory is shorter than [`Plan::scratch_bytes`](crate::Plan::scratch_bytes).
    #[error("the plan needs {needed} bytes of scratch memory, not {found}")]
    #[non_exhaustive]
    Scratch {
        /// The bytes needed.
        needed: usize,
        /// The bytes given.
        found: usize,
    },
    /// A tensor does not fit in memory.
    #[error("there is no memory for {0} bytes")]
    Memory(usize),
}

/// Checks a tensor's type and length.
#[inline]
pub(crate) fn expect(
    name: &'static str,
    tensor: View<'_>,
    dtype: Dtype,
    len: usize,
) -> Result<(), PlanError> {
    if tensor.dtype() == dtype && tensor.bytes().len() == len * dtype.bytes() {
        return Ok(());
    }
    Err(PlanError::Tensor {
        name,
        expected: dtype,
        expected_len: len,
        found: tensor.dtype(),
        found_len: tensor.bytes().len() / tensor.dtype().bytes(),
    })
}

/// Checks that a cargo feature, of which `enabled` is the `cfg!`, is on.
pub(crate) fn require(feature: &'static str, enabled: bool) -> Result<(), PlanError> {
    if enabled {
        Ok(())
    } else {
        Err(PlanError::Feature(feature))
    }
}
