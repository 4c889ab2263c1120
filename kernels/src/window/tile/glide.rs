//! The pooling tiles whose neighbouring windows share their steps.

use super::TALLEST;
use crate::simd::unroll;
use crate::window::accumulator::{Accumulator, Destination};
use crate::window::pointer::opaque;
use crate::window::span::PAD;
use crate::window::tile_args::{Registers, TileArgs, blank};

impl<A: Accumulator, const T: usize> TileArgs<A, T> {
    /// Moves `H` rows of 3×3 windows along all the columns of its table. It folds each column of inputs
    /// once, and keeps the results for the next two windows.
    #[inline(always)]
    pub(super) unsafe fn glide(&self) {
        // SAFETY: the contract passes on, and the form that tests for no padding runs only where the rows have none.
        unsafe {
            if self.rows.padding == 0 && !self.accumulator.has_clamp_or_division() {
                self.glide_along::<false>();
            } else {
                self.glide_along::<true>();
            }
        }
    }

    #[inline(always)]
    unsafe fn glide_along<const CAREFUL: bool>(&self) {
        let (accumulator, rows, columns) = (self.accumulator, self.rows, self.columns);
        let [mut before, mut pairs] = blank::<A, 2>();
        let mut inputs = [std::ptr::null(); TALLEST];
        // SAFETY: the tables have an offset for each input row and for `count + 2` columns, of which only the
        // first and the last can be padding. They have a divisor for each row and column of outputs.
        unsafe {
            let mut divisors = [*rows.divisors; TALLEST];
            unroll!(Self::H, |i| divisors[i] = *rows.divisors.add(i));
            unroll!(Self::INPUT_ROWS, |y| inputs[y] =
                opaque(self.input(0).wrapping_offset(*rows.offsets.add(y))));
            let (first, second) = (
                self.column::<CAREFUL>(&inputs, *columns.offsets),
                self.column::<CAREFUL>(&inputs, *columns.offsets.add(1)),
            );
            unroll!(Self::H, |i| (before[i], pairs[i]) =
                (second[i], accumulator.step(first[i], second[i], first[i])));
            let mut output = self.output(0).cast_mut();
            for x in 0..columns.count {
                let column = self.column::<CAREFUL>(&inputs, *columns.offsets.add(x + 2));
                let divisor = *columns.divisors.add(x);
                unroll!(Self::H, |i| {
                    let result = accumulator.step(pairs[i], column[i], pairs[i]);
                    (before[i], pairs[i]) =
                        (column[i], accumulator.step(before[i], column[i], before[i]));
                    let to = Destination {
                        at: output.wrapping_offset(i as isize * rows.pitch),
                        header: std::ptr::null(),
                        row: divisors[i],
                        column: &raw const divisor,
                    };
                    if const { CAREFUL && A::MAY_CLAMP_OR_DIVIDE }
                        && accumulator.has_clamp_or_division()
                    {
                        accumulator.finish::<true>(result, to);
                    } else {
                        accumulator.finish::<false>(result, to);
                    }
                });
                output = opaque(output.wrapping_offset(columns.pitch)).cast_mut();
            }
        }
    }

    /// The column at `offset`, folded down each of the `H` windows.
    #[inline(always)]
    unsafe fn column<const CAREFUL: bool>(
        &self,
        inputs: &[*const u8; TALLEST],
        offset: isize,
    ) -> Registers<A> {
        let [mut line, mut folded] = blank::<A, 2>();
        // SAFETY: the caller gives the rows and a column of the tile, and no padding is read.
        unsafe {
            if offset == PAD {
                unroll!(Self::H, |i| folded[i] = self.start(0));
                return folded;
            }
            unroll!(
                Self::INPUT_ROWS,
                |y| line[y] = match !CAREFUL || self.has_row(y) {
                    true => self.accumulator.load(inputs[y].wrapping_offset(offset)),
                    false => self.start(0),
                }
            );
        }
        unroll!(Self::H, |i| folded[i] = self.fold_line(&line, i));
        folded
    }

    /// Loops over the rows of a long window. The inputs that all `W` windows share are folded once, and
    /// those at either end as running results, so an output takes a few steps however long its window is.
    #[inline(always)]
    pub(super) unsafe fn shared_rows(&self) {
        let (accumulator, columns, kernel) = (self.accumulator, self.columns, self.kernel[1]);
        let inside = columns.first_tap..columns.first_tap + columns.taps;
        let shared = inside.start.max(Self::W - 1)..inside.end.min(kernel);
        let ([mut results], mut is_first) = (blank::<A, 1>(), true);
        // SAFETY: `each_row` gives only rows on the input, and only columns in `inside` are loaded.
        unsafe {
            let input = self.input(0);
            self.clear(0, &mut results);
            self.each_row(
                #[inline(always)]
                |row, _| {
                    let row = input.wrapping_offset(row.wrapping_add(columns.origin));
                    let at = |x: usize| {
                        opaque(row.wrapping_offset(columns.spacing.wrapping_mul(x as isize)))
                    };
                    let ([mut line], mut running, mut from) =
                        (blank::<A, 1>(), self.start(0), at(shared.start));
                    for _ in shared.clone() {
                        running = accumulator.step(running, accumulator.load(from), running);
                        from = opaque(from.wrapping_offset(columns.spacing));
                    }
                    (line[Self::W - 1], from) = (running, at(Self::W - 2));
                    unroll!(Self::W - 1, |back| {
                        let x = Self::W - 2 - back;
                        if inside.contains(&x) {
                            running = accumulator.step(running, accumulator.load(from), running);
                        }
                        (line[x], from) = (
                            running,
                            opaque(from.wrapping_offset(columns.spacing.wrapping_neg())),
                        );
                    });
                    (running, from) = (self.start(0), at(kernel));
                    unroll!(Self::W - 1, |x| {
                        if inside.contains(&(kernel + x)) {
                            running = accumulator.step(running, accumulator.load(from), running);
                        }
                        line[x + 1] = accumulator.step(line[x + 1], running, running);
                        from = opaque(from.wrapping_offset(columns.spacing));
                    });
                    if !std::mem::take(&mut is_first) {
                        unroll!(Self::W, |j| line[j] =
                            accumulator.step(results[j], line[j], line[j]));
                    }
                    unroll!(Self::W, |j| results[j] = line[j]);
                },
            );
            self.store(&mut self.output(0), 0, 0, &results);
        }
    }
}
