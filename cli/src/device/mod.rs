//! Where built-in kernels run: the one seam between the commands and a CPU or a GPU.

mod cpu;
#[cfg_attr(not(feature = "gpu"), path = "no_gpu.rs")]
pub(crate) mod gpu;

use std::fmt::Display;

use kerntune_kernels::Tensor;
use kerntune_kernels::trial::Trial;
use kerntune_space::{Schedule, Space, Target, Workload, rules};
use kerntune_tuner::{Cause, Failure};

use crate::error::{Error, Result};

/// A device that holds the tensors of a trial.
pub(crate) trait Device {
    /// Makes ready a schedule from the space of the shape that the trial has turned to.
    fn plan(&self, trial: &Trial, schedule: &Schedule) -> Result<Box<dyn Planned>, Failure>;

    /// How many plans for this workload may be kept, for the memory that they hold.
    fn room(&self, workload: &Workload) -> usize;
}

/// One schedule for one shape of a trial, which must have turned to that shape.
pub(crate) trait Planned {
    /// Holds its result against the reference.
    fn check(&self, trial: &mut Trial) -> Result<(), Failure>;

    /// Takes one sample, in microseconds.
    fn time(&mut self, trial: &mut Trial) -> Result<f64, Failure>;
}

/// The tensors of a convolution besides its input.
pub(crate) struct Constants {
    pub(crate) weights: Tensor,
    pub(crate) channels_first: bool,
    pub(crate) bias: Option<Tensor>,
    pub(crate) scales: Option<Tensor>,
}

/// One shape of a workload, which may have ranges.
pub(crate) struct Shape {
    pub(crate) workload: Workload,
    space: Space,
}

impl Shape {
    pub(crate) fn new(workload: Workload, target: &Target) -> Result<Self> {
        let space = space(&workload, target)?;
        Ok(Self { workload, space })
    }

    /// Plans what a lookup would make of a range's schedule for this shape.
    pub(crate) fn plan(
        &self,
        device: &dyn Device,
        trial: &Trial,
        schedule: &Schedule,
    ) -> Result<Box<dyn Planned>, Failure> {
        device.plan(trial, &self.space.nearest(schedule))
    }
}

/// Puts the tensors of a new trial on the target's device.
pub(crate) fn load(target: &Target, trial: &Trial) -> Result<Box<dyn Device>, Failure> {
    match target.gpu() {
        Some(_) => gpu::load(target, trial),
        None => Ok(Box::new(cpu::Cpu(target.clone()))),
    }
}

/// Runs `schedule` once, on plain logical tensors.
pub(crate) fn evaluate(
    workload: &Workload,
    schedule: &Schedule,
    target: &Target,
    input: &Tensor,
    constants: Option<&Constants>,
) -> Result<Tensor> {
    match target.gpu() {
        Some(_) => gpu::evaluate(workload, schedule, input, constants),
        None => cpu::evaluate(workload, schedule, target, input, constants),
    }
}

/// The space of a built-in workload, or why the target has none.
pub(crate) fn space(workload: &Workload, target: &Target) -> Result<Space> {
    let space = match target.gpu() {
        Some(gpu) if workload.is_builtin() => rules::gpu::space(workload, gpu)
            .map_err(|reason| format!("is not supported on the GPU: {reason}; use --device cpu")),
        _ => (workload.space(target))
            .ok_or_else(|| "is a rule of your own; give its --run".to_owned()),
    };
    space.map_err(|cause| Error::new(format_args!("`{workload}` {cause}")))
}

pub(crate) fn failing<E: Display>(cause: Cause) -> impl Fn(E) -> Failure {
    move |error| Failure::new(cause, error.to_string())
}

#[cfg(test)]
mod tests {
    use kerntune_space::Gpu;

    use super::*;

    #[test]
    fn a_workload_with_no_gpu_kernel_is_named_with_the_reason() {
        let workload = "pool_max shape=1x4x8x8 kernel=2 layout=nchw"
            .parse()
            .unwrap();
        let Err(error) = space(
            &workload,
            &Target::of_gpu(Gpu::new("card", "driver", false)),
        ) else {
            panic!("it has a space");
        };
        let message = error.to_string();
        assert!(message.starts_with(&format!("`{workload}` is not supported on the GPU")));
        assert!(message.contains("NHWC") && message.contains("--device cpu"));
    }
}
