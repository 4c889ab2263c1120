//! The named rules: how each reads its keys, and which schedules it offers.
//!
//! What is public here is shared with the kernels, and is no part of the stable API.

pub mod gpu;
pub mod reduce;
pub mod window;

use crate::op::{Op, Reduction};
use crate::workload::keys::Keys;
use crate::{Space, Target, WorkloadError};

pub(crate) struct Rule {
    pub(crate) name: &'static str,
    /// Raise it when a stored schedule would run other loops than it was timed with.
    pub(crate) version: u32,
    pub(crate) keys: &'static [&'static str],
    pub(crate) read: fn(&mut Keys<'_>) -> Result<Op, WorkloadError>,
}

pub(crate) static RULES: &[Rule] = &[
    window::keys::DEPTHWISE_CONV,
    window::keys::POOL_MAX,
    window::keys::POOL_AVG,
    window::keys::ADAPTIVE_POOL_MAX,
    window::keys::ADAPTIVE_POOL_AVG,
    reduce::keys::REDUCE_SUM,
    reduce::keys::REDUCE_MEAN,
    reduce::keys::REDUCE_SUM_BACKWARD,
    reduce::keys::REDUCE_MEAN_BACKWARD,
];

/// The space of `op` on a CPU. Where that is the smallest shape of a range, it holds for the others too.
pub(crate) fn space(op: &Op, target: &Target, is_range: bool) -> Space {
    match op {
        Op::Window(window) if !window.global => window::space(window, target, is_range),
        _ => reduce::space(&Reduction::of(op), target),
    }
}

/// The values of a `threads` knob: the powers of two below the target's count, and that count.
fn thread_counts(target: &Target) -> impl Iterator<Item = usize> {
    let most = target.threads();
    std::iter::successors(Some(1), move |&count: &usize| {
        (count < most).then(|| most.min(count.saturating_mul(2)))
    })
}

/// The sizes up to the first that covers `extent`.
fn covering(sizes: &[usize], extent: usize) -> &[usize] {
    let last = sizes.iter().position(|&size| size >= extent);
    &sizes[..last.map_or(sizes.len(), |last| last + 1)]
}
