//! Where built-in kernels run: the one place that chooses between a CPU and a GPU.

mod backend;
mod cpu;
#[cfg_attr(not(feature = "gpu"), path = "no_gpu.rs")]
mod gpu;

use kerntune_kernels::internal::{Tensor, Trial};
use kerntune_space::internal::WorkloadDetails;
use kerntune_space::internal::rules;
use kerntune_space::{Schedule, Space, Target, Weights, Workload};
use kerntune_tuner::Failure;

pub(crate) use self::backend::{Device, Planned};
pub(crate) use self::cpu::thread_pool;
pub use self::gpu::gpu_target;
use crate::error::MeasureError;

/// Puts the tensors of a new trial on the target's device.
pub(crate) fn load(target: &Target, trial: &Trial) -> Result<Box<dyn Device>, Failure> {
    match target.gpu() {
        Some(_) => gpu::load(target, trial),
        None => Ok(Box::new(cpu::Cpu(target.clone()))),
    }
}

/// Runs `schedule` once in this process, on plain logical tensors.
pub(crate) fn evaluate(
    workload: &Workload,
    schedule: &Schedule,
    target: &Target,
    inputs: &[Tensor],
    weights: Weights<'_>,
) -> Result<Tensor, MeasureError> {
    match target.gpu() {
        Some(_) => {
            gpu::evaluate(workload, schedule, &inputs[0], weights).map_err(MeasureError::device)
        }
        None => cpu::evaluate(workload, schedule, target, inputs, weights),
    }
}

/// The space of a built-in workload, or why the target has none.
pub fn space(workload: &Workload, target: &Target) -> Result<Space, MeasureError> {
    match target.gpu().zip(workload.op()) {
        Some((gpu, op)) => rules::gpu::space(op, gpu).map_err(|reason| MeasureError::CannotRun {
            workload: workload.clone(),
            reason: format!("not supported on the GPU: {reason}; use --device cpu"),
        }),
        None => (workload.space(target)).ok_or_else(|| MeasureError::NotBuiltIn(workload.clone())),
    }
}

#[cfg(test)]
mod tests {
    use kerntune_space::Gpu;

    use super::*;

    #[test]
    fn a_workload_with_no_gpu_kernel_is_named_with_the_reason() {
        let workload = "reduce_sum dtype=i8 shape=9".parse().unwrap();
        let target = Target::of_gpu(Gpu::new("card", "driver", false));
        let message = space(&workload, &target).unwrap_err().to_string();
        assert!(message.starts_with(&format!("`{workload}`: not supported on the GPU")));
        assert!(message.contains("f32 and f16") && message.contains("--device cpu"));
    }
}
