//! The tiles that loop over a window's rows, or over all of its taps.

use super::{Grid, TALLEST};
use crate::simd::{Simd, unroll};
use crate::window::accumulator::Accumulator;
use crate::window::pointer::opaque;
use crate::window::span::PAD;
use crate::window::tile_args::{TileArgs, blank};

impl<A: Accumulator, const T: usize> TileArgs<A, T> {
    #[inline(always)]
    pub(super) unsafe fn any_window(&self) {
        // SAFETY: the contract passes on, and the form that tests for no padding runs only where the tables
        // mark none. A tile of one column has only taps that are on the input.
        unsafe {
            if const { Self::W > 1 } && self.columns.padding != 0 {
                self.taps::<true>()
            } else {
                self.taps::<false>()
            }
        }
    }

    /// Loops over the rows of the window that land on the input, and spells out each row's taps.
    #[inline(always)]
    pub(super) unsafe fn rows(&self) {
        let (mut sums, columns) = (blank::<A, TALLEST>(), self.columns);
        // SAFETY: `each_row` gives only rows on the input, `has_column` rules out padding, and the taps of
        // such a row are among the weights.
        unsafe {
            let [input, ..] = self.begin_vectors(&mut sums);
            self.each_row(
                #[inline(always)]
                |row, first_tap| {
                    let ([mut line], row, sums) =
                        (blank::<A, 1>(), input.wrapping_offset(row), &mut sums[0]);
                    if const { A::HEADER > 0 } {
                        self.load_weights(self.header(0), first_tap, &mut line);
                        let mut cursor = opaque(row.wrapping_offset(columns.origin));
                        for_constant!(X in Self::INPUT_COLUMNS, {
                            let at = columns.inputs.at(&mut cursor, X);
                            if self.has_column(X) {
                                self.accumulate::<X>(self.accumulator.load(at), sums, &line);
                            }
                        });
                    } else {
                        self.load_row(row, &self.column_offsets(), &mut line);
                        unroll!(Self::W, |j| sums[j] = self.accumulator.step(
                            sums[j],
                            self.fold_line(&line, j),
                            sums[j]
                        ));
                    }
                },
            );
            self.store_vectors(&sums);
        }
    }

    /// Loops over the rows of a convolution's window, and over the inputs of each that all the outputs
    /// share. Only the inputs at either end, which some of them share, are spelled out.
    #[inline(always)]
    pub(super) unsafe fn long_rows(&self) {
        let (mut sums, columns, kernel) = (blank::<A, TALLEST>(), self.columns, self.kernel[1]);
        let inside = columns.first_tap..columns.first_tap + columns.taps;
        let shared = inside.start.max(Self::W - 1)..inside.end.min(kernel);
        // SAFETY: `each_row` gives only rows on the input, and only columns in `inside` are loaded. The tile
        // is offered for windows of at least `W - 1` columns, so each tap `x - j` is among the weights.
        unsafe {
            let [input, ..] = self.begin_vectors(&mut sums);
            self.each_row(
                #[inline(always)]
                |row, first_tap| {
                    let row = input.wrapping_offset(row.wrapping_add(columns.origin));
                    let at = |x: usize| {
                        opaque(row.wrapping_offset(columns.spacing.wrapping_mul(x as isize)))
                    };
                    let weights = |x: usize| {
                        opaque(
                            self.header(0)
                                .wrapping_add((first_tap + x) * 4 * A::Simd::LANES),
                        )
                    };
                    // Input `x` meets tap `x - j` of output `j`.
                    macro_rules! accumulate {
                        ($from:expr, $weights:expr, $x:expr, |$j:ident| $holds:expr) => {{
                            let value = self.accumulator.load($from);
                            unroll!(Self::W, |$j| if $holds {
                                let weight =
                                    self.weight($weights.wrapping_sub($j * 4 * A::Simd::LANES), $x);
                                sums[0][$j] = self.accumulator.step(sums[0][$j], value, weight);
                            });
                        }};
                    }
                    let (mut cursor, first) = (at(0), weights(0));
                    unroll!(Self::W - 1, |x| {
                        let from = columns.inputs.at(&mut cursor, x);
                        if inside.contains(&x) {
                            accumulate!(from, first, x, |j| j <= x);
                        }
                    });
                    let (mut from, mut taps) = (at(shared.start), weights(shared.start));
                    for _ in shared.clone() {
                        accumulate!(from, taps, 0, |_j| true);
                        from = from.wrapping_offset(columns.spacing);
                        taps = opaque(taps.wrapping_add(4 * A::Simd::LANES));
                    }
                    let (mut cursor, last) = (at(kernel), weights(kernel));
                    unroll!(Self::W - 1, |x| {
                        let from = columns.inputs.at(&mut cursor, x);
                        if inside.contains(&(kernel + x)) {
                            accumulate!(from, last, x, |j| j > x);
                        }
                    });
                },
            );
            self.store_vectors(&sums);
        }
    }

    /// Loops over every tap, for several columns or several vectors of channels at once.
    #[inline(always)]
    unsafe fn taps<const PADDED: bool>(&self) {
        let (columns, mut sums) = (self.columns, blank::<A, TALLEST>());
        // SAFETY: `each_row` gives only rows on the input. The tables have `W` column offsets for each tap,
        // and those that are not `PAD` are inputs. `c` is below `C`.
        unsafe {
            let inputs = self.begin_vectors(&mut sums);
            self.each_row(
                #[inline(always)]
                |row, first_tap| {
                    for tap in 0..columns.taps {
                        unroll!(Self::C, |c| {
                            let weight =
                                self.weight(self.header(c), first_tap + columns.first_tap + tap);
                            unroll!(Self::W, |j| {
                                let column = *columns.offsets.add(tap * Self::W + j);
                                if !PADDED || column != PAD {
                                    let value = self.accumulator.load(
                                        inputs[c].wrapping_offset(row).wrapping_offset(column),
                                    );
                                    sums[c][j] = self.accumulator.step(sums[c][j], value, weight);
                                }
                            });
                        });
                    }
                },
            );
            self.store_vectors(&sums);
        }
    }

    /// Starts a row of sums for each vector of channels, and gives the input of each.
    #[inline(always)]
    unsafe fn begin_vectors(&self, sums: &mut Grid<A>) -> [*const u8; TALLEST] {
        let mut inputs = [std::ptr::null(); TALLEST];
        unroll!(Self::C, |c| {
            // SAFETY: `c` is below `C`, so it has a header and an entry in the tables.
            unsafe {
                self.clear(c, &mut sums[c]);
                inputs[c] = self.input(c);
            }
        });
        inputs
    }

    #[inline(always)]
    unsafe fn store_vectors(&self, sums: &Grid<A>) {
        // SAFETY: `c` is below `C`, and row 0 is the one row of outputs that these tiles have.
        unroll!(Self::C, |c| unsafe {
            self.store(&mut self.output(c), 0, c, &sums[c])
        });
    }
}
