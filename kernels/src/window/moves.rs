//! The stage that moves a block between a tensor and scratch memory, where its channels are last and
//! its elements keep their type. That is a transposition for NCHW, and a plain copy for crowded pixels.

use std::ops::Range;

use super::addressing::Addressing;
use super::driver::{Block, Stage};
use super::partition::Blocks;
use crate::simd::{Simd, opaque};
use crate::transpose::{Matrix, MatrixCopy};

pub(super) struct Moves {
    copy: MatrixCopy,
    /// Whether the block goes from the input to scratch memory, and not from there to the output.
    inward: bool,
    /// Whether the tensor has its channels first.
    planar: bool,
    /// The bytes between neighbours along the depth, the rows, the columns and the channels.
    tensor_steps: [usize; 4],
    scratch_steps: [usize; 4],
    scratch_at: usize,
    /// The positions in the tensor, by axis and block.
    ranges: Blocks,
    channels: Vec<Range<usize>>,
}

impl Moves {
    /// The tensor must not be stored in blocks. The copies check no bounds, so they are checked here.
    pub(super) fn new(
        copy: MatrixCopy,
        [from, to]: [&Addressing; 2],
        planar: bool,
        ranges: Blocks,
        channels: Vec<Range<usize>>,
    ) -> Self {
        let inward = to.scratch_at.is_some();
        let (tensor, scratch) = if inward { (from, to) } else { (to, from) };
        let steps = |addressing: &Addressing| {
            let [depth, rows, columns] = &addressing.axes;
            [depth, rows, columns, &addressing.channels].map(|stride| stride.step())
        };
        let last = |addressing: &Addressing, extent: fn(&Range<usize>) -> usize| -> usize {
            let axes = ranges.iter().chain([&channels]).zip(steps(addressing));
            axes.map(|(blocks, step)| {
                step * (blocks.iter().map(extent).max().unwrap_or(0).max(1) - 1)
            })
            .sum()
        };
        assert!(
            last(tensor, |block| block.end) < tensor.bytes
                && (scratch.bytes == 0 || last(scratch, Range::len) < scratch.bytes),
            "a copy would leave its tensor"
        );
        Self {
            copy,
            inward,
            planar,
            tensor_steps: steps(tensor),
            scratch_steps: steps(scratch),
            scratch_at: scratch.scratch_at.unwrap_or(0),
            ranges,
            channels,
        }
    }
}

impl Stage for Moves {
    unsafe fn run(&self, input: &[u8], output: *mut u8, scratch: &mut [u8], block: Block) {
        let range = |axis: usize| &self.ranges[axis][block.spatial[axis]];
        let (depth, rows, columns) = (range(0), range(1), range(2));
        let (channels, outer, inner) = (
            &self.channels[block.channels],
            self.tensor_steps,
            self.scratch_steps,
        );
        let start = depth.start * outer[0]
            + rows.start * outer[1]
            + columns.start * outer[2]
            + channels.start * outer[3];
        // Whole rows that follow each other on both sides make one long strip.
        let joined = outer[1] == columns.len() * outer[2] && inner[1] == columns.len() * inner[2];
        let (strips, pixels) = if joined {
            (1, rows.len() * columns.len())
        } else {
            (rows.len(), columns.len())
        };
        if pixels == 0 {
            return;
        }
        let tensor_step = if self.planar { outer[3] } else { outer[2] };
        let [rows, columns] = if self.planar && self.inward {
            [channels.len(), pixels]
        } else {
            [pixels, channels.len()]
        };
        for z in 0..depth.len() {
            for y in 0..strips {
                let at = start + z * outer[0] + y * outer[1];
                let staged = scratch
                    .as_mut_ptr()
                    .wrapping_add(self.scratch_at + z * inner[0] + y * inner[1]);
                let (from, from_step, to, to_step) = match self.inward {
                    true => (
                        input.as_ptr().wrapping_add(at),
                        tensor_step,
                        staged,
                        inner[2],
                    ),
                    false => (
                        staged.cast_const(),
                        inner[2],
                        output.wrapping_add(at),
                        tensor_step,
                    ),
                };
                // SAFETY: the copy was chosen for this CPU. `new` checked that each block stays within memory
                // of the sizes that the caller gives, and the block's outputs are this thread's.
                unsafe {
                    (self.copy)(&Matrix {
                        from,
                        from_step,
                        to,
                        to_step,
                        rows,
                        columns,
                    })
                };
            }
        }
    }
}

/// A [`MatrixCopy`] that leaves each element of `SIZE` bytes in its row and column.
pub(super) unsafe fn copy_rows<S: Simd, const SIZE: usize>(matrix: &Matrix) {
    let (matrix, bytes) = (*matrix, matrix.columns * SIZE);
    let whole = bytes - bytes % (4 * S::LANES);
    // SAFETY: the caller has the CPU, and each row's `bytes` on both sides.
    unsafe {
        let simd = S::assume();
        simd.enter(
            #[inline(always)]
            move || {
                for row in 0..matrix.rows {
                    let (from, to) = (
                        matrix.from.add(row * matrix.from_step),
                        matrix.to.add(row * matrix.to_step),
                    );
                    let mut at = 0;
                    while at < whole {
                        simd.store_bytes(to.add(at), simd.load_bytes(from.add(at)));
                        at = opaque(at + 4 * S::LANES);
                    }
                    if whole < bytes {
                        to.add(whole)
                            .copy_from_nonoverlapping(from.add(whole), bytes - whole);
                    }
                }
            },
        );
    }
}
