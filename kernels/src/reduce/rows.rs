//! Folds along the contiguous axis: each row becomes one value.
//!
//! A tile folds one row of each stream to a vector, and these to one vector that has a few lanes
//! for each. [`lanes`] finishes `LANES` tiles at once.

use std::hint::black_box;

use super::lanes;
use super::op::ReduceOp;
use super::reducer::Reducer;
use super::steps::{Rows, Steps};
use crate::Element;
use crate::simd::{MAX_LANES, Simd, unroll};

/// The most additions in a row at either of the two levels of a row's sum.
const CHAIN: usize = 64;
/// The most vectors in a row.
pub(super) const MOST_VECTORS: usize = CHAIN * CHAIN;
/// Up to this many vectors, reading a row twice costs less than cutting it into streams.
const SHORT: usize = 32;
/// How far past the last row's result a [`RowKernel`] may write.
pub(super) const SLACK: usize = MAX_LANES * MAX_LANES;

pub(super) trait RowKernel: Send + Sync {
    /// Writes the fold of each row to `results`.
    fn fold(&self, input: &[u8], rows: Rows, results: &mut [f32]);
}

/// A [`RowKernel`] that reads `T` streams, which are no more than the lanes.
pub(super) struct Streams<S, E, R, const T: usize>(pub(super) Reducer<S, E, R>);

impl<S: Simd, E: Element, R: ReduceOp, const T: usize> RowKernel for Streams<S, E, R, T> {
    fn fold(&self, input: &[u8], rows: Rows, results: &mut [f32]) {
        let (input, count) = (bytemuck::cast_slice(input), rows.steps.count);
        if rows.len <= S::LANES {
            return lanes::fold_short_rows(self.0, input, rows, T, results);
        }
        let mut done = 0;
        // Rows that are a multiple of `LANES` apart share their offset within a vector.
        for multiple in [S::LANES, 1] {
            let each = (count - done) / (T * multiple) * multiple;
            if each > 0 {
                side_by_side::<S, E, R, T>(
                    self.0,
                    input,
                    rows.part(done, each),
                    &mut results[done..],
                );
                done += T * each;
            }
        }
        if done < count && done > 0 && rows.len <= SHORT * S::LANES {
            return side_by_side::<S, E, R, T>(
                self.0,
                input,
                rows.part(count - T, 1),
                &mut results[count - T..],
            );
        }
        for (row, result) in (done..count).zip(&mut results[done..]) {
            *result = self.alone(input, rows.part(row, 1).start, rows.len);
        }
    }
}

impl<S: Simd, E: Element, R: ReduceOp, const T: usize> Streams<S, E, R, T> {
    /// Folds one row, whose segments are the streams.
    fn alone(&self, input: &[E], start: usize, len: usize) -> f32 {
        let vectors = len / S::LANES;
        // An odd number of vectors keeps the streams out of each other's cache sets.
        let segment = if vectors > SHORT {
            (((vectors - 1) / T - 1) | 1) * S::LANES
        } else {
            0
        };
        let mut results = [R::IDENTITY; 2 * MAX_LANES];
        if segment > 0 {
            side_by_side::<S, E, R, T>(self.0, input, Rows::one(start, segment), &mut results);
        }
        let rest = Rows::one(start + T * segment, len - T * segment);
        side_by_side::<S, E, R, 1>(self.0, input, rest, &mut results[T..]);
        results[..=T]
            .iter()
            .fold(R::IDENTITY.into(), |total, &x| R::carry(total, x.into())) as f32
    }
}

/// Folds `T` streams, of which `rows` are the first and the others follow. A row is a vector or more.
#[inline(never)]
fn side_by_side<S: Simd, E: Element, R: ReduceOp, const T: usize>(
    reducer: Reducer<S, E, R>,
    input: &[E],
    rows: Rows,
    results: &mut [f32],
) {
    let Rows { start, steps, len } = rows;
    assert!(len >= S::LANES && steps.stride >= len);
    assert!(start + (T * steps.count - 1) * steps.stride + len <= input.len());
    let (simd, apart) = (reducer.simd, steps.count * steps.stride);
    simd.enter(
        #[inline(always)]
        move || {
            let mut tiles = [reducer.identity(); MAX_LANES];
            for first in (0..steps.count).step_by(S::LANES) {
                for (row, tile) in (first..steps.count).zip(&mut tiles[..S::LANES]) {
                    // Left to see how rows follow each other, the compiler keeps dozens of addresses up to date.
                    let start = black_box(start + row * steps.stride);
                    // SAFETY: the assertions cover the row of each stream.
                    *tile = lanes::fold_tile::<S, R, T>(simd, unsafe {
                        fold_rows(reducer, input, start, apart, len)
                    });
                }
                lanes::finish_tiles::<S, R::Plain, T>(
                    simd,
                    &tiles,
                    steps.count,
                    &mut results[first..],
                );
            }
        },
    );
}

/// Folds each of `T` rows to a vector.
///
/// A load that straddles two cache lines halves the speed of the second-level cache. So the first
/// row's loads start on whole vectors of the input, and the lanes outside the row are masked.
///
/// # Safety
/// The rows must be in `input`, and `len` from a vector up to `apart`.
#[inline(always)]
unsafe fn fold_rows<S: Simd, E: Element, R: ReduceOp, const T: usize>(
    reducer: Reducer<S, E, R>,
    input: &[E],
    start: usize,
    apart: usize,
    len: usize,
) -> [S::F; T] {
    let (head, skipped) = (start - start % S::LANES, start % S::LANES);
    let (whole, lanes_left) = ((skipped + len) / S::LANES, (skipped + len) % S::LANES);
    let (from, mask) = (
        input.as_ptr().wrapping_add(head),
        reducer.simd.lanes_from(skipped),
    );
    let mut tile = [reducer.identity(); T];
    // Bytes gain from the wide loads of `chains` before floats need its second level.
    let most_inline = const { CHAIN / if E::DTYPE.is_float() { 1 } else { 4 } };
    // SAFETY: the `whole` vectors of each row end within it, and a tail ends before the next row does.
    unsafe {
        reducer.prefetch::<T>(from, apart);
        unroll!(T, |i| tile[i] =
            reducer.keep(mask, reducer.load(from.add(i * apart))));
        if whole > most_inline {
            let long: [_; T] = chains(reducer, from.add(S::LANES), apart, whole - 1);
            unroll!(T, |i| tile[i] = reducer.combine(tile[i], long[i]));
        } else {
            reducer.sweep_along(&mut tile, from.add(S::LANES), apart, whole - 1);
        }
        if lanes_left > 0 {
            let (tail, mask) = (
                black_box(head + whole * S::LANES),
                reducer.simd.lanes_below(lanes_left),
            );
            unroll!(T, |i| {
                let at = tail + i * apart;
                let x = if i + 1 < T {
                    reducer.load(input.as_ptr().add(at))
                } else {
                    reducer.read(input, at)
                };
                tile[i] = reducer.combine(tile[i], reducer.keep(mask, x));
            });
        }
    }
    tile
}

/// Folds `count` whole vectors of each of `T` rows, in two levels.
///
/// # Safety
/// All of them must be readable.
#[inline(never)]
unsafe fn chains<S: Simd, E: Element, R: ReduceOp, const T: usize>(
    reducer: Reducer<S, E, R>,
    mut from: *const E,
    apart: usize,
    mut count: usize,
) -> [S::F; T] {
    reducer.simd.enter(
        #[inline(always)]
        move || {
            let mut tile = [reducer.identity(); T];
            while count > 0 {
                let (mut chain, mut taken) = ([reducer.identity(); T], count.min(CHAIN));
                // SAFETY: either sweep reads `taken` vectors of each row, of the `count` that are left.
                unsafe {
                    if const { !E::DTYPE.is_float() } && count >= 4 {
                        // Bytes are read four vectors at a time.
                        taken = count.min(4 * CHAIN) & !3;
                        let bytes: [_; T] = reducer.sweep_bytes(
                            from,
                            apart,
                            Steps {
                                count: taken / 4,
                                stride: 4 * S::LANES,
                            },
                        );
                        unroll!(T, |i| unroll!(4, |j| chain[i] =
                            reducer.combine(chain[i], bytes[i][j])));
                    } else {
                        reducer.sweep_along(&mut chain, from, apart, taken);
                    }
                }
                unroll!(T, |i| tile[i] = reducer.combine(tile[i], chain[i]));
                (from, count) = (
                    black_box(from.wrapping_add(taken * S::LANES)),
                    count - taken,
                );
            }
            tile
        },
    )
}
