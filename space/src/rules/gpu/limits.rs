//! What the spaces take from a device's limits.

use crate::{Gpu, Knob};

/// The `workgroup` knob: from 64 threads, which fill a subgroup of any common card, up to `most`.
pub(super) fn workgroups(gpu: &Gpu, most: usize) -> Knob {
    let most = power_below(most.min(gpu.workgroup as usize));
    Knob::powers_of_two("workgroup", most.min(64)..=most)
}

/// The largest power of two that is at most `n`, or one.
pub(super) fn power_below(n: usize) -> usize {
    1 << n.max(1).ilog2()
}
