//! Lets a saturating instruction multiply weights of which a few pairs could saturate it.
//!
//! Such a pair is packed with less of its second weight, and the product of the rest is added apart.
//! Weights with one scale for a whole tensor have very few, as most are far smaller than the largest.

use std::ops::Range;
use std::sync::Arc;

use kerntune_space::internal::rules::quantised::WEIGHTS_FOR_EACH_EXCESS;

use super::algorithm::Setup;
use super::filters::{each_filter, excess};
use super::microkernel::Sweep;
use super::panels::run_len;
use crate::PlanError;
use crate::buffer::Buffer;
use crate::weights::Packing;

/// What the packed weights lack, in the order of the filters.
pub(super) struct Excess(Arc<Buffer>);

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Entry {
    filter: u32,
    run: u32,
    /// Within the run.
    term: u32,
    weight: i32,
}

fn count(setup: &Setup<'_>) -> usize {
    let totals = setup.totals.each().iter();
    totals.map(|total| total.saturating_pairs as usize).sum()
}

impl Excess {
    /// Whether these constant weights have so little that the saturating instruction is the faster.
    pub(super) fn is_rare(setup: &Setup<'_>) -> bool {
        let dense = &setup.layer.dense;
        count(setup) <= dense.terms() * dense.filters / WEIGHTS_FOR_EACH_EXCESS
    }

    /// `None` where there is none.
    pub(super) fn new(setup: &Setup<'_>) -> Result<Option<Self>, PlanError> {
        let (dense, len) = (&setup.layer.dense, count(setup) * size_of::<Entry>());
        if len == 0 {
            return Ok(None);
        }
        let shape = vec![dense.filters, dense.terms(), run_len(dense)];
        let entries = (setup.weights).packed(Packing("8-bit excess", shape), len, |given, to| {
            let mut to = bytemuck::cast_slice_mut::<_, Entry>(to).iter_mut();
            each_filter(dense, given, |filter, weights| {
                if setup.totals.each()[filter].saturating_pairs == 0 {
                    return;
                }
                for (run, weights) in (0..).zip(weights.chunks(run_len(dense))) {
                    let pairs = weights.as_chunks().0.iter().map(|&pair| excess(pair));
                    for (pair, weight) in (0..).zip(pairs).filter(|&(_, weight)| weight != 0) {
                        *to.next().expect("each was counted") = Entry {
                            filter: filter as u32,
                            run,
                            term: 2 * pair + 1,
                            weight: weight.into(),
                        };
                    }
                }
            });
        });
        entries.map(|entries| Some(Self(entries)))
    }

    /// Completes the sums that microkernels have stored for these filters.
    ///
    /// # Safety
    /// The sweep must be the one that they began with, on unsigned bytes.
    pub(super) unsafe fn add(&self, filters: Range<usize>, sweep: &Sweep<'_>) {
        let entries: &[Entry] = bytemuck::cast_slice(self.0.bytes());
        let first = entries.partition_point(|entry| (entry.filter as usize) < filters.start);
        let is_own = |entry: &&Entry| (entry.filter as usize) < filters.end;
        for entry in entries[first..].iter().take_while(is_own) {
            let term = sweep.runs[entry.run as usize] + entry.term as usize;
            let mut sum = (sweep.sums).wrapping_add(entry.filter as usize - filters.start);
            for &row in sweep.rows {
                // SAFETY: a microkernel has read this term of this row, and stored this sum.
                unsafe {
                    *sum =
                        (*sum).wrapping_add(i32::from(*sweep.input.add(row + term)) * entry.weight);
                }
                sum = sum.wrapping_add(sweep.sums_stride);
            }
        }
    }
}
