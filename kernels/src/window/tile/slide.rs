//! The tiles that spell a whole window out, and slide down their input rows.

use super::{Grid, Offsets, TALLEST};
use crate::simd::{Simd, unroll};
use crate::window::accumulator::Accumulator;
use crate::window::pointer::opaque;
use crate::window::tile_args::{TileArgs, blank};

impl<A: Accumulator, const T: usize> TileArgs<A, T> {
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
        weight_rows * kernel + sum_rows * Self::W < A::Simd::REGISTERS
    };

    #[inline(always)]
    pub(super) unsafe fn weighted_window(&self) {
        let (mut sums, mut weights) = (blank::<A, TALLEST>(), blank::<A, TALLEST>());
        let (rows, columns) = (self.rows, self.columns);
        // SAFETY: the tile has one vector of channels, and its rows are visited in order from the first.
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
    pub(super) unsafe fn separable_window(&self) {
        let mut columns = blank::<A, TALLEST>();
        // SAFETY: the tile has one vector of channels, its columns are unrolled, and its rows are visited in order.
        unsafe {
            let (mut at, offsets) = ([self.input(0), self.output(0)], self.column_offsets());
            call_for_constant!(Y in Self::INPUT_ROWS, Self::separable_row::<Y>, (self, &mut at, &offsets, &mut columns));
        }
    }

    /// One step of a convolution's slide down its input rows. Each input is loaded once, and each row
    /// of outputs is stored as soon as it is complete, so a tall tile needs few registers.
    #[inline(always)]
    unsafe fn weighted_row<const Y: usize>(
        &self,
        [input, output]: &mut [*const u8; 2],
        sums: &mut Grid<A>,
        weights: &mut Grid<A>,
    ) {
        // SAFETY: the taps are below `KERNEL` squared, so among the weights. `has_row` rules out padding,
        // and `output` has moved on once for each row stored, to row `i` of the tile.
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
            *input = cursor.wrapping_offset(self.rows.spacing);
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
        sums: &mut Grid<A>,
        weights: &Grid<A>,
    ) {
        let at = self.columns.inputs.at(cursor, X);
        if self.has_column(X) {
            // SAFETY: the caller has ruled out a row of padding and `has_column` a column, so `at` is an input.
            let value = unsafe { self.accumulator.load(at) };
            for_constant!(I in Self::H, if const { Self::holds(I, Y) } {
                let tap = const { Self::tap(I, Y) };
                self.accumulate::<X>(value, &mut sums[I], &weights[tap]);
            }; 0 1 2 3 4 5 6);
        }
    }

    /// One step of a pooling's slide: folds an input row along its columns, and those results down the rows.
    #[inline(always)]
    unsafe fn separable_row<const Y: usize>(
        &self,
        [input, output]: &mut [*const u8; 2],
        offsets: &Offsets,
        columns: &mut Grid<A>,
    ) {
        let [mut line] = blank::<A, 1>();
        // SAFETY: the tables have an offset for row `Y`, and `has_row` rules out padding. `output` has moved
        // on once for each row stored, to the one that `Y` completes.
        unsafe {
            if self.has_row(Y) {
                let row = input.wrapping_offset(*self.rows.offsets.add(Y));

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
