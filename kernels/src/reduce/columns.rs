//! Folds along a strided axis: each column becomes one value, and no lanes are crossed.

use std::hint::black_box;

use super::nest::chunks;
use super::op::ReduceOp;
use super::reducer::{Reducer, WORTH_ALIGNING, get, put};
use super::steps::Steps;
use crate::Element;
use crate::simd::{Simd, unroll};

/// The most rows that are folded in registers before they join the results.
pub(super) const CHAIN: usize = 64;

/// Matrices of `rows.count` by `width` elements, one for each of `groups`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Columns {
    pub(super) start: usize,
    pub(super) groups: Steps,
    pub(super) rows: Steps,
    pub(super) width: usize,
    /// The sweeps across the columns. Sweep `p` folds rows `p`, `p + passes` and so on in registers,
    /// so each of its rows is a stream that the next sweep continues.
    pub(super) passes: usize,
    /// The most vectors of columns in registers.
    pub(super) tile: usize,
    /// Whether the results start afresh, or go on from what they hold.
    pub(super) fresh: bool,
}

pub(super) trait ColumnKernel: Send + Sync {
    /// Folds each column into `results`, group after group. They need a vector of slack.
    fn fold(&self, input: &[u8], columns: &Columns, results: &mut [f32]);
}

impl<S: Simd, E: Element, R: ReduceOp> ColumnKernel for Reducer<S, E, R> {
    fn fold(&self, input: &[u8], columns: &Columns, results: &mut [f32]) {
        let (input, groups, rows) = (bytemuck::cast_slice(input), columns.groups, columns.rows);
        let (width, passes) = (columns.width, columns.passes);
        let (least, longer) = if passes == 1 {
            (rows.count, 0)
        } else {
            (rows.count / passes, rows.count % passes)
        };
        let mut run = Run {
            start: columns.start,
            tiles: groups,
            steps: rows,
            covered: width,
            fresh: columns.fresh,
        };
        // Where one tile covers a matrix, the loop over the groups is the tile's own.
        if passes == 1 && width <= 4 * S::LANES {
            return self.fold_run(input, &run, results);
        }
        run.steps.stride *= passes;
        for group in 0..groups.count {
            for pass in 0..passes {
                run.start = columns.start + group * groups.stride + pass * rows.stride;
                run.steps.count = least + usize::from(pass < longer);
                run.fresh = columns.fresh && pass == 0;
                self.fold_across(input, run, columns.tile, &mut results[group * width..]);
            }
        }
    }
}

impl<S: Simd, E: Element, R: ReduceOp> Reducer<S, E, R> {
    /// Cuts the columns that `run` covers into tiles of `tile` vectors, and smaller ones for the rest.
    #[inline]
    fn fold_across(&self, input: &[E], mut run: Run, tile: usize, mut results: &mut [f32]) {
        let (mut left, full) = (run.covered, tile * S::LANES);
        // A narrow first tile lets all others start on a cache line. No column's sum depends on its tile.
        let head = Self::to_next_line(input.as_ptr().wrapping_add(run.start));
        if head > 0
            && left >= WORTH_ALIGNING * S::LANES
            && run.steps.stride.is_multiple_of(S::LANES)
        {
            (run.covered, run.tiles.count) = (head, 1);
            fold_tiles::<S, E, R, 1>(self, input, &run, results);
            (run.start, left, results) = (run.start + head, left - head, &mut results[head..]);
        }
        while left > 0 {
            let widest = if left + S::LANES > full { tile } else { 4 };
            run.covered = left.min(widest * S::LANES);
            run.tiles.count = (left >> full.ilog2()).max(1);
            run.tiles.stride = run.covered;
            self.fold_run(input, &run, results);
            let done = run.tiles.count * run.covered;
            (run.start, left, results) = (run.start + done, left - done, &mut results[done..]);
        }
    }

    #[inline]
    fn fold_run(&self, input: &[E], run: &Run, results: &mut [f32]) {
        match run.covered.div_ceil(S::LANES) {
            1 => fold_tiles::<S, E, R, 1>(self, input, run, results),
            2 => fold_tiles::<S, E, R, 2>(self, input, run, results),
            3 => fold_tiles::<S, E, R, 3>(self, input, run, results),
            4 => fold_tiles::<S, E, R, 4>(self, input, run, results),
            _ => fold_tiles::<S, E, R, 8>(self, input, run, results),
        }
    }
}

/// Tiles whose results follow one another.
#[derive(Clone, Copy)]
struct Run {
    start: usize,
    tiles: Steps,
    steps: Steps,
    /// The columns of each tile, which reach into its last vector.
    covered: usize,
    fresh: bool,
}

/// `run` comes by reference: a copy of fields that were just written would wait for the loads before them.
#[inline(never)]
fn fold_tiles<S: Simd, E: Element, R: ReduceOp, const T: usize>(
    reducer: &Reducer<S, E, R>,
    input: &[E],
    run: &Run,
    results: &mut [f32],
) {
    reducer.simd.enter(
        #[inline(always)]
        move || {
            let (reducer, simd, covered) = (*reducer, reducer.simd, run.covered);
            let (rows, stride) = (run.steps.count, run.steps.stride);
            let last_lanes = reducer.simd.lanes_below(covered - (T - 1) * S::LANES);
            for index in 0..run.tiles.count {
                // The lanes past `covered` land on the next tile's results, which a fresh sweep has yet to write.
                let results = &mut results[index * covered..][..T * S::LANES];
                for (first, count) in chunks(rows, CHAIN) {
                    let start = run.start + index * run.tiles.stride + first * stride;
                    let (mut tile, steps) = ([reducer.identity(); T], Steps { count, stride });
                    if start + (count - 1) * stride + T * S::LANES <= input.len() {
                        let from = black_box(input.as_ptr().wrapping_add(start));
                        // SAFETY: the last row's vectors end within the input.
                        unsafe { sweep(reducer, &mut tile, from, steps) };
                    } else {
                        let vector = |i| fold_at_end(reducer, input, start + i * S::LANES, steps);
                        unroll!(T, |i| tile[i] = vector(i));
                    }
                    if !run.fresh || first > 0 {
                        tile[T - 1] = reducer.keep(last_lanes, tile[T - 1]);
                        unroll!(T, |i| {
                            tile[i] = reducer.combine(get(simd, results, i * S::LANES), tile[i]);
                        });
                    }
                    unroll!(T, |i| put(simd, results, i * S::LANES, tile[i]));
                }
            }
        },
    );
}

/// Fills a tile from rows. Bytes are read four vectors at a time.
///
/// # Safety
/// `T` vectors must be readable at each step.
#[inline(always)]
unsafe fn sweep<S: Simd, E: Element, R: ReduceOp, const T: usize>(
    reducer: Reducer<S, E, R>,
    tile: &mut [S::F; T],
    from: *const E,
    steps: Steps,
) {
    let pitch = 4 * S::LANES;
    // SAFETY: each sweep reads `T` neighbouring vectors at a step, which the caller gives.
    unsafe {
        if const { !E::DTYPE.is_float() && T == 4 } {
            tile.copy_from_slice(reducer.sweep_bytes::<1>(from, pitch, steps).as_flattened());
        } else if const { !E::DTYPE.is_float() && T == 8 } {
            tile.copy_from_slice(reducer.sweep_bytes::<2>(from, pitch, steps).as_flattened());
        } else {
            reducer.sweep(tile, from, S::LANES, steps);
        }
    }
}

/// One vector of columns, whose last rows may reach past the end of the input.
#[cold]
#[inline(never)]
fn fold_at_end<S: Simd, E: Element, R: ReduceOp>(
    reducer: Reducer<S, E, R>,
    input: &[E],
    start: usize,
    steps: Steps,
) -> S::F {
    reducer.simd.enter(
        #[inline(always)]
        move || {
            let mut x = reducer.identity();
            for step in 0..steps.count {
                x = reducer.combine(x, reducer.read(input, start + step * steps.stride));
            }
            x
        },
    )
}
