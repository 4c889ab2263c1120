//! What a built-in workload computes, as the kernels need to know it.

pub use crate::epilogue::Epilogue;
pub use crate::operator::{ConstantSpecs, Operator};
pub use crate::rules::Op;
pub use crate::rules::reduce::op::Reduce;
pub use crate::rules::reduce::reduction::{Reduction, Run, Statistic};
pub(crate) use crate::rules::window::op::gcd;
pub use crate::rules::window::op::{Axis, Depthwise, Fold, Taps, Window};
