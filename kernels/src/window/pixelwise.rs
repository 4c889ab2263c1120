//! Pools one pixel at a time, where its channels are one run of memory.
//!
//! It stands in for the tiles of one pixel. Their vectors need no addresses of their own here, so a tap
//! is little more than its loads, and the tensors are read and written in long streams.

use kerntune_space::internal::rules::window::tile::Arithmetic;

use super::accumulator::{Accumulator, Destination};
use super::pointer::opaque;
use super::sweep::{Job, Sweep, each_tile};
use super::tile_args::AxisArgs;
use crate::simd::{Simd, unroll};

/// The most vectors at once.
const WIDEST: usize = 8;

/// The sweep for a pooling's tile of one pixel that loops over its taps. In both tensors, the vectors
/// of a job must follow each other, but for the last.
pub(super) const fn compiled<A: Accumulator>() -> Option<Sweep> {
    // As a constant, this keeps the compiler from looking into a sweep that is passed over.
    const {
        if A::ENABLED && matches!(A::ARITHMETIC, Arithmetic::Pool | Arithmetic::ByteSum) {
            Some(sweep::<A> as Sweep)
        } else {
            None
        }
    }
}

unsafe fn sweep<A: Accumulator>(job: &Job<'_>) {
    // SAFETY: the caller has the CPU, and keeps the contract for each vector of the block at each pixel.
    unsafe {
        let simd = A::Simd::assume();
        simd.enter(
            #[inline(always)]
            || {
                let accumulator = A::new(simd, job.constants);
                let ([depth, rows, columns], widest) = (job.spans, job.tile_vectors);
                let (channels, vectors) = (
                    job.channels.as_ptr().add(job.vectors.start),
                    job.vectors.len(),
                );
                let (first, last) = (*channels, *channels.add(vectors - 1));
                let overlaps =
                    last.input - first.input != ((vectors - 1) * 4 * A::Simd::LANES) as isize;
                let run = vectors - usize::from(overlaps);
                each_tile(
                    depth,
                    job.input,
                    job.output,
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
                                        let mut pixel = Pixel {
                                            accumulator,
                                            input: input.wrapping_offset(first.input),
                                            output: output.wrapping_offset(first.output),
                                            axes: [depth, rows, columns],
                                        };
                                        let mut left = run;
                                        if const {
                                            A::Simd::REGISTERS * size_of::<<A::Simd as Simd>::B>()
                                                > WIDEST * size_of::<A::Vector>()
                                        } && widest >= WIDEST
                                        {
                                            while left >= WIDEST {
                                                left -= pixel.fold::<WIDEST>();
                                            }
                                        }
                                        while left >= 4 {
                                            left -= pixel.fold::<4>();
                                        }
                                        if left == 3 {
                                            left -= pixel.fold::<3>();
                                        } else if left == 2 {
                                            left -= pixel.fold::<2>();
                                        }
                                        for turn in 1 - left..1 + usize::from(overlaps) {
                                            if turn == 1 {
                                                pixel.input = input.wrapping_offset(last.input);
                                                pixel.output = output.wrapping_offset(last.output);
                                            }
                                            pixel.fold::<1>();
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

/// The next vector of one pixel.
struct Pixel<A> {
    accumulator: A,
    input: *const u8,
    output: *mut u8,
    axes: [AxisArgs; 3],
}

impl<A: Accumulator> Pixel<A> {
    /// Pools `N` vectors, moves past them, and gives their number.
    ///
    /// # Safety
    /// The microkernel's contract must hold for each.
    #[inline(always)]
    unsafe fn fold<const N: usize>(&mut self) -> usize {
        let (accumulator, [depth, rows, columns], bytes) =
            (self.accumulator, self.axes, 4 * A::Simd::LANES);
        // SAFETY: the tables of one output have an offset for each tap on the input, and one divisor. A pooling
        // reads no header.
        unsafe {
            let mut sums = [accumulator.start(std::ptr::null()); N];
            macro_rules! taps {
                ($counts:expr) => {{
                    let [planes, height, width] = $counts;
                    for z in 0..planes {
                        for y in 0..height {
                            let row = (self.input)
                                .wrapping_offset(*depth.offsets.add(z) + *rows.offsets.add(y));
                            for x in 0..width {
                                let from = opaque(row.wrapping_offset(*columns.offsets.add(x)));
                                unroll!(N, |i| sums[i] = accumulator.step(
                                    sums[i],
                                    accumulator.load(from.add(i * bytes)),
                                    sums[i]
                                ));
                            }
                        }
                    }
                }};
            }
            match [depth.taps, rows.taps, columns.taps] {
                // Its loops would take longer than its loads.
                [1, 2, 2] => taps!([1, 2, 2]),
                counts => taps!(counts),
            }
            let column = *columns.divisors;
            let first = Destination {
                at: self.output,
                header: std::ptr::null(),
                row: (*depth.divisors).times(*rows.divisors),
                column: &raw const column,
            };
            let to = |i: usize| Destination {
                at: first.at.wrapping_add(i * bytes),
                ..first
            };
            if const { A::MAY_CLAMP_OR_DIVIDE } && accumulator.has_clamp_or_division() {
                unroll!(N, |i| accumulator.finish::<true>(sums[i], to(i)));
            } else {
                unroll!(N, |i| accumulator.finish::<false>(sums[i], to(i)));
            }
        }
        (self.input, self.output) = (
            self.input.wrapping_add(N * bytes),
            self.output.wrapping_add(N * bytes),
        );
        N
    }
}
