//! The microkernels: each computes one register tile. `T` is the tile's place in [`TILES`], so that its
//! shape is constant, and an [`Accumulator`] gives its arithmetic.
//!
//! # The contract
//!
//! A microkernel checks no bounds. Every `unsafe` method of [`TileArgs`] requires these of `self`:
//!
//! - **Tables.** `channels` points to `C` entries. Each axis comes from a live
//!   [`Span`](super::span::Span) that was laid out for tile `T`, and so has a divisor for each output
//!   of the tile, an offset for each input of an unrolled axis, and one for each tap and output of a
//!   looped axis. Its `padding` marks every input that is off the tensor, and on an unrolled axis
//!   those lie within the tile's margin.
//! - **Inputs.** A whole vector can be read at each input that is not padding, for each of the `C`
//!   vectors of channels. Padding is never read: its taps are skipped.
//! - **Outputs.** A whole vector can be written at each of the tile's outputs, which no other thread
//!   uses. They are written once and never read, so tiles may overlap.
//! - **Weights.** Each of the `C` vectors of channels has `HEADER` packed vectors and then one for each
//!   tap, `weights_step` bytes after the one before. Where `HEADER` is 0, none is read.
//!
//! [`Walk`](super::span::Walk) makes the tables, [`Pass::new`](super::pass::Pass::new) checks them
//! against the memory that they reach, and [`Packed`](super::pack::Packed) lays out the weights.
//!
//! Positions within a tile are constant parameters too, so that only the steps that a tile really
//! takes ever reach the optimiser.

use kerntune_space::internal::rules::window::tile::{LONG, TILES, Unroll};

use super::accumulator::Accumulator;
use super::pointer::opaque;
use super::tile_args::{LONGEST, Registers, TileArgs};
use crate::simd::unroll;

/// The most rows, or vectors of channels, that a tile holds registers for.
const TALLEST: usize = 8;

type Grid<A> = [Registers<A>; TALLEST];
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
mod glide;
mod loops;
mod slide;

impl<A: Accumulator, const T: usize> TileArgs<A, T> {
    /// Computes the tile, under the [contract](self).
    pub(super) const COMPUTE: unsafe fn(&Self) = match TILES[T].unroll {
        Unroll::Window if A::HEADER > 0 => Self::weighted_window,
        Unroll::Window if TILES[T].glides() => Self::glide,
        Unroll::Window => Self::separable_window,
        Unroll::Row | Unroll::Column if Self::KERNEL == LONG && A::HEADER == 0 => Self::shared_rows,
        Unroll::Row | Unroll::Column if Self::KERNEL == LONG => Self::long_rows,
        Unroll::Row | Unroll::Column => Self::rows,
        Unroll::None => Self::any_window,
    };

    /// Adds the input of column `X` to each sum whose window holds it.
    #[inline(always)]
    fn accumulate<const X: usize>(
        &self,
        value: A::Vector,
        sums: &mut Registers<A>,
        weights: &Registers<A>,
    ) {
        for_constant!(J in Self::W, if const { Self::holds(J, X) } {
            sums[J] = self.accumulator.step(sums[J], value, weights[const { Self::tap(J, X) }]);
            if const { Self::tap(J, X) + 1 == Self::KERNEL } {
                sums[J] = self.accumulator.pin(sums[J]);
            }
        }; 0 1 2 3 4 5 6 7 8 9 10 11 12 13);
    }

    /// The fold of window `index` along a line. At stride 1, an even window and the next share all but
    /// one input; both fold those first, in the same order, and the compiler computes that once.
    #[inline(always)]
    fn fold_line(&self, line: &Registers<A>, index: usize) -> A::Vector {
        let first = index * Self::STRIDE;
        let odd = Self::STRIDE == 1 && index % 2 == 1;
        let (shared, own) = if odd {
            (first, first + Self::KERNEL - 1)
        } else {
            (first + 1, first)
        };
        let mut result = line[shared];
        unroll!(Self::KERNEL.saturating_sub(2), |tap| result = self
            .accumulator
            .step(result, line[shared + 1 + tap], result));
        self.accumulator.step(result, line[own], result)
    }

    #[inline(always)]
    unsafe fn clear(&self, c: usize, sums: &mut Registers<A>) {
        // SAFETY: callers give one of the tile's `C` vectors, whose header is among the weights.
        let start = unsafe { self.start(c) };
        unroll!(Self::W, |j| sums[j] = start);
    }

    #[inline(always)]
    unsafe fn load_weights(&self, header: *const u8, first_tap: usize, weights: &mut Registers<A>) {
        // SAFETY: callers give a header of the tile's, and the first tap of a row of `KERNEL`.
        unroll!(Self::KERNEL, |tap| weights[tap] =
            unsafe { self.weight(header, first_tap + tap) });
    }

    /// A pooling's input may be stored in blocks, so its columns need not be evenly spaced.
    #[inline(always)]
    unsafe fn column_offsets(&self) -> Offsets {
        let mut offsets = [0; LONGEST];
        // SAFETY: the tables have an offset for each input of an unrolled axis.
        unroll!(Self::INPUT_COLUMNS, |x| offsets[x] =
            unsafe { *self.columns.offsets.add(x) });
        offsets
    }

    /// One row of inputs, with the result of an empty window in place of padding.
    #[inline(always)]
    unsafe fn load_row(&self, row: *const u8, offsets: &Offsets, values: &mut Registers<A>) {
        let row = opaque(row);
        unroll!(Self::INPUT_COLUMNS, |x| {
            // SAFETY: the caller gives a row that is on the input, and `has_column` rules out padding.
            values[x] = unsafe {
                if self.has_column(x) {
                    self.accumulator.load(row.wrapping_offset(offsets[x]))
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
