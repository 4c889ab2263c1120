//! The loops that move a tile over one block, compiled once for each fold, tile and instruction set.

use std::ops::Range;

use kerntune_space::rules::window::tile::TILES;

use super::fold::{Constants, Fold};
use super::pass::Vector;
use super::site::{Site, Track};
use super::span::Span;
use crate::simd::Simd;

/// One block of one pass.
pub(super) struct Job<'a> {
    pub(super) input: *const u8,
    pub(super) output: *mut u8,
    /// Depth, rows and columns.
    pub(super) spans: [&'a [Span]; 3],
    /// The offsets of every vector in the input and the output.
    pub(super) channels: &'a [Vector],
    /// The vectors of this block; no fewer than a tile has.
    pub(super) vectors: Range<usize>,
    pub(super) weights: *const u8,
    pub(super) weights_step: usize,
    pub(super) kernel: [usize; 2],

    pub(super) constants: &'a Constants,
}

/// # Safety
/// The CPU must have the instruction set. The job must have been laid out for this tile and fold,
/// and all that its offsets reach must be valid.
pub(super) type Sweep = unsafe fn(&Job<'_>);

/// The sweep of the `index`th tile, where that is compiled for this fold.
pub(super) fn compiled<F: Fold>(index: usize) -> Option<Sweep> {
    macro_rules! table {
        ($($tens:literal)*) => {
            const { assert!(TILES.len() <= 10 * [$($tens),*].len()) };
            $(table!($tens: 0 1 2 3 4 5 6 7 8 9);)*
        };
        ($tens:literal: $($ones:literal)*) => {$(
            if index == $tens + $ones {
                return entry::<F, { if $tens + $ones < TILES.len() { $tens + $ones } else { 0 } }>();
            }
        )*};
    }
    table!(0 10 20 30 40 50 60);
    None
}

fn entry<F: Fold, const T: usize>() -> Option<Sweep> {
    // As a constant, this keeps the compiler from looking into the tiles that are passed over.
    const {
        if TILES[T].serves(F::ARITHMETIC, F::Simd::ISA) && F::ENABLED {
            Some(sweep::<F, T> as Sweep)
        } else {
            None
        }
    }
}

unsafe fn sweep<F: Fold, const T: usize>(job: &Job<'_>) {
    // SAFETY: the caller vouches for the CPU and the job.
    unsafe {
        let simd = F::Simd::assume();
        simd.enter(
            #[inline(always)]
            || {
                let fold = F::new(simd, job.constants);
                let [depth, rows, columns] = job.spans;
                let Job {
                    input,
                    output,
                    weights,
                    weights_step,
                    kernel,
                    ..
                } = *job;
                let (channels, width) = (job.channels.as_ptr(), const { TILES[T].c });
                let (first, end) = (job.vectors.start, job.vectors.end);
                each_tile(
                    depth,
                    input,
                    output,
                    #[inline(always)]
                    |depth, input, output| {
                        each_tile(
                            rows,
                            input,
                            output,
                            #[inline(always)]
                            |rows, input, output| {
                                each_tile(
                                    columns,
                                    input,
                                    output,
                                    #[inline(always)]
                                    |columns, input, output| {
                                        let mut next = first;
                                        while next < end {
                                            let vector = if width > 1 {
                                                next.min(end - width)
                                            } else {
                                                next
                                            };
                                            let site = Site::<F, T> {
                                                fold,
                                                input,
                                                output,
                                                channels: channels.add(vector),
                                                weights: weights
                                                    .wrapping_add(vector * weights_step),
                                                weights_step,
                                                kernel,
                                                tracks: [depth, rows, columns],
                                            };

                                            Site::COMPUTE(&site);
                                            next += width;
                                        }
                                    },
                                );
                            },
                        );
                    },
                );
            },
        );
    }
}

#[inline(always)]
fn each_tile(
    spans: &[Span],
    input: *const u8,
    output: *mut u8,
    mut visit: impl FnMut(Track, *const u8, *mut u8),
) {
    for span in spans {
        let (track, input_step, output_step) =
            (Track::new(span), span.input_step, span.output_step);
        let (mut input, mut output) = (
            input.wrapping_offset(span.input),
            output.wrapping_offset(span.output),
        );
        for _ in 0..span.tiles {
            visit(track, input, output);
            (input, output) = (
                input.wrapping_offset(input_step),
                output.wrapping_offset(output_step),
            );
        }
    }
}
