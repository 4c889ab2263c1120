//! What the direct, Winograd and depthwise algorithms are given, and what they share.

use std::ops::Range;

use kerntune_space::Dtype;
use kerntune_space::internal::rules::dense::Split;
use kerntune_space::internal::rules::quantised::{Quantised, QuantisedSchedule};

use super::epilogue::Output;
use super::filters::{Totals, zero_points};
use super::instructions::Instructions;
use crate::SharedWeights;
use crate::buffer::LINE;
use crate::gemm::{Columns, Panel, partition};

/// What an algorithm is made from. Its tensors are channels-last, and its input is bytes.
#[derive(Clone, Copy)]
pub(super) struct Setup<'a> {
    pub(super) layer: &'a Quantised,
    pub(super) schedule: QuantisedSchedule,
    pub(super) instructions: Instructions,
    pub(super) weights: &'a SharedWeights<'a>,
    pub(super) totals: &'a Totals,
    /// As the caller gave them, for each filter.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    pub(super) bias: &'a [i32],
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    pub(super) scales: &'a [f32],
    pub(super) input_stride: usize,
    /// Of weights that are an input.
    pub(super) weights_stride: usize,
}

/// The tensors of one call.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a> {
    pub(super) input: &'a [u8],
    /// The byte of the input that stands for zero.
    pub(super) zero: u8,
    /// Those that are an input.
    pub(super) weights: &'a [u8],
    /// What each filter's sum starts from, and a vector to spare.
    pub(super) bias: &'a [i32],
    pub(super) output: Output<'a>,
}

// SAFETY: the only pointer that is written through is the output's, and each part has elements of its own there.
unsafe impl Sync for Operands<'_> {}

/// A way to compute a layer's sums.
pub(super) trait Algorithm: Send + Sync {
    fn parts(&self) -> usize;

    /// That of each part, in whole cache lines.
    fn scratch_bytes(&self) -> usize;

    fn packed_weights(&self) -> &[u8];

    /// What the products see in place of the input that is `zero`. The bias makes up for it.
    fn seen_zero(&self, zero: u8) -> i32;

    /// # Safety
    /// The operands must hold all of the layer's rows, and no other thread may run this part.
    unsafe fn run(&self, part: usize, operands: &Operands<'_>, scratch: &mut [u8]);
}

/// How the input's bytes become those that an instruction takes.
#[derive(Clone, Copy)]
pub(super) struct Sign {
    /// They are xored with this.
    pub(super) flip: u8,
    is_signed: bool,
}

impl Sign {
    pub(super) fn new(layer: &Quantised, is_signed: bool) -> Self {
        let flip = if (layer.input == Dtype::I8) == is_signed {
            0
        } else {
            128
        };
        Self { flip, is_signed }
    }

    /// The number that the instruction sees for a byte of the input.
    pub(super) fn value(self, byte: u8) -> i32 {
        match self.is_signed {
            true => ((byte ^ self.flip) as i8).into(),
            false => (byte ^ self.flip).into(),
        }
    }
}

/// One thread's work: some blocks of pixels or of tiles, for some blocks of filters.
pub(super) struct Part {
    pub(super) blocks: Range<usize>,
    pub(super) filters: Vec<FilterBlock>,
}

/// Panels whose sums go through the epilogue together.
pub(super) struct FilterBlock {
    pub(super) panels: Vec<Panel>,
    pub(super) filters: Range<usize>,
}

impl Setup<'_> {
    /// Whether the weights have no zero point, and so fit bytes.
    pub(super) fn is_symmetric(&self) -> bool {
        zero_points(self.weights.views())
            .iter()
            .all(|&zero| zero == 0)
    }

    /// The threads among which the pixels are divided.
    pub(super) fn pixel_threads(&self) -> usize {
        if self.schedule.split == Split::M {
            self.schedule.threads
        } else {
            1
        }
    }

    /// Each thread's share of so many blocks and of the columns. No part is empty.
    pub(super) fn parts(&self, blocks: usize, columns: &Columns) -> Vec<Part> {
        let schedule = self.schedule;
        let shares = partition::shares(schedule.split, schedule.threads, [blocks, columns.count()]);
        let parts = shares.into_iter().map(|[blocks, own]| {
            let mut filters: Vec<FilterBlock> = Vec::new();
            for panel in columns.panels(own, schedule.tile[1]) {
                match filters.last_mut() {
                    Some(block) if block.filters.len() < schedule.block_n => {
                        block.filters.end += panel.filters;
                        block.panels.push(panel);
                    }
                    _ => filters.push(FilterBlock {
                        panels: vec![panel],
                        filters: panel.filter..panel.filter + panel.filters,
                    }),
                }
            }
            Part { blocks, filters }
        });
        parts.collect()
    }

    /// The sums in a row of any block of filters. The lanes past a panel's last filter are stored too.
    pub(super) fn sums_stride(&self, parts: &[Part]) -> usize {
        let (lanes, blocks) = (
            self.instructions.lanes,
            parts.iter().flat_map(|part| &part.filters),
        );
        let ends = blocks.flat_map(|block| {
            let panels = block.panels.iter();
            panels.map(|panel| panel.filter - block.filters.start + panel.vectors * lanes)
        });
        ends.max().unwrap_or(0).next_multiple_of(lanes)
    }
}

/// The lengths of the regions of some scratch memory, each in whole cache lines.
#[derive(Clone, Copy)]
pub(super) struct Regions<const N: usize>([usize; N]);

impl<const N: usize> Regions<N> {
    pub(super) fn new(bytes: [usize; N]) -> Self {
        Self(bytes.map(|bytes| bytes.next_multiple_of(LINE)))
    }

    pub(super) fn total(self) -> usize {
        self.0.iter().sum()
    }

    #[inline]
    pub(super) fn split(self, mut scratch: &mut [u8]) -> [&mut [u8]; N] {
        self.0.map(|len| {
            scratch
                .split_off_mut(..len)
                .expect("the scratch memory holds them all")
        })
    }
}
