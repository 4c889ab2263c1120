//! What stands for `gpu` in a build without that feature.

use kerntune_kernels::Tensor;
use kerntune_kernels::trial::Trial;
use kerntune_space::{Schedule, Target, Workload};
use kerntune_tuner::{Cause, Failure};

use super::{Constants, Device};
use crate::error::{Error, Result};

const LEFT_OUT: &str =
    "this kerntune was built without its `gpu` feature; install it again with the default features";

pub(crate) fn target() -> Result<Target> {
    Err(Error::new(LEFT_OUT))
}

pub(super) fn load(_: &Target, _: &Trial) -> Result<Box<dyn Device>, Failure> {
    Err(Failure::new(Cause::Setup, LEFT_OUT))
}

pub(super) fn evaluate(
    _: &Workload,
    _: &Schedule,
    _: &Tensor,
    _: Option<&Constants>,
) -> Result<Tensor> {
    Err(Error::new(LEFT_OUT))
}
