//! Runs the parts of a reduction, and finishes their results.

use std::slice;

use kerntune_space::internal::op::Reduction;

use super::blocked_sum::BlockedSum;
use super::code::Code;
use super::nest::{Nest, chunks};
use super::part::{Knobs, Part};
use crate::buffer::LINE;
use crate::kernel::{Call, Kernel};
use crate::threads::{SharedOutput, each_part};

pub(super) struct Driver {
    code: Code,
    parts: Vec<Part>,
    /// Whether every part has some elements of every output.
    splits_sums: bool,
    /// The lengths of each part's `f32` buffers, and of its totals.
    capacity: usize,
    totals: usize,
    outputs: usize,
    output_bytes: usize,
}

impl Driver {
    pub(super) fn new(
        reduction: &Reduction,
        code: Code,
        knobs: Knobs,
        threads: usize,
        splits_sums: bool,
    ) -> Self {
        let lanes = code.lanes;
        let nests = Nest::new(&reduction.loops()).split(splits_sums, threads, lanes);
        let parts: Vec<Part> = nests
            .into_iter()
            .map(|nest| Part::new(nest, knobs, lanes))
            .collect();
        let splits_sums = splits_sums && parts.len() > 1;
        let most = |of: fn(&Part) -> usize| parts.iter().map(of).max().unwrap_or(0);
        let totals = if splits_sums {
            reduction.kept()
        } else {
            most(|part| part.block.len())
        };
        Self {
            capacity: most(Part::capacity).next_multiple_of(LINE / 4),
            totals: totals.next_multiple_of(LINE / 8),
            outputs: reduction.kept(),
            output_bytes: reduction.output.bytes(),
            code,
            parts,
            splits_sums,
        }
    }

    fn part_bytes(&self) -> usize {
        4 * 2 * self.capacity + 8 * self.totals
    }

    /// A part's totals, and its two buffers of partial results.
    fn carve<'a>(&self, scratch: &'a mut [u8]) -> (&'a mut [f64], (&'a mut [f32], &'a mut [f32])) {
        let (totals, floats) = scratch.split_at_mut(8 * self.totals);
        (
            bytemuck::cast_slice_mut(totals),
            bytemuck::cast_slice_mut(floats).split_at_mut(self.capacity),
        )
    }

    /// # Safety
    /// `output` must be the whole output, and no other thread may run the same part on it.
    unsafe fn run_part(&self, part: &Part, input: &[u8], output: SharedOutput, scratch: &mut [u8]) {
        let (code, finish) = (&self.code, &self.code.finish);
        let (totals, (partial, spare)) = self.carve(scratch);
        let mut blocked_sum = BlockedSum {
            code,
            part,
            input,
            partial,
            spare,
        };
        part.for_each_block(|block| {
            let totals =
                &mut totals[if self.splits_sums { block.output } else { 0 }..][..block.len()];
            let carried = blocked_sum.fold(block, totals);
            if carried || self.splits_sums {
                finish.carry(blocked_sum.partial, totals, !carried);
            }
            if self.splits_sums {
                return;
            }
            assert!(block.output + block.len() <= self.outputs);
            // SAFETY: the block is in the output, and belongs to this part alone.
            let output = unsafe {
                slice::from_raw_parts_mut(
                    output.as_ptr().add(block.output * self.output_bytes),
                    block.len() * self.output_bytes,
                )
            };
            if carried {
                finish.totals(totals, blocked_sum.spare, output)
            } else {
                finish.partial(blocked_sum.partial, output)
            }
        });
    }

    /// Folds the parts' totals in their order, so that the bits don't depend on which finished first.
    fn merge(&self, output: &mut [u8], scratch: &mut [u8]) {
        let (first, others) = scratch.split_at_mut(self.part_bytes());
        let (totals, (_, spare)) = self.carve(first);
        for other in others.chunks_exact_mut(self.part_bytes()) {
            self.code
                .finish
                .merge(self.carve(other).0, &mut totals[..self.outputs]);
        }
        for (start, len) in chunks(self.outputs, self.capacity) {
            let output = &mut output[start * self.output_bytes..][..len * self.output_bytes];
            self.code
                .finish
                .totals(&totals[start..][..len], spare, output);
        }
    }
}

impl Kernel for Driver {
    fn scratch_bytes(&self) -> usize {
        self.parts.len() * self.part_bytes()
    }

    unsafe fn run(&self, call: Call<'_>) {
        let Call {
            inputs,
            output,
            scratch,
            threads,
        } = call;
        let input = inputs[0].bytes();
        let shared = SharedOutput::new(output);
        each_part(threads, self.parts.len(), scratch, &|part, scratch| {
            // SAFETY: `shared` is the whole output, and `each_part` runs each part once.
            unsafe { self.run_part(&self.parts[part], input, shared, scratch) }
        });
        if self.splits_sums {
            self.merge(output, scratch);
        }
    }
}
