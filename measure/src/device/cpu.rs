//! Built-in kernels on the CPU.

use std::time::Instant;

use kerntune_kernels::trial::Trial;
use kerntune_kernels::{Plan, Tensor, Weights};
use kerntune_space::{Cache, Schedule, Target, Workload};
use kerntune_tuner::time_batch;
use kerntune_tuner::{Cause, Failure};

use super::backend::{Constants, Device, Planned};
use crate::error::{MeasureError, failing};
use crate::memory;

/// A trial's tensors are in its memory already.
pub(super) struct Cpu(pub(super) Target);

impl Device for Cpu {
    fn plan(&self, trial: &Trial, schedule: &Schedule) -> Result<Box<dyn Planned>, Failure> {
        let plan = trial
            .plan(schedule, &self.0)
            .map_err(failing(Cause::Build))?;
        memory::room_for(plan.scratch_bytes() as u64)
            .map_err(|lack| Failure::new(Cause::Build, format!("its scratch needs {lack}")))?;
        Ok(Box::new(Ready {
            plan,
            cache: self.0.cache(),
        }))
    }

    /// Making a plan again takes only about as long as a sample.
    fn most_plans(&self, workload: &Workload) -> usize {
        const KEPT_BYTES: usize = 8 << 20;
        KEPT_BYTES / workload.weights().map_or(1, |weights| weights.bytes())
    }
}

struct Ready {
    plan: Plan,
    cache: Cache,
}

impl Planned for Ready {
    fn check(&self, trial: &mut Trial) -> Result<(), Failure> {
        trial.check(&self.plan).map_err(failing(Cause::WrongResult))
    }

    fn time(&mut self, trial: &mut Trial) -> Result<f64, Failure> {
        Ok(match self.cache {
            Cache::Cold => time_cold(trial, &self.plan),
            _ => time_batch(|| trial.run(&self.plan)),
        })
    }
}

/// Times one call on tensors that are in no cache.
fn time_cold(trial: &mut Trial, plan: &Plan) -> f64 {
    /// Beyond this many elements, what the schedule before left in the processor is lost in the time.
    const SHORT: usize = 1 << 24;
    if plan.input_len() + plan.output_len() < SHORT {
        trial.run(plan);
    }
    trial.evict(plan);
    let start = Instant::now();
    trial.run(plan);
    start.elapsed().as_secs_f64() * 1e6
}

pub(super) fn evaluate(
    workload: &Workload,
    schedule: &Schedule,
    target: &Target,
    input: &Tensor,
    constants: Option<&Constants>,
) -> Result<Tensor, MeasureError> {
    let weights = constants.map_or(Weights::none(), as_weights);
    thread_pool(target)?
        .install(|| kerntune_kernels::evaluate(workload, schedule, target, input, weights))
        .map_err(MeasureError::device)
}

/// The threads on which a target's kernels run in this process.
pub(crate) fn thread_pool(target: &Target) -> Result<rayon::ThreadPool, MeasureError> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(target.threads());
    pool.build().map_err(MeasureError::device)
}

fn as_weights(constants: &Constants) -> Weights<'_> {
    macro_rules! of_any_type {
        ($tensor:expr, $with:expr) => {
            match $tensor {
                Tensor::F32(elements) => ($with)(elements),
                Tensor::F16(elements) => ($with)(elements),
                Tensor::Bf16(elements) => ($with)(elements),
                Tensor::I8(elements) => ($with)(elements),
                Tensor::I32(elements) => ($with)(elements),
                _ => unreachable!("weights and biases are read as one of these"),
            }
        };
    }
    let mut weights = of_any_type!(
        &constants.weights,
        if constants.channels_first {
            Weights::onnx
        } else {
            Weights::new
        }
    );
    if let Some(bias) = &constants.bias {
        weights = of_any_type!(bias, |bias| Weights::with_bias(
            weights,
            Vec::as_slice(bias)
        ));
    }
    match &constants.scales {
        Some(Tensor::F32(scales)) => weights.with_scales(scales),
        _ => weights,
    }
}
