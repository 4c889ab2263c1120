//! What stands for `gpu` in a build without that feature.

use kerntune_kernels::internal::{Tensor, Trial};
use kerntune_space::{Schedule, Target, Weights, Workload};
use kerntune_tuner::{Cause, Failure};

use super::backend::Device;
use crate::error::MeasureError;

const LEFT_OUT: &str =
    "this kerntune was built without its `gpu` feature; install it again with the default features";

/// Fails, as there is no GPU without the `gpu` feature.
pub fn gpu_target() -> Result<Target, MeasureError> {
    Err(MeasureError::device(LEFT_OUT))
}

pub(super) fn load(_: &Target, _: &Trial) -> Result<Box<dyn Device>, Failure> {
    Err(Failure::new(Cause::Setup, LEFT_OUT))
}

pub(super) fn evaluate(
    _: &Workload,
    _: &Schedule,
    _: &Tensor,
    _: Weights<'_>,
) -> Result<Tensor, &'static str> {
    Err(LEFT_OUT)
}
