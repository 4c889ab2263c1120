//! What a built-in workload is likely to cost, and how long it is worth tuning.

use std::time::Duration;

use kerntune_space::op::Op;
use kerntune_space::{Target, Workload};

use crate::worker::bytes_moved;

/// A rough time of one call. Only the ratios between workloads matter.
pub(super) fn expected_us(workload: &Workload) -> f64 {
    const BYTES_PER_US: f64 = 30e3;
    const TAP_BYTES_PER_US: f64 = 150e3;
    let tap_bytes = match (workload.op(), workload.output()) {
        (Some(Op::Window(window)), Some(output)) => output.bytes() as f64 * window.taps() as f64,
        _ => 0.0,
    };
    bytes_moved(workload) / BYTES_PER_US + tap_bytes / TAP_BYTES_PER_US
}

/// How long to tune with no limit given. It grows more slowly than the tensors, as schedules
/// differ less once memory sets the pace: 16 MiB get 0.75 seconds, and 8 GiB about 35.
pub(super) fn allowance(workload: &Workload, target: &Target) -> Duration {
    // Each trial on a GPU compiles its shaders.
    let least = if target.gpu().is_some() { 4.0 } else { 0.55 };
    let relative = bytes_moved(workload) / f64::from(16 << 20);
    // Each sample of a range runs several shapes.
    let shapes = if workload.is_range() { 3.0 } else { 1.0 };
    Duration::from_secs_f64(shapes * (least + 0.2 * relative.powf(0.82)))
}
