//! Built-in kernels on the CPU.

use std::time::Instant;

use kerntune_kernels::internal::{self, Tensor, Trial};
use kerntune_kernels::{Plan, Weights};
use kerntune_space::{Cache, Schedule, Target, Workload};
use kerntune_tuner::internal::time_batch;
use kerntune_tuner::{Cause, Failure};

use super::backend::{Device, Planned};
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

    /// The plans of a trial share their packed weights, and hold little else.
    fn most_plans(&self, _: &Workload) -> usize {
        usize::MAX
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
    inputs: &[Tensor],
    weights: Weights<'_>,
) -> Result<Tensor, MeasureError> {
    thread_pool(target)?
        .install(|| internal::evaluate(workload, schedule, target, inputs, weights))
        .map_err(MeasureError::device)
}

/// The threads on which a target's kernels run in this process.
pub(crate) fn thread_pool(target: &Target) -> Result<rayon::ThreadPool, MeasureError> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(target.threads());
    pool.build().map_err(MeasureError::device)
}
