//! The tiles that loop over a window's rows, or over all of its taps.

use super::{Grid, TALLEST};
use crate::simd::{Simd, unroll};
use crate::window::fold::Fold;
use crate::window::ruler::opaque;
use crate::window::site::{Site, blank};
use crate::window::span::PAD;

impl<F: Fold, const T: usize> Site<F, T> {
    #[inline(always)]
    pub(super) unsafe fn any_window(&self) {
        // SAFETY: the site is valid.
        unsafe {
            if const { Self::W > 1 } && self.tracks[2].padding != 0 {
                self.taps::<true>()
            } else {
                self.taps::<false>()
            }
        }
    }

    /// Loops over the rows of the window that land on the input, and spells out each row's taps.
    #[inline(always)]
    pub(super) unsafe fn rows(&self) {
        let (mut sums, columns) = (blank::<F, TALLEST>(), self.tracks[2]);
        // SAFETY: the site is valid.
        unsafe {
            let [input, ..] = self.begin_vectors(&mut sums);
            self.each_row(
                #[inline(always)]
                |row, first_tap| {
                    let ([mut line], row, sums) =
                        (blank::<F, 1>(), input.wrapping_offset(row), &mut sums[0]);
                    if const { F::HEADER > 0 } {
                        self.load_weights(self.header(0), first_tap, &mut line);
                        let mut cursor = opaque(row.wrapping_offset(columns.origin));
                        for_constant!(X in Self::INPUT_COLUMNS, {
                            let at = columns.inputs.at(&mut cursor, X);
                            if self.has_column(X) {
                                self.spread::<X>(self.fold.load(at), sums, &line);
                            }
                        });
                    } else {
                        self.load_row(row, &self.column_offsets(), &mut line);
                        unroll!(Self::W, |j| sums[j] =
                            self.fold.step(sums[j], self.fold_line(&line, j), sums[j]));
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
        let (mut sums, columns, kernel) = (blank::<F, TALLEST>(), self.tracks[2], self.kernel[1]);
        let inside = columns.first_tap..columns.first_tap + columns.taps;
        let shared = inside.start.max(Self::W - 1)..inside.end.min(kernel);
        // SAFETY: the site is valid, and its window has at least `W - 1` columns.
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
                                .wrapping_add((first_tap + x) * 4 * F::Simd::LANES),
                        )
                    };
                    // Input `x` meets tap `x - j` of output `j`.
                    macro_rules! spread {
                        ($from:expr, $weights:expr, $x:expr, |$j:ident| $holds:expr) => {{
                            let value = self.fold.load($from);
                            unroll!(Self::W, |$j| if $holds {
                                let weight =
                                    self.weight($weights.wrapping_sub($j * 4 * F::Simd::LANES), $x);
                                sums[0][$j] = self.fold.step(sums[0][$j], value, weight);
                            });
                        }};
                    }
                    let (mut cursor, first) = (at(0), weights(0));
                    unroll!(Self::W - 1, |x| {
                        let from = columns.inputs.at(&mut cursor, x);
                        if inside.contains(&x) {
                            spread!(from, first, x, |j| j <= x);
                        }
                    });
                    let (mut from, mut taps) = (at(shared.start), weights(shared.start));
                    for _ in shared.clone() {
                        spread!(from, taps, 0, |_j| true);
                        from = from.wrapping_offset(columns.spacing);
                        taps = opaque(taps.wrapping_add(4 * F::Simd::LANES));
                    }
                    let (mut cursor, last) = (at(kernel), weights(kernel));
                    unroll!(Self::W - 1, |x| {
                        let from = columns.inputs.at(&mut cursor, x);
                        if inside.contains(&(kernel + x)) {
                            spread!(from, last, x, |j| j > x);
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
        let (columns, mut sums) = (self.tracks[2], blank::<F, TALLEST>());
        // SAFETY: the site is valid.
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
                                    let value = self.fold.load(
                                        inputs[c].wrapping_offset(row).wrapping_offset(column),
                                    );
                                    sums[c][j] = self.fold.step(sums[c][j], value, weight);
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
    unsafe fn begin_vectors(&self, sums: &mut Grid<F>) -> [*const u8; TALLEST] {
        let mut inputs = [std::ptr::null(); TALLEST];
        unroll!(Self::C, |c| {
            // SAFETY: the site is valid.
            unsafe {
                self.clear(c, &mut sums[c]);
                inputs[c] = self.input(c);
            }
        });
        inputs
    }

    #[inline(always)]
    unsafe fn store_vectors(&self, sums: &Grid<F>) {
        // SAFETY: the site is valid.
        unroll!(Self::C, |c| unsafe {
            self.store(&mut self.output(c), 0, c, &sums[c])
        });
    }
}
