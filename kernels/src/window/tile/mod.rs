//! The bodies of the register tiles. `T` is a tile's place in [`TILES`], so that its shape is constant.
//!
//! Positions within a tile are constant parameters too, so that only the steps that a tile really
//! takes ever reach the optimiser.

use kerntune_space::rules::window::tile::{LONG, TILES, Unroll};

use super::fold::Fold;
use super::ruler::opaque;
use super::site::{LONGEST, Line, Site};
use crate::simd::unroll;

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

// After the macros, which they use.
mod loops;
mod slide;

impl<F: Fold, const T: usize> Site<F, T> {
    /// Computes the tile. The site must be valid, here and in each method below.
    pub(super) const COMPUTE: unsafe fn(&Self) = match TILES[T].unroll {
        Unroll::Window if F::HEADER > 0 => Self::weighted_window,
        Unroll::Window => Self::separable_window,
        Unroll::Row | Unroll::Column if Self::KERNEL == LONG => Self::long_rows,
        Unroll::Row | Unroll::Column => Self::rows,
        Unroll::None => Self::any_window,
    };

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
}
