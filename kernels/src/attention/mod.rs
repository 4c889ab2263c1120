//! Attention, a block of queries at a time: their scores, the softmax of those, and the sums of the values.
//!
//! Both products run on the dense microkernels. A thread's scratch memory holds one head's keys and
//! values and one block's scores, so it grows with the keys and not with their square.

mod head;
#[cfg(feature = "trial")]
mod reference;
#[cfg(all(test, feature = "dense"))]
mod tests;

use std::ops::Range;
use std::slice;

use kerntune_space::Schedule;
use kerntune_space::internal::rules::attention::{Attention, AttentionSchedule};

use crate::PlanError;
use crate::features::DENSE;
use crate::gemm::{Microkernels, Next, Segment, Sweep, partition, spread};
use crate::kernel::{Call, Family, Kernel, Request};
use crate::simd::{Simd, WithSimd, dispatch};
use crate::threads::{SharedOutput, each_part};
use head::Code;

/// The keys that are summed in one go, which keeps the rounding error in bounds.
const BLOCK_KEYS: usize = 512;
/// With no more queries for each head of keys, packing the keys and values would cost more than it saves.
const FEW_QUERIES: usize = 8;

impl Family for Attention {
    fn kernel(&self, request: &Request<'_>) -> Result<Box<dyn Kernel>, PlanError> {
        struct Build;
        impl WithSimd for Build {
            type Output = Option<(Microkernels, Code)>;
            fn call<S: Simd>(self, simd: S) -> Self::Output {
                // What a `const` block passes over is not compiled.
                let build = const {
                    if DENSE {
                        Some((|simd| (Microkernels::new(simd, 1), Code::new(simd))) as fn(S) -> _)
                    } else {
                        None
                    }
                };
                Some(build?(simd))
            }
        }
        let (schedule, isa) = (
            AttentionSchedule::of(request.schedule),
            request.target.isa(),
        );
        let (microkernels, code) = dispatch(isa, Build)
            .ok_or(PlanError::Isa(isa))?
            .ok_or(PlanError::Feature("dense"))?;
        let (lanes, strides) = (isa.lanes(), request.row_strides);
        let blocks: Vec<_> =
            partition::in_units(0..self.queries, schedule.block, schedule.tile.rows).collect();
        let packs_keys = self.queries * (self.heads / self.kv_heads) > FEW_QUERIES;
        Ok(Box::new(AttentionKernel {
            packs_keys,
            // A vector that is partly filled would reach past the end of the values.
            packs_values: packs_keys || !self.value_len.is_multiple_of(lanes),
            op: self.clone(),
            schedule,
            microkernels,
            code,
            lanes,
            strides: strides.to_vec(),
            parts: schedule.threads.min(self.batch * self.heads * blocks.len()),
            blocks,
            numbers: (0..schedule.block as u32).collect(),
            key_column: spread(self.head_len * lanes),
            value_column: spread(self.keys * lanes),
            score_row: spread(self.keys),
        }))
    }

    fn takes_row_stride(&self, _: &Schedule, _: usize) -> bool {
        true
    }

    #[cfg(feature = "trial")]
    fn reference(&self) -> &dyn crate::reference::Reference {
        self
    }
}

struct AttentionKernel {
    op: Attention,
    schedule: AttentionSchedule,
    microkernels: Microkernels,
    code: Code,
    lanes: usize,
    packs_keys: bool,
    packs_values: bool,
    /// Of the queries, the keys, the values, any mask, and the output.
    strides: Vec<usize>,
    parts: usize,
    /// Those of one head's queries.
    blocks: Vec<Range<usize>>,
    /// 0, 1, 2 and so on, for each query of a block.
    numbers: Vec<u32>,
    /// The strides in scratch memory. A column of keys has a vector of them for each element of a head,
    /// and a column of values a vector of elements for each key.
    key_column: usize,
    value_column: usize,
    score_row: usize,
}

/// The rows of a matrix, from its start.
type Rows<T> = (T, usize);

impl AttentionKernel {
    /// The elements of the keys, the values and the scores in scratch memory.
    fn regions(&self) -> [usize; 3] {
        [
            usize::from(self.packs_keys) * self.op.keys.div_ceil(self.lanes) * self.key_column,
            usize::from(self.packs_values)
                * self.op.value_len.div_ceil(self.lanes)
                * self.value_column,
            self.schedule.block * self.score_row,
        ]
    }

    /// Multiplies so many rows of `input`, each of `terms`, by `columns`, for so many `filters`.
    /// The columns come with their stride, and that of their steps.
    ///
    /// # Safety
    /// Each tensor must hold that much, no other thread may use those outputs, and `rows` must be at most a block.
    unsafe fn product(
        &self,
        [rows, terms, filters]: [usize; 3],
        input: Rows<*const f32>,
        columns: (&[f32], usize, usize),
        output: Rows<*mut f32>,
    ) {
        let tile = self.schedule.tile;
        // Every instruction set has tiles of two rows by four vectors.
        let vectors = tile.vectors.max(if rows <= 2 { 4 } else { 1 });
        for panel in partition::at_most(0..filters.div_ceil(self.lanes), vectors) {
            for steps in partition::at_most(0..terms, BLOCK_KEYS) {
                let mut sweep = Sweep {
                    segments: &[Segment {
                        input: steps.start,
                        first_step: steps.start,
                        steps: steps.len(),
                    }],
                    input: input.0,
                    input_stride: input.1,
                    weights: columns.0[panel.start * columns.1..].as_ptr(),
                    column_stride: columns.1,
                    step_stride: columns.2,
                    output: output.0.wrapping_add(panel.start * self.lanes),
                    output_stride: output.1,
                    filters: filters.min(panel.end * self.lanes) - panel.start * self.lanes,
                    accumulate: steps.start > 0,
                    ..Sweep::new()
                };
                for (first, height, tiles) in partition::tiles(0..rows, tile.rows) {
                    sweep.input_rows = self.numbers[first..].as_ptr();
                    sweep.output_rows = sweep.input_rows;
                    (sweep.tiles, sweep.next) = (
                        tiles,
                        Next {
                            rows: height,
                            ..Next::default()
                        },
                    );
                    // SAFETY: the table has a block's rows, and the caller vouches for the tensors.
                    unsafe { self.microkernels.run(height, panel.len(), &mut sweep) };
                }
            }
        }
    }

    /// # Safety
    /// As for [`Kernel::run`], and no other thread may run this part.
    unsafe fn run_part(
        &self,
        part: usize,
        inputs: [&[f32]; 4],
        output: *mut f32,
        scratch: &mut [f32],
    ) {
        let (op, strides, [key_len, value_len, _]) = (&self.op, &self.strides, self.regions());
        let (keys, rest) = scratch.split_at_mut(key_len);
        let (values, scores) = rest.split_at_mut(value_len);
        let (all, stride, mut packed) = (
            op.batch * op.heads * self.blocks.len(),
            strides[strides.len() - 1],
            None,
        );
        for at in all * part / self.parts..all * (part + 1) / self.parts {
            let (block, head) = (&self.blocks[at % self.blocks.len()], at / self.blocks.len());
            let (sequence, head) = (head / op.heads, head % op.heads);
            let kv_head = head / (op.heads / op.kv_heads);
            let head_of = |tensor: usize, len: usize| {
                (
                    &inputs[tensor][sequence * op.keys * strides[tensor] + kv_head * len..],
                    strides[tensor],
                )
            };
            let (query, seen) = (
                sequence * op.queries + block.start,
                if op.causal {
                    op.keys.min(block.end)
                } else {
                    op.keys
                },
            );
            let mask = op.mask.map(|varies| {
                let axes = [
                    (sequence, op.batch),
                    (head, op.heads),
                    (block.start, op.queries),
                ]
                .into_iter()
                .zip(varies);
                let row = axes
                    .filter(|&(_, varies)| varies)
                    .fold(0, |row, ((at, extent), _)| row * extent + at);
                (
                    &inputs[3][row * strides[3]..],
                    if varies[2] { strides[3] } else { 0 },
                )
            });
            let queries = &inputs[0][query * strides[0] + head * op.head_len..];
            let outputs = output.wrapping_add(query * stride + head * op.value_len);
            let mut factors = [0.0; head::MOST_QUERIES];
            // SAFETY: `kernel` had proof of the CPU. The block's rows are in the queries, the regions hold
            // what is packed, and this head of the block's outputs is this part's alone.
            unsafe {
                let (own_keys, own_values) = (head_of(1, op.head_len), head_of(2, op.value_len));
                let is_new = packed.replace((sequence, kv_head)) != Some((sequence, kv_head));
                if is_new && self.packs_values {
                    (self.code.pack_values)(op, own_values, (values, self.value_column));
                }
                if self.packs_keys {
                    if is_new {
                        (self.code.pack_keys)(op, own_keys, (keys, self.key_column));
                    }
                    self.product(
                        [block.len(), op.head_len, seen.next_multiple_of(self.lanes)],
                        (queries.as_ptr(), strides[0]),
                        (keys, self.key_column, self.lanes),
                        (scores.as_mut_ptr(), self.score_row),
                    );
                } else {
                    let from = [(queries, strides[0]), own_keys, own_values];
                    (self.code.dot_products)(
                        op,
                        [block.len(), seen],
                        from,
                        (scores, self.score_row),
                    );
                }
                (self.code.softmax)(
                    op,
                    block.clone(),
                    mask,
                    (scores, self.score_row),
                    &mut factors,
                );
                self.product(
                    [block.len(), seen, op.value_len],
                    (scores.as_ptr(), self.score_row),
                    match self.packs_values {
                        true => (values, self.value_column, self.lanes),
                        false => (own_values.0, self.lanes, own_values.1),
                    },
                    (outputs, stride),
                );
                for (row, &factor) in factors[..block.len()].iter().enumerate() {
                    (self.code.scale)(
                        slice::from_raw_parts_mut(outputs.add(row * stride), op.value_len),
                        factor,
                    );
                }
            }
        }
    }
}

impl Kernel for AttentionKernel {
    fn scratch_bytes(&self) -> usize {
        self.parts * 4 * self.regions().iter().sum::<usize>()
    }

    unsafe fn run(&self, call: Call<'_>) {
        let inputs = [0, 1, 2, call.inputs.len() - 1]
            .map(|at| bytemuck::cast_slice(call.inputs[at].bytes()));
        let output = SharedOutput::new(call.output);
        each_part(call.threads, self.parts, call.scratch, &|part, scratch| {
            // SAFETY: the caller vouches for the tensors, and each part runs once.
            unsafe {
                self.run_part(
                    part,
                    inputs,
                    output.as_ptr().cast(),
                    bytemuck::cast_slice_mut(scratch),
                )
            }
        });
    }
}
