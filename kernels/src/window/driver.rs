//! The one driver of all window operators: for each block, gather, one or two passes of tiles, scatter.

use std::ops::Range;

use super::cut::Cut;
use super::fold::Constants;
use super::pack::Packed;
use super::span::Span;
use super::stage::{Gather, Scatter, Strip};
use super::sweep::{Job, Sweep};
use super::view::View;
use crate::plan::Kernel;
use crate::threads::{SharedOutput, each_part};

/// Made only by `layout`, which checks that every pass stays within its views.
pub(super) struct Driver {
    /// Images, depth, rows, columns and vectors of channels.
    pub(super) cuts: [Cut; 5],
    pub(super) channels_outermost: bool,
    /// The output channels of each vector.
    pub(super) vectors: Vec<Range<usize>>,
    pub(super) gather: Option<Stage<Gather>>,
    pub(super) passes: Vec<Pass>,
    pub(super) scatter: Option<Stage<Scatter>>,
    /// The bytes of one image of the input and of the output.
    pub(super) image_bytes: [usize; 2],
    pub(super) scratch_per_part: usize,
    pub(super) weights: Packed,
    pub(super) kernel: [usize; 2],
}

/// One movement of a tile over a block.
pub(super) struct Pass {
    pub(super) sweep: Sweep,
    /// By axis and block.
    pub(super) spans: [Vec<Vec<Span>>; 3],
    pub(super) channels: Vec<[isize; 2]>,
    /// Where in scratch memory it reads and writes; `None` for the tensor.
    pub(super) from: Option<usize>,
    pub(super) to: Option<usize>,
    pub(super) constants: Constants,
}

/// A copy of a block between a tensor and scratch memory.
pub(super) struct Stage<F> {
    pub(super) copy: F,
    pub(super) tensor: View,
    pub(super) scratch: View,
    /// The positions in the tensor, by axis and block.
    pub(super) ranges: [Vec<Range<usize>>; 3],
    pub(super) element_bytes: usize,
    /// Lanes for each of the tensor's channels.
    pub(super) multiplier: usize,
}

impl Driver {
    fn parts(&self) -> usize {
        self.cuts
            .iter()
            .map(|cut| cut.parts.len())
            .max()
            .unwrap_or(1)
    }

    /// # Safety
    /// `input` and `output` must be one image, and no other thread may work on this block of it.
    unsafe fn block(&self, input: &[u8], output: *mut u8, scratch: &mut [u8], block: [usize; 4]) {
        let vectors = self.cuts[4].blocks[block[3]].clone();
        if let Some(stage) = &self.gather {
            // SAFETY: the copy was chosen for this CPU.
            stage.each_strip(block, &self.vectors, vectors.clone(), |strip, at| unsafe {
                (stage.copy)(input, strip, &mut scratch[at..])
            });
        }
        let base = scratch.as_mut_ptr();
        for pass in &self.passes {
            let job = Job {
                input: pass.from.map_or(input.as_ptr(), |at| base.wrapping_add(at)),
                output: pass.to.map_or(output, |at| base.wrapping_add(at)),
                spans: [0, 1, 2].map(|axis| &pass.spans[axis][block[axis]][..]),
                channels: &pass.channels,
                vectors: vectors.clone(),
                weights: self.weights.bytes().as_ptr(),
                weights_step: self.weights.step,
                kernel: self.kernel,
                constants: &pass.constants,
            };
            // SAFETY: the pass was laid out for this sweep and CPU, and within views of these sizes.
            unsafe { (pass.sweep)(&job) };
        }
        if let Some(stage) = &self.scatter {
            // SAFETY: the copy was chosen for this CPU, and the strips are this block's outputs.
            stage.each_strip(block, &self.vectors, vectors, |strip, at| unsafe {
                (stage.copy)(&scratch[at..], strip, output)
            });
        }
    }
}

impl Kernel for Driver {
    fn scratch_bytes(&self) -> usize {
        self.scratch_per_part * self.parts()
    }

    fn constants(&self) -> &[u8] {
        self.weights.bytes()
    }

    unsafe fn run(&self, input: &[u8], output: &mut [u8], scratch: &mut [u8]) {
        let output = SharedOutput::new(output);
        each_part(0..self.parts(), scratch, &|part, scratch| {
            let [images, depth, rows, columns, channels] =
                self.cuts.each_ref().map(|cut| cut.of(part));
            let outer = if self.channels_outermost {
                channels.clone()
            } else {
                0..1
            };
            for image in images.flat_map(|block| self.cuts[0].blocks[block].clone()) {
                let input = &input[image * self.image_bytes[0]..][..self.image_bytes[0]];
                let output = output.as_ptr().wrapping_add(image * self.image_bytes[1]);
                for outer in outer.clone() {
                    let inner = if self.channels_outermost {
                        outer..outer + 1
                    } else {
                        channels.clone()
                    };
                    for d in depth.clone() {
                        for h in rows.clone() {
                            for w in columns.clone() {
                                for c in inner.clone() {
                                    // SAFETY: the caller vouches for the tensors, and a cut's parts are disjoint.
                                    unsafe { self.block(input, output, scratch, [d, h, w, c]) };
                                }
                            }
                        }
                    }
                }
            }
        });
    }
}

impl<F> Stage<F> {
    /// Visits each strip of a block, with its place in scratch memory.
    fn each_strip(
        &self,
        block: [usize; 4],
        all: &[Range<usize>],
        vectors: Range<usize>,
        mut visit: impl FnMut(&Strip, usize),
    ) {
        let [depth, mut rows, mut columns] =
            [0, 1, 2].map(|axis| self.ranges[axis][block[axis]].clone());
        let [row_stride, column_stride] = [&self.tensor.axes[1], &self.tensor.axes[2]];
        // Whole rows that follow each other on both sides make one long strip.
        let joined = [&self.tensor, &self.scratch]
            .iter()
            .all(|view| view.axes[1].step() == columns.len() * view.axes[2].step());
        if joined && row_stride.run_end(0) == usize::MAX && !rows.is_empty() {
            (rows, columns) = (rows.start..rows.start + 1, 0..rows.len() * columns.len());
        }
        let elements = |bytes: usize| bytes >> self.element_bytes.trailing_zeros();
        for index in vectors {
            let (vector, mut first) = (&all[index], all[index].start);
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
            let offset = |view: &View, at: [usize; 3]| {
                let axes = (0..3).map(|axis| view.axes[axis].offset(block[axis], at[axis]));
                view.vector(block[3], index, first) + axes.sum::<usize>()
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
