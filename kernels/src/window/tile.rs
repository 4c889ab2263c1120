//! The bodies of the register tiles. `T` is a tile's place in [`TILES`], so that its shape is constant.
//!
//! Positions within a tile are constant parameters too, so that only the steps that a tile really
//! takes ever reach the optimiser.

use kerntune_space::rules::window::tile::{LONG, TILES, Unroll};

use super::fold::Fold;
use super::ruler::opaque;
use super::site::{LONGEST, Line, Site, blank};
use super::span::PAD;
use crate::simd::{Simd, unroll};

/// The most rows, or vectors of channels, that a tile holds registers for.
const TALLEST: usize = 8;

type Grid<F> = [Line<F>; TALLEST];
type Offsets = [isize; LONGEST];

/// Evaluates `step` with `I` as each constant below `count`, which is at most the length of the list.
macro_rules! for_constant {
    ($I:ident in $count:expr, $step:expr) => {
        for_constant!($I in $count, $step; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20)
    };
    ($I:ident in $count:expr, $step:expr; $($i:literal)*) => {{
        const { assert!($count <= [$($i),*].len()) };
        $(if const { $count > $i } {
            const $I: usize = $i;
            $step
        })*
    }};
}

/// Calls `method` with `I` as each constant below `count`. The compiler looks into every function that
/// code names, even behind a false constant, but not into one that a constant passes over.
macro_rules! call_for_constant {
    ($I:ident in $count:expr, $method:expr, $arguments:tt) => {
        for_constant!($I in $count, (const {
            if $I < $count {
                $method
            } else {
                const $I: usize = 0;
                $method
            }
        })$arguments)
    };
}

impl<F: Fold, const T: usize> Site<F, T> {
    /// Computes the tile. The site must be valid, here and in each method below.
    pub(super) const COMPUTE: unsafe fn(&Self) = match TILES[T].unroll {
        Unroll::Window if F::HEADER > 0 => Self::weighted_window,
        Unroll::Window => Self::separable_window,
        Unroll::Row | Unroll::Column if Self::KERNEL == LONG => Self::long_rows,
        Unroll::Row | Unroll::Column => Self::rows,
        Unroll::None => Self::any_window,
    };

    /// Whether the weights that a tile will need again fit in registers beside its sums.
    const HOLDS_WEIGHTS: bool = {
        let (kernel, stride) = (Self::KERNEL, Self::STRIDE);
        let weight_rows = if (Self::H - 1) * stride < kernel {
            (Self::H - 1) * stride + 1
        } else {
            kernel
        };
        let sum_rows = if Self::H < kernel.div_ceil(stride) {
            Self::H
        } else {
            kernel.div_ceil(stride)
        };
        weight_rows * kernel + sum_rows * Self::W < F::Simd::REGISTERS
    };

    #[inline(always)]
    unsafe fn weighted_window(&self) {
        let (mut sums, mut weights) = (blank::<F, TALLEST>(), blank::<F, TALLEST>());
        let [_, rows, columns] = self.tracks;
        // SAFETY: the site is valid.
        unsafe {
            let mut at = [
                self.input(0)
                    .wrapping_offset(rows.origin.wrapping_add(columns.origin)),
                self.output(0),
            ];
            call_for_constant!(Y in Self::INPUT_ROWS, Self::weighted_row::<Y>, (self, &mut at, &mut sums, &mut weights));
        }
    }

    #[inline(always)]
    unsafe fn separable_window(&self) {
        let mut columns = blank::<F, TALLEST>();
        // SAFETY: the site is valid.
        unsafe {
            let (mut at, offsets) = ([self.input(0), self.output(0)], self.column_offsets());
            call_for_constant!(Y in Self::INPUT_ROWS, Self::separable_row::<Y>, (self, &mut at, &offsets, &mut columns));
        }
    }

    #[inline(always)]
    unsafe fn any_window(&self) {
        // SAFETY: the site is valid.
        unsafe {
            if const { Self::W > 1 } && self.tracks[2].padding != 0 {
                self.taps::<true>()
            } else {
                self.taps::<false>()
            }
        }
    }

    /// One step of a convolution's slide down its input rows. Each input is loaded once, and each row
    /// of outputs is stored as soon as it is complete, so a tall tile needs few registers.
    #[inline(always)]
    unsafe fn weighted_row<const Y: usize>(
        &self,
        [input, output]: &mut [*const u8; 2],
        sums: &mut Grid<F>,
        weights: &mut Grid<F>,
    ) {
        // SAFETY: the site is valid.
        unsafe {
            if const { !Self::HOLDS_WEIGHTS } {
                let header = opaque(self.header(0));
                for_constant!(TAP in Self::KERNEL, if const { Self::row_meets(Y, TAP) } {
                    self.load_weights(header, TAP * Self::KERNEL, &mut weights[TAP]);
                }; 0 1 2 3 4 5 6);
            } else if const { Y < Self::KERNEL } {
                self.load_weights(self.header(0), Y * Self::KERNEL, &mut weights[Y]);
            }
            if const { Y.is_multiple_of(Self::STRIDE) && Y / Self::STRIDE < Self::H } {
                self.clear(0, &mut sums[Y / Self::STRIDE]);
            }
            let mut cursor = opaque(*input);
            *input = cursor.wrapping_offset(self.tracks[1].spacing);
            if self.has_row(Y) {
                call_for_constant!(X in Self::INPUT_COLUMNS, Self::weighted_input::<Y, X>, (self, &mut cursor, sums, weights));
            }
            if const { Self::completes(Y) } {
                let i = const { Self::completed(Y) };
                self.store(output, i, 0, &sums[i]);
            }
        }
    }

    #[inline(always)]
    unsafe fn weighted_input<const Y: usize, const X: usize>(
        &self,
        cursor: &mut *const u8,
        sums: &mut Grid<F>,
        weights: &Grid<F>,
    ) {
        let at = self.tracks[2].inputs.at(cursor, X);
        if self.has_column(X) {
            // SAFETY: the site is valid.
            let value = unsafe { self.fold.load(at) };
            for_constant!(I in Self::H, if const { Self::holds(I, Y) } {
                let tap = const { Self::tap(I, Y) };
                self.spread::<X>(value, &mut sums[I], &weights[tap]);
            }; 0 1 2 3 4 5 6);
        }
    }

    /// One step of a pooling's slide: folds an input row along its columns, and those results down the rows.
    #[inline(always)]
    unsafe fn separable_row<const Y: usize>(
        &self,
        [input, output]: &mut [*const u8; 2],
        offsets: &Offsets,
        columns: &mut Grid<F>,
    ) {
        let [mut line] = blank::<F, 1>();
        // SAFETY: the site is valid.
        unsafe {
            if self.has_row(Y) {
                let row = input.wrapping_offset(*self.tracks[1].offsets.add(Y));

                self.load_row(row, offsets, &mut line);
                unroll!(Self::W, |j| columns[j][Y] = self.fold_line(&line, j));
            } else {
                unroll!(Self::W, |j| columns[j][Y] = self.start(0));
            }
            if const { Self::completes(Y) } {
                unroll!(Self::W, |j| line[j] =
                    self.fold_line(&columns[j], const { Self::completed(Y) }));
                self.store(output, const { Self::completed(Y) }, 0, &line);
            }
        }
    }

    /// Loops over the rows of the window that land on the input, and spells out each row's taps.
    #[inline(always)]
    unsafe fn rows(&self) {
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
    unsafe fn long_rows(&self) {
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

    /// Adds the input of column `X` to each sum whose window holds it.
    #[inline(always)]
    fn spread<const X: usize>(&self, value: F::Vector, sums: &mut Line<F>, weights: &Line<F>) {
        for_constant!(J in Self::W, if const { Self::holds(J, X) } {
            sums[J] = self.fold.step(sums[J], value, weights[const { Self::tap(J, X) }]);
            if const { Self::tap(J, X) + 1 == Self::KERNEL } {
                sums[J] = self.fold.pin(sums[J]);
            }
        }; 0 1 2 3 4 5 6 7 8 9 10 11 12 13);
    }

    /// The fold of window `index` along a line. At stride 1, an even window and the next share all but
    /// one input; both fold those first, in the same order, and the compiler computes that once.
    #[inline(always)]
    fn fold_line(&self, line: &Line<F>, index: usize) -> F::Vector {
        let first = index * Self::STRIDE;
        let odd = Self::STRIDE == 1 && index % 2 == 1;
        let (shared, own) = if odd {
            (first, first + Self::KERNEL - 1)
        } else {
            (first + 1, first)
        };
        let mut result = line[shared];
        unroll!(Self::KERNEL.saturating_sub(2), |tap| result =
            self.fold.step(result, line[shared + 1 + tap], result));
        self.fold.step(result, line[own], result)
    }

    #[inline(always)]
    unsafe fn clear(&self, c: usize, sums: &mut Line<F>) {
        // SAFETY: the site is valid.
        let start = unsafe { self.start(c) };
        unroll!(Self::W, |j| sums[j] = start);
    }

    #[inline(always)]
    unsafe fn load_weights(&self, header: *const u8, first_tap: usize, weights: &mut Line<F>) {
        // SAFETY: the site is valid.
        unroll!(Self::KERNEL, |tap| weights[tap] =
            unsafe { self.weight(header, first_tap + tap) });
    }

    /// A pooling's input may be stored in blocks, so its columns need not be evenly spaced.
    #[inline(always)]
    unsafe fn column_offsets(&self) -> Offsets {
        let mut offsets = [0; LONGEST];
        // SAFETY: an unrolled track has an offset for each of the tile's inputs.
        unroll!(Self::INPUT_COLUMNS, |x| offsets[x] =
            unsafe { *self.tracks[2].offsets.add(x) });
        offsets
    }

    /// One row of inputs, with the result of an empty window in place of padding.
    #[inline(always)]
    unsafe fn load_row(&self, row: *const u8, offsets: &Offsets, values: &mut Line<F>) {
        let row = opaque(row);
        unroll!(Self::INPUT_COLUMNS, |x| {
            // SAFETY: the site and the row are valid.
            values[x] = unsafe {
                if self.has_column(x) {
                    self.fold.load(row.wrapping_offset(offsets[x]))
                } else {
                    self.start(0)
                }
            }
        });
    }

    /// Whether the window of `output` holds `input`.
    const fn holds(output: usize, input: usize) -> bool {
        input >= output * Self::STRIDE && Self::tap(output, input) < Self::KERNEL
    }

    const fn tap(output: usize, input: usize) -> usize {
        input.saturating_sub(output * Self::STRIDE)
    }

    /// Whether any row of outputs reads input row `y` with this row of weights.
    const fn row_meets(y: usize, tap: usize) -> bool {
        y >= tap && (y - tap).is_multiple_of(Self::STRIDE) && (y - tap) / Self::STRIDE < Self::H
    }

    /// Whether `input` is the last of a window.
    const fn completes(input: usize) -> bool {
        Self::tap(Self::completed(input), input) + 1 == Self::KERNEL
    }

    const fn completed(input: usize) -> usize {
        (input + 1).saturating_sub(Self::KERNEL) / Self::STRIDE
    }
}
