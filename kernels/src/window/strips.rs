//! The driver's two stages where lanes run along the channels: each block as strips for [`staging`](super::staging).

use std::ops::Range;

use super::addressing::Addressing;
use super::driver::{Block, Stage};
use super::staging::{CopyIn, CopyOut, Strip};

/// A copy of a block between a tensor and scratch memory.
pub(super) struct Strips<F> {
    pub(super) copy: F,
    pub(super) tensor: Addressing,
    pub(super) scratch: Addressing,
    /// The positions in the tensor, by axis and block.
    pub(super) ranges: [Vec<Range<usize>>; 3],
    /// The output channels of each vector, and the vectors of each block.
    pub(super) vectors: Vec<Range<usize>>,
    pub(super) vector_blocks: Vec<Range<usize>>,
    pub(super) element_bytes: usize,
    /// Lanes for each of the tensor's channels.
    pub(super) multiplier: usize,
}

impl Stage for Strips<CopyIn> {
    unsafe fn run(&self, input: &[u8], _: *mut u8, scratch: &mut [u8], block: Block) {
        // SAFETY: the copy was chosen for this CPU.
        self.each_strip(block, |strip, at| unsafe {
            (self.copy)(input, strip, &mut scratch[at..])
        });
    }
}

impl Stage for Strips<CopyOut> {
    unsafe fn run(&self, _: &[u8], output: *mut u8, scratch: &mut [u8], block: Block) {
        // SAFETY: the copy was chosen for this CPU, and the strips are this block's outputs.
        self.each_strip(block, |strip, at| unsafe {
            (self.copy)(&scratch[at..], strip, output)
        });
    }
}

impl<F> Strips<F> {
    /// Visits each strip of a block, with its place in scratch memory.
    fn each_strip(&self, block: Block, mut visit: impl FnMut(&Strip, usize)) {
        let [depth, mut rows, mut columns] =
            [0, 1, 2].map(|axis| self.ranges[axis][block.spatial[axis]].clone());
        let [row_stride, column_stride] = [&self.tensor.axes[1], &self.tensor.axes[2]];
        // Whole rows that follow each other on both sides make one long strip.
        let joined = [&self.tensor, &self.scratch].iter().all(|addressing| {
            addressing.axes[1].step() == columns.len() * addressing.axes[2].step()
        });
        if joined && row_stride.run_end(0) == usize::MAX && !rows.is_empty() {
            (rows, columns) = (rows.start..rows.start + 1, 0..rows.len() * columns.len());
        }
        let elements = |bytes: usize| bytes >> self.element_bytes.trailing_zeros();
        for index in self.vector_blocks[block.channels].clone() {
            let (vector, mut first) = (&self.vectors[index], self.vectors[index].start);
            let mut channels = std::array::from_fn(|lane| lane.min(vector.len() - 1) as i32);
            if self.multiplier > 1 {
                first /= self.multiplier;
                channels = channels
                    .map(|lane| ((vector.start + lane as usize) / self.multiplier - first) as i32);
            }
            let (pixel_step, channel_step) = (
                elements(column_stride.step()),
                elements(self.tensor.channels.step()),
            );
            let mut strip = Strip {
                start: 0,
                pixels: 0,
                pixel_step,
                channel_step,
                lanes: vector.len(),
                channels,
            };
            let offset = |addressing: &Addressing, at: [usize; 3]| {
                let axes =
                    (0..3).map(|axis| addressing.axes[axis].offset(block.spatial[axis], at[axis]));
                addressing.vector(block.channels, index, first) + axes.sum::<usize>()
            };
            for z in depth.clone() {
                for y in rows.clone() {
                    let mut x = columns.start;
                    while x < columns.end {
                        strip.start = elements(offset(&self.tensor, [z, y, x]));
                        strip.pixels = column_stride.run_end(x).min(columns.end) - x;
                        visit(
                            &strip,
                            self.scratch.scratch_at.unwrap_or(0) + offset(&self.scratch, [z, y, x]),
                        );
                        x += strip.pixels;
                    }
                }
            }
        }
    }
}
