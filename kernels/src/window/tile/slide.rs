//! The tiles that spell a whole window out, and slide down their input rows.

use super::{Grid, Offsets, TALLEST};
use crate::simd::{Simd, unroll};
use crate::window::fold::Fold;
use crate::window::ruler::opaque;
use crate::window::site::{Site, blank};

impl<F: Fold, const T: usize> Site<F, T> {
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
    pub(super) unsafe fn weighted_window(&self) {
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
    pub(super) unsafe fn separable_window(&self) {
        let mut columns = blank::<F, TALLEST>();
        // SAFETY: the site is valid.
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
