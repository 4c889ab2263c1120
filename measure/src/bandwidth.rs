//! How fast this machine moves as many bytes as each workload does, and how fast it computes.
//!
//! One bandwidth would not do: a small layer runs from a cache that is many times as fast as memory.

use std::collections::HashMap;

use kerntune_db::Db;
use kerntune_kernels::internal::{Data, Trial, run_peak_loop};
use kerntune_space::internal::is_same_cpu;
use kerntune_space::{Cache, Target, Workload};
use kerntune_tuner::internal::{History, time_batch};

use crate::error::MeasureError;
use crate::task::bytes_moved;
use crate::{device, memory};

/// A pass this large runs from memory, so a larger one would be no slower.
const MOST_BYTES: f64 = (256 << 20) as f64;
/// In a smaller one, the call costs more than the bytes.
const LEAST_BYTES: f64 = 16384.0;
const BATCHES: usize = 9;

/// For each task, the GB/s at which the machine reads tensors of its size. Only a built-in
/// workload of one shape, tuned on this model of CPU, has one.
pub fn bandwidths(history: &History) -> Result<Vec<Option<f64>>, MeasureError> {
    let Some(host) = host_like(&history.target) else {
        return Ok(vec![None; history.tasks.len()]);
    };
    let mut known = HashMap::new();
    let limit = |workload: &Workload| {
        let bytes = if history.target.cache() == Cache::Cold {
            MOST_BYTES
        } else {
            bytes_moved(workload)
        };
        // Rounded down to half an octave, hundreds of workloads share a few measurements.
        let bytes =
            ((bytes.clamp(LEAST_BYTES, MOST_BYTES).log2() * 2.0).floor() / 2.0).exp2() as usize;
        let has_limit = workload.is_builtin() && !workload.is_range();
        has_limit.then(|| *known.entry(bytes).or_insert_with(|| gb_per_s(bytes, &host)))?
    };
    let workloads = history.tasks.iter().map(|task| &task.workload);
    Ok(device::thread_pool(&host)?.install(|| workloads.map(limit).collect()))
}

/// The most `f32` GFLOP/s of a target, if it is this model of CPU: one core's, times its threads.
pub fn peak_gflops(target: &Target) -> Option<f64> {
    host_like(target)?;
    let operations = run_peak_loop(target.isa())?;
    let least_us = (0..BATCHES)
        .map(|_| time_batch(|| _ = run_peak_loop(target.isa())))
        .fold(f64::INFINITY, f64::min);
    Some((operations * target.threads()) as f64 / least_us / 1e3)
}

/// This machine with the target's threads, if it has the target's CPU and that many cores.
fn host_like(target: &Target) -> Option<Target> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let host = Target::host().with_threads(target.threads());
    (is_same_cpu(target, &host) && target.threads() <= cores).then_some(host)
}

/// A sum of floats does next to nothing but read, with the widest vectors that the CPU has.
fn gb_per_s(bytes: usize, host: &Target) -> Option<f64> {
    let sum = Workload::reduce_sum(&[bytes / 1024 * 256], &[0])
        .build()
        .ok()?;
    memory::fits(&sum).ok()?;
    let mut trial = Trial::new(&sum, Data::Whole, 0).ok()?;
    let plan = trial
        .plan(Db::default().lookup(&sum, host).schedule(), host)
        .ok()?;
    let least_us = (0..BATCHES)
        .map(|_| time_batch(|| trial.run(&plan)))
        .fold(f64::INFINITY, f64::min);
    Some(bytes_moved(&sum) / least_us / 1e3)
}
