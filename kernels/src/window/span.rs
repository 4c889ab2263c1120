//! Tables that tell a tile where its inputs and outputs are along one axis.
//!
//! Padding, dilation, adaptive windows and blocked storage all end here, as offsets. A tile's
//! code knows none of them.

use std::ops::Range;

use kerntune_space::internal::op::Axis;
use kerntune_space::internal::rules::window::data_path::pitch;
use kerntune_space::internal::rules::window::tile::{LONG, LONGEST_GLIDE, Tile};

use super::addressing::Stride;
use crate::buffer::LINE;

/// In place of an offset: there is no input here.
pub(super) const PAD: isize = isize::MIN;

/// What an average divides by, along one axis.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Divisor {
    pub(super) count: f64,
    pub(super) reciprocal: f32,
}

impl Divisor {
    #[inline(always)]
    pub(super) fn times(self, other: Self) -> Self {
        Self {
            count: self.count * other.count,
            reciprocal: self.reciprocal * other.reciprocal,
        }
    }
}

/// Evenly spaced tiles that share one table.
#[derive(Clone, Default)]
pub(super) struct Span {
    pub(super) tiles: usize,
    pub(super) input: isize,
    pub(super) input_step: isize,
    pub(super) output: isize,
    pub(super) output_step: isize,
    /// Between the outputs of one tile.
    pub(super) pitch: isize,
    /// The taps that are looped over. An unrolled axis has just the first, and a [`LONG`] one its inputs
    /// that are not padding.
    pub(super) taps: Range<usize>,
    /// For each of `taps`, the offset from `input` of each input that a tile reads.
    pub(super) offsets: Vec<isize>,
    /// Bit `i` is set where input `i` is [`PAD`], for any of the taps. The last bit stands for all later ones.
    pub(super) padding: u32,
    /// Where the inputs of an unrolled axis are evenly spaced: that spacing, and the offset that the
    /// first has, or would have if it weren't padding.
    pub(super) spacing: isize,
    pub(super) origin: isize,
    /// For each output of a tile.
    pub(super) divisors: Vec<Divisor>,
}

/// One axis of one pass.
pub(super) struct Walk<'a> {
    pub(super) axis: Axis,
    /// The outputs of a tile.
    pub(super) outputs: usize,
    /// Whether the tile glides along this axis, and so takes any number of outputs.
    pub(super) glides: bool,
    /// The tile, where its code spells out the taps of this axis.
    pub(super) unrolled: Option<&'a Tile>,
    pub(super) from: &'a Stride,
    pub(super) to: &'a Stride,
    /// An average's divisor for each output; `None` where nothing is divided.
    pub(super) count: Option<&'a dyn Fn(usize) -> usize>,
}

impl Walk<'_> {
    pub(super) fn blocks(&self, blocks: &[Range<usize>]) -> Vec<Vec<Span>> {
        let blocks = blocks.iter().cloned().enumerate();
        blocks
            .map(|(block, outputs)| self.spans(block, outputs))
            .collect()
    }

    /// The tiles that cover the outputs of one block. The last overlaps its neighbour, so as to be whole.
    pub(super) fn spans(&self, block: usize, outputs: Range<usize>) -> Vec<Span> {
        let pitch = if self.unrolled.is_some() && (self.outputs > 1 || self.glides) {
            pitch(&self.axis)
        } else {
            1
        };
        let (mut spans, mut tile) = (Vec::<Span>::new(), Span::default());
        for first in outputs.start..outputs.end.min(outputs.start + pitch) {
            let count = (outputs.end - first).div_ceil(pitch);
            let outputs = if self.glides {
                count.div_ceil(count.div_ceil(LONGEST_GLIDE))
            } else {
                self.outputs
            };
            for index in (0..count).step_by(outputs) {
                Walk { outputs, ..*self }.place(
                    &mut tile,
                    block,
                    first + index.min(count - outputs) * pitch,
                    pitch,
                );
                if !spans.last_mut().is_some_and(|span| span.absorb(&tile)) {
                    spans.push(tile.clone());
                }
            }
        }
        spans
    }

    /// Makes `span` the single tile whose first output is `first`.
    fn place(&self, span: &mut Span, block: usize, first: usize, pitch: usize) {
        let axis = &self.axis;
        let outputs = (0..self.outputs).map(|i| first + i * pitch);
        let offset = |start: isize, tap: usize| match start + (tap * axis.dilation) as isize {
            at if (0..axis.input as isize).contains(&at) => {
                self.from.offset(block, at as usize) as isize
            }
            _ => PAD,
        };
        span.offsets.clear();
        let long = self.unrolled.is_some_and(|tile| tile.kernel == LONG);
        if long {
            let (start, kernel) = (axis.taps(first).start, axis.kernel + self.outputs - 1);
            span.taps = Axis { kernel, ..*axis }.taps(first).inside;
            // The inputs are evenly spaced, so the first and the last stand for all.
            let ends = [span.taps.clone().next(), span.taps.clone().last()];
            span.offsets
                .extend(ends.into_iter().flatten().map(|tap| offset(start, tap)));
        } else if let Some(tile) = self.unrolled {
            let (start, inputs) = (axis.taps(first).start, tile.inputs(self.outputs));
            span.taps = 0..1;
            span.offsets
                .extend((0..inputs).map(|tap| offset(start, tap)));
            let mut unchecked = span
                .offsets
                .iter()
                .take(inputs.saturating_sub(tile.margin()))
                .skip(tile.margin());
            assert!(
                unchecked.all(|&offset| offset != PAD),
                "padding beyond a tile's margin"
            );
        } else {
            let windows = || outputs.clone().map(|at| axis.taps(at));
            let inside = || {
                windows()
                    .map(|taps| taps.inside)
                    .filter(|inside| !inside.is_empty())
            };
            span.taps = inside().map(|taps| taps.start).min().unwrap_or(0)
                ..inside().map(|taps| taps.end).max().unwrap_or(0);
            span.offsets.resize(span.taps.len() * self.outputs, PAD);
            for (i, window) in windows().enumerate() {
                for tap in window.inside {
                    span.offsets[(tap - span.taps.start) * self.outputs + i] =
                        offset(window.start, tap);
                }
            }
        }
        let inputs = span.offsets.len() / span.taps.len().max(1);
        let padded = span
            .offsets
            .iter()
            .enumerate()
            .filter(|&(_, &offset)| offset == PAD);
        span.padding = padded.fold(0, |bits, (i, _)| bits | 1 << (i % inputs).min(31));
        span.spacing = self.from.step().wrapping_mul(axis.dilation) as isize;
        let skipped = if long {
            span.taps.start
        } else {
            span.padding.trailing_ones() as usize
        };
        span.origin = span.spacing.wrapping_mul(-(skipped as isize));
        span.input = span
            .offsets
            .iter()
            .copied()
            .filter(|&offset| offset != PAD)
            .min()
            .unwrap_or(0);
        for offset in span.offsets.iter_mut().filter(|offset| **offset != PAD) {
            *offset -= span.input;
        }
        span.tiles = 1;
        span.output = self.to.offset(block, first) as isize;
        span.pitch = (self.to.step() * pitch) as isize;
        span.divisors.clear();
        let counts = outputs.map(|at| self.count.map_or(1, |count| count(at)) as f64);
        span.divisors.extend(counts.map(|count| Divisor {
            count,
            reciprocal: count.recip() as f32,
        }));
    }
}

impl Span {
    /// The same tiles, so many bytes further into the input and the output.
    pub(super) fn shifted(mut self, [input, output]: [usize; 2]) -> Self {
        self.input += input as isize;
        self.output += output as isize;
        self
    }

    /// Adds `tile` as the next of this span, where it has the same table and keeps the spacing.
    fn absorb(&mut self, tile: &Span) -> bool {
        if (&self.taps, &self.offsets, &self.divisors)
            != (&tile.taps, &tile.offsets, &tile.divisors)
        {
            return false;
        }
        let distance = (tile.input - self.input, tile.output - self.output);
        if self.tiles == 1 {
            (self.input_step, self.output_step) = distance;
        }
        let tiles = self.tiles as isize;
        let fits = distance == (tiles * self.input_step, tiles * self.output_step);
        self.tiles += usize::from(fits);
        fits
    }

    /// The greatest offset that any tile reads, and the greatest that any writes. None is negative.
    pub(super) fn reach(&self) -> [isize; 2] {
        let last = |first: isize, step: isize| first.max(first + step * (self.tiles as isize - 1));
        [
            last(self.input, self.input_step)
                + self
                    .offsets
                    .iter()
                    .fold(0, |most, &offset| offset.max(most)),
            last(self.output, self.output_step) + self.pitch * (self.divisors.len() as isize - 1),
        ]
    }
}

/// Where one vector of channels lies within a pixel, in bytes.
#[derive(Clone, Copy)]
pub(super) struct Vector {
    pub(super) input: isize,
    pub(super) output: isize,
    /// How far past each output to prefetch; 0 for not at all.
    pub(super) ahead: isize,
}

impl Vector {
    /// The distance to the last line that a vector one line further on touches.
    pub(super) fn next_line(vector_bytes: usize) -> isize {
        (LINE + vector_bytes - 1) as isize
    }
}
