//! Lays the [`Driver`](super::driver::Driver) out with lanes along the columns.

mod byte_max;
pub(super) mod conv;
mod copies;
mod direct;
mod direct_tile;
mod frame;
mod pick;
pub(super) mod pool;

use std::ops::Range;
use std::slice;

use kerntune_space::internal::op::{Axis, Window};
use kerntune_space::internal::rules::window::data_path::planes;

use super::driver::{Block, Images};
use super::partition::Partitions;
use crate::Element;
use crate::simd::{Simd, prefetch};

/// How many bytes past a store to prefetch. One that crosses into a missing line holds up all later ones.
const AHEAD: usize = 256;

/// The images of the input and of the output, which have no gaps.
fn images(window: &Window) -> [Images; 2] {
    let ([_, rows, columns], channels) = (window.three_axes(), planes(window).1);
    [
        channels / window.multiplier() * rows.input * columns.input,
        channels * rows.output * columns.output,
    ]
    .map(|elements| elements * window.dtype.bytes())
    .map(|bytes| Images { step: bytes, bytes })
}

/// The inputs in the window of output `at`. No window is empty.
fn positions(axis: &Axis, at: usize) -> impl ExactSizeIterator<Item = usize> + Clone + use<> {
    let (taps, dilation) = (axis.taps(at), axis.dilation);
    taps.inside
        .map(move |tap| (taps.start + (tap * dilation) as isize) as usize)
}

/// The blocks of the output.
struct Blocks {
    planes: Vec<Range<usize>>,
    rows: Vec<Range<usize>>,
    /// In elements of a row, as are the steps.
    columns: Vec<Range<usize>>,
    row_step: usize,
    plane_step: usize,
}

impl Blocks {
    fn new(window: &Window, partitions: &Partitions, pixel: usize) -> Self {
        let [_, rows, columns] = window.three_axes();
        let elements = |block: &Range<usize>| block.start * pixel..block.end * pixel;
        Self {
            planes: partitions.channels.blocks.clone(),
            rows: partitions.rows.blocks.clone(),
            columns: partitions.columns.blocks.iter().map(elements).collect(),
            row_step: columns.output * pixel,
            plane_step: rows.output * columns.output * pixel,
        }
    }

    /// One block of one plane of `output`.
    #[inline(always)]
    fn patch<E>(
        &self,
        output: *mut u8,
        plane: usize,
        Block {
            spatial: [_, h, w], ..
        }: Block,
    ) -> Patch<E> {
        let (rows, columns) = (&self.rows[h], &self.columns[w]);
        let row = output
            .cast::<E>()
            .wrapping_add(plane * self.plane_step + rows.start * self.row_step + columns.start);
        let spill = if columns.len() == self.row_step {
            self.row_step
        } else {
            0
        };
        Patch {
            row,
            left: columns.len() + (rows.len() - 1) * spill,
            spill,
            row_step: self.row_step,
        }
    }
}

/// Rows of outputs that are written in order. A vector may spill into later ones, but never out of the patch.
struct Patch<E> {
    row: *mut E,
    /// The patch's elements that follow each other from the start of the row, and how many fewer the next row has.
    left: usize,
    spill: usize,
    row_step: usize,
}

impl<E: Element> Patch<E> {
    /// # Safety
    /// The patch must be valid and this thread's alone, and `at` within the row.
    #[inline(always)]
    unsafe fn put<S: Simd>(&self, simd: S, at: usize, x: S::F) {
        // SAFETY: both stay within the `left` elements of the patch.
        unsafe {
            prefetch(self.row.wrapping_add(at).wrapping_byte_add(AHEAD));
            if at + S::LANES <= self.left {
                simd.store(self.row.add(at), x);
            } else {
                put_short(
                    simd,
                    slice::from_raw_parts_mut(self.row.add(at), self.left - at),
                    &{ x },
                );
            }
        }
    }

    #[inline(always)]
    fn next_row(&mut self) {
        self.row = self.row.wrapping_add(self.row_step);
        self.left = self.left.wrapping_sub(self.spill);
    }
}

#[cold]
#[inline(never)]
fn put_short<S: Simd, E: Element>(simd: S, to: &mut [E], x: &S::F) {
    simd.enter(
        #[inline(always)]
        || simd.write(to, *x),
    );
}
