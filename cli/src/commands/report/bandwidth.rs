//! How fast this machine moves as many bytes as each workload does.
//!
//! One figure would not do: a small layer runs from a cache that is many times as fast as memory.

use std::collections::HashMap;
use std::hint::black_box;

use kerntune_space::{Cache, Target, Workload};
use kerntune_tuner::{History, time_batch};
use rayon::prelude::*;

use crate::error::Result;
use crate::flags;

/// A pass this large runs from memory, so a larger one would be no slower.
const MOST_BYTES: f64 = (256 << 20) as f64;
const BATCHES: usize = 5;

/// For each task, the GB/s of a plain pass over tensors of its size. Only a built-in workload of
/// one shape, tuned on this model of CPU, has one.
pub(super) fn measure(history: &History) -> Result<Vec<Option<f64>>> {
    let target = &history.target;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    if target.cpu() != Target::host().cpu() || target.threads() > cores {
        return Ok(vec![None; history.tasks.len()]);
    }
    let mut known = HashMap::new();
    let mut rate = |pass: Pass| {
        *known
            .entry(pass)
            .or_insert_with(|| pass.gb_per_s(target.threads()))
    };
    let tasks = history.tasks.iter();
    Ok(flags::thread_pool(target)?.install(|| {
        tasks
            .map(|task| Pass::like(&task.workload, target).map(&mut rate))
            .collect()
    }))
}

/// The bytes of each of two buffers, of which the first `copied` are copied and the rest compared.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pass {
    length: usize,
    copied: usize,
}

impl Pass {
    /// Sizes are rounded, so that hundreds of workloads share a few measurements.
    fn like(workload: &Workload, target: &Target) -> Option<Self> {
        let (read, written) = (
            workload.input()?.bytes() as f64,
            workload.output()?.bytes() as f64,
        );
        let total = if target.cache() == Cache::Cold {
            MOST_BYTES
        } else {
            (read + written).clamp(1024.0, MOST_BYTES)
        };
        let length = ((total.log2() * 2.0).round() / 2.0).exp2() as usize / 2;
        let quarters = (8.0 * written / (read + written)).round().min(4.0) as usize;
        (!workload.is_range()).then_some(Self {
            length,
            copied: length / 4 * quarters,
        })
    }

    /// The C library's copy and comparison use the widest vectors that the CPU has.
    fn gb_per_s(self, threads: usize) -> f64 {
        let (source, mut sink) = (vec![1_u8; self.length], vec![1_u8; self.length]);
        let pass = |(source, sink): (&[u8], &mut [u8])| {
            let copied = (source.len() as u64 * self.copied as u64 / self.length as u64) as usize;
            sink[..copied].copy_from_slice(black_box(&source[..copied]));
            black_box(*black_box(&sink[copied..]) == source[copied..]);
        };
        let part = self.length.div_ceil(threads);
        let mut least_us = f64::INFINITY;
        for _ in 0..BATCHES {
            least_us = least_us.min(time_batch(|| pass((&source, &mut sink))));
            if threads > 1 {
                least_us = least_us.min(time_batch(|| {
                    source
                        .par_chunks(part)
                        .zip(sink.par_chunks_mut(part))
                        .for_each(pass)
                }));
            }
        }
        2.0 * self.length as f64 / least_us / 1e3
    }
}
