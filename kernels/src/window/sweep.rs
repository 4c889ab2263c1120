//! The loops that move a tile over one block, compiled once for each accumulator, tile and instruction set.

use std::ops::Range;

use kerntune_space::internal::rules::window::tile::TILES;

use super::accumulator::{Accumulator, Constants};
use super::span::{Span, Vector};
use super::tile_args::{AxisArgs, TileArgs};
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
    /// The vectors of a tile.
    pub(super) tile_vectors: usize,
    pub(super) constants: &'a Constants,
}

/// # Safety
/// The CPU must have the instruction set, and each tile of the job must keep the
/// [microkernel's contract](super::tile).
pub(super) type Sweep = unsafe fn(&Job<'_>);

/// The sweep of the `index`th tile, where that is compiled for this accumulator.
pub(super) fn compiled<A: Accumulator>(index: usize) -> Option<Sweep> {
    macro_rules! table {
        ($($tens:literal)*) => {
            const { assert!(TILES.len() <= 10 * [$($tens),*].len()) };
            $(table!($tens: 0 1 2 3 4 5 6 7 8 9);)*
        };
        ($tens:literal: $($ones:literal)*) => {$(
            if index == $tens + $ones {
                return entry::<A, { if $tens + $ones < TILES.len() { $tens + $ones } else { 0 } }>();
            }
        )*};
    }
    table!(0 10 20 30 40 50 60 70);
    None
}

fn entry<A: Accumulator, const T: usize>() -> Option<Sweep> {
    // As a constant, this keeps the compiler from looking into the tiles that are passed over.
    const {
        if TILES[T].serves(A::ARITHMETIC, A::Simd::ISA) && A::ENABLED {
            Some(sweep::<A, T> as Sweep)
        } else {
            None
        }
    }
}

unsafe fn sweep<A: Accumulator, const T: usize>(job: &Job<'_>) {
    // SAFETY: the caller has the CPU, and keeps the contract for the tiles of the job's spans. Those are
    // the ones visited, each with `width` vectors that end within the block.
    unsafe {
        let simd = A::Simd::assume();
        simd.enter(
            #[inline(always)]
            || {
                let accumulator = A::new(simd, job.constants);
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
                                            let args = TileArgs::<A, T> {
                                                accumulator,
                                                input,
                                                output,
                                                channels: channels.add(vector),
                                                weights: weights
                                                    .wrapping_add(vector * weights_step),
                                                weights_step,
                                                kernel,
                                                depth,
                                                rows,
                                                columns,
                                            };

                                            TileArgs::COMPUTE(&args);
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
pub(super) fn each_tile(
    spans: &[Span],
    input: *const u8,
    output: *mut u8,
    mut visit: impl FnMut(AxisArgs, *const u8, *mut u8),
) {
    for span in spans {
        let (args, input_step, output_step) =
            (AxisArgs::new(span), span.input_step, span.output_step);
        let (mut input, mut output) = (
            input.wrapping_offset(span.input),
            output.wrapping_offset(span.output),
        );
        for _ in 0..span.tiles {
            visit(args, input, output);
            (input, output) = (
                input.wrapping_offset(input_step),
                output.wrapping_offset(output_step),
            );
        }
    }
}
