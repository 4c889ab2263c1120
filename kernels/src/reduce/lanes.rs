//! Folds across the lanes of vectors, `LANES` vectors at a time.

use std::array::from_fn;
use std::hint::black_box;

use super::op::ReduceOp;
use super::reducer::{Reducer, put};
use super::steps::Rows;
use crate::Element;
use crate::simd::{MAX_LANES, Simd, unroll};

/// Folds neighbouring lanes of the first `2 * half` vectors, which leaves the first `half`.
macro_rules! halve {
    ($simd:ident, $vectors:ident, $half:expr) => {
        unroll!($half, |i| {
            $vectors[i] = $simd.fold_pairs(
                $vectors[2 * i],
                $vectors[2 * i + 1],
                #[inline(always)]
                |a, b| R::combine($simd, a, b),
            );
        })
    };
}

/// Folds a vector for each of `T` rows to one, in which each row has `LANES / T` lanes.
#[inline(always)]
pub(super) fn fold_tile<S: Simd, R: ReduceOp, const T: usize>(
    simd: S,
    mut tile: [S::F; T],
) -> S::F {
    halve!(simd, tile, T / 2);
    halve!(simd, tile, T / 4);
    halve!(simd, tile, T / 8);
    tile[0]
}

/// Finishes `LANES` tiles from [`fold_tile`]. Row `i` of tile `j` becomes result `i * apart + j`.
#[inline(never)]
pub(super) fn finish_tiles<S: Simd, R: ReduceOp, const T: usize>(
    simd: S,
    tiles: &[S::F; MAX_LANES],
    apart: usize,
    results: &mut [f32],
) {
    simd.enter(
        #[inline(always)]
        move || {
            let mut vectors = *tiles;
            // Halve down to `T` vectors: a count below that is zero.
            halve!(simd, vectors, S::LANES / 2 / T * T);
            halve!(simd, vectors, S::LANES / 4 / T * T);
            halve!(simd, vectors, S::LANES / 8 / T * T);
            halve!(simd, vectors, S::LANES / 16 / T * T);
            // The streams now take turns. Parting even lanes from odd, once for each bit of `T`, sorts them.
            unroll!(T.ilog2(), |_round| {
                let mixed = vectors;
                unroll!(T / 2, |i| {
                    let (a, b) = (mixed[2 * i], mixed[2 * i + 1]);
                    vectors[i] = simd.fold_pairs(
                        a,
                        b,
                        #[inline(always)]
                        |even, _| even,
                    );
                    vectors[i + T / 2] = simd.fold_pairs(
                        a,
                        b,
                        #[inline(always)]
                        |_, odd| odd,
                    );
                });
            });
            // Where there were fewer tiles, each stream overwrites the excess of the one before.
            unroll!(T, |i| put(simd, results, i * apart, vectors[i]));
        },
    );
}

/// Folds each `run` neighbouring lanes of the first `LANES` vectors to one result. `run` is a power of two.
#[inline(always)]
fn fold_runs<S: Simd, R: ReduceOp>(
    simd: S,
    mut vectors: [S::F; MAX_LANES],
    run: usize,
    results: &mut [f32],
) {
    macro_rules! until {
        ($($run:literal)*) => {$(
            halve!(simd, vectors, S::LANES / $run);
            if const { $run <= S::LANES } && run == $run {
                let results = &mut results[..S::LANES * S::LANES / $run];
                return unroll!(S::LANES / $run, |i| put(simd, results, i * S::LANES, vectors[i]));
            }
        )*};
    }
    until!(2 4 8 16);
}

/// Folds rows of at most a vector. One load takes as many rows as fit once each is padded to a power of two.
#[inline(never)]
pub(super) fn fold_short_rows<S: Simd, E: Element, R: ReduceOp>(
    reducer: Reducer<S, E, R>,
    input: &[E],
    rows: Rows,
    streams: usize,
    results: &mut [f32],
) {
    let Rows { start, steps, len } = rows;
    let run = if len == steps.stride {
        len.next_power_of_two().max(2)
    } else {
        S::LANES
    };
    let per_load = S::LANES / run;
    let (pitch, per_batch) = (per_load * steps.stride, per_load * S::LANES);
    let batches = steps.count.div_ceil(per_batch);
    let apart = batches.div_ceil(streams);
    reducer.simd.enter(
        #[inline(always)]
        move || {
            let sources: [i32; MAX_LANES] =
                from_fn(|lane| ((lane >> run.trailing_zeros()) * len + (lane & (run - 1))) as i32);
            let used: [i32; MAX_LANES] = from_fn(|lane| -i32::from(lane & (run - 1) < len));
            let (sources, used) = (reducer.simd.indices(&sources), reducer.simd.indices(&used));
            for first in 0..apart {
                let mut batch = first;
                while batch < batches {
                    let (start, last) = (start + batch * S::LANES * pitch, (S::LANES - 1) * pitch);
                    let padded;
                    let (mut from, pitch) = black_box(if start + last + S::LANES <= input.len() {
                        (input.as_ptr().wrapping_add(start), pitch)
                    } else {
                        padded = gather(&input[start..], pitch);
                        (padded.as_flattened().as_ptr(), MAX_LANES)
                    });
                    let mut vectors = [reducer.identity(); MAX_LANES];
                    unroll!(S::LANES, |i| {
                        // SAFETY: either way, the last of these vectors is whole.
                        vectors[i] = reducer.keep(
                            used,
                            reducer.simd.permute(unsafe { reducer.load(from) }, sources),
                        );
                        from = from.wrapping_add(pitch);
                    });
                    fold_runs::<S, R>(
                        reducer.simd,
                        vectors,
                        run,
                        &mut results[batch * per_batch..],
                    );
                    batch += apart;
                }
            }
        },
    );
}

/// The vectors that lie `pitch` apart, with zeros past the end of the input.
#[cold]
#[inline(never)]
fn gather<E: Element>(input: &[E], pitch: usize) -> [[E; MAX_LANES]; MAX_LANES] {
    let mut vectors = [[E::zeroed(); MAX_LANES]; MAX_LANES];
    for (vector, at) in vectors
        .iter_mut()
        .zip((0..input.len()).step_by(pitch.max(1)))
    {
        let len = MAX_LANES.min(input.len() - at);
        vector[..len].copy_from_slice(&input[at..][..len]);
    }
    vectors
}
