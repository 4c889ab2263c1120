//! Samples one schedule for a given time.

use std::time::{Duration, Instant};

use kerntune_space::{Schedule, Workload};
use kerntune_tuner::{Failure, Measurer};

use crate::worker::Connection;

const FEWEST_SAMPLES: usize = 3;
/// The part of the budget whose samples are thrown away, while caches and clocks settle.
const WARM_UP: f64 = 0.1;
/// The longest that the worker samples without answering.
const SLICE: Duration = Duration::from_millis(250);

/// Samples a built-in kernel for `budget`, set-up apart, and at least three times. In microseconds.
pub fn bench_built_in(
    worker: &mut Connection,
    workload: &Workload,
    schedule: &Schedule,
    budget: Duration,
    timeout: Duration,
) -> Result<Vec<f64>, Failure> {
    worker.open(workload, Duration::MAX)?;
    let end = Instant::now() + budget;
    worker.sample_for(schedule, budget.mul_f64(WARM_UP).min(SLICE), timeout)?;
    let mut samples = Vec::new();
    loop {
        let left = end.saturating_duration_since(Instant::now());
        if left.is_zero() && samples.len() >= FEWEST_SAMPLES {
            return Ok(samples);
        }
        samples.extend(worker.sample_for(schedule, left.min(SLICE), timeout)?);
    }
}

/// The same for a user's program. Every run starts afresh, so none is spent on warming up.
pub fn bench_program(
    runner: &mut dyn Measurer,
    workload: &Workload,
    schedule: &Schedule,
    budget: Duration,
    timeout: Duration,
) -> Result<Vec<f64>, Failure> {
    runner.open(workload, timeout)?;
    let built = runner.build(std::slice::from_ref(schedule), timeout);
    built.into_iter().collect::<Result<(), _>>()?;
    let began = Instant::now();
    let mut samples = Vec::new();
    while samples.len() < FEWEST_SAMPLES
        || began.elapsed().mul_f64(1.0 + 1.0 / samples.len() as f64) < budget
    {
        samples.push(runner.sample(schedule, timeout)?);
    }
    Ok(samples)
}
