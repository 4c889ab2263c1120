//! What attention does to one head besides its two products.

use std::ops::Range;

use kerntune_space::internal::rules::attention::{Attention, Zero};

use crate::norm::row::{self, Chunk};
use crate::simd::{MAX_LANES, Simd, unroll};

/// The most queries in a block.
pub(super) const MOST_QUERIES: usize = 96;

/// The rows of a matrix from its start, and their stride.
type From<'a> = (&'a [f32], usize);
type To<'a> = (&'a mut [f32], usize);

/// These loops for one instruction set, which the CPU must have for a call to be safe.
#[derive(Clone, Copy)]
pub(super) struct Code {
    /// Transposes the keys into columns, and scales them.
    pub(super) pack_keys: unsafe fn(&Attention, From<'_>, To<'_>),
    pub(super) pack_values: unsafe fn(&Attention, From<'_>, To<'_>),
    /// Adds the mask to the scores of some queries, and takes their exponentials. It gives what each query's outputs are to be multiplied by.
    pub(super) softmax: unsafe fn(&Attention, Range<usize>, Option<From<'_>>, To<'_>, &mut [f32]),
    pub(super) scale: unsafe fn(&mut [f32], f32),
}

impl Code {
    pub(super) fn new<S: Simd>(_: S) -> Self {
        macro_rules! entered {
            (|$simd:ident, $($argument:ident),*| $body:expr) => {
                |$($argument),*| {
                    // SAFETY: `new` had proof of the CPU.
                    let $simd = unsafe { S::assume() };
                    $simd.enter(#[inline(always)] || $body)
                }
            };
        }
        Self {
            pack_keys: entered!(|simd, op, from, to| pack_keys(simd, op, from, to)),
            pack_values: entered!(|simd, op, from, to| pack_values(simd, op, from, to)),
            softmax: entered!(|simd, op, queries, mask, scores, factors| softmax(
                simd, op, queries, mask, scores, factors
            )),
            scale: entered!(|simd, outputs, factor| row::scale::<S, 1>(simd, outputs, factor)),
        }
    }
}

/// The vector of a row of `len` that starts at `at`.
#[inline(always)]
fn vector<S: Simd>(simd: S, row: &[f32], at: usize, len: usize) -> S::F {
    Chunk::<S, 1> {
        simd,
        at,
        lanes: S::LANES.min(len - at),
    }
    .load(row)
    .vectors[0]
}

#[inline(always)]
fn pack_keys<S: Simd>(simd: S, op: &Attention, (from, stride): From<'_>, (to, column): To<'_>) {
    let (scale, mut square) = (simd.splat(op.scale), [simd.splat(0.0); MAX_LANES]);
    for (first, to) in (0..op.keys).step_by(S::LANES).zip(to.chunks_mut(column)) {
        for at in (0..op.head_len).step_by(S::LANES) {
            // Past the last key it repeats, and those scores are never read.
            unroll!(S::LANES, |i| square[i] = simd.mul(
                scale,
                vector(
                    simd,
                    &from[(first + i).min(op.keys - 1) * stride..],
                    at,
                    op.head_len
                )
            ));
            simd.transpose(&mut square);
            unroll!(S::LANES, |i| if at + i < op.head_len {
                simd.write(&mut to[(at + i) * S::LANES..][..S::LANES], square[i]);
            });
        }
    }
}

#[inline(always)]
fn pack_values<S: Simd>(simd: S, op: &Attention, (from, stride): From<'_>, (to, column): To<'_>) {
    for key in 0..op.keys {
        for (number, at) in (0..op.value_len).step_by(S::LANES).enumerate() {
            simd.write(
                &mut to[number * column + key * S::LANES..][..S::LANES],
                vector(simd, &from[key * stride..], at, op.value_len),
            );
        }
    }
}

#[inline(always)]
fn softmax<S: Simd>(
    simd: S,
    op: &Attention,
    queries: Range<usize>,
    mask: Option<From<'_>>,
    (scores, stride): To<'_>,
    factors: &mut [f32],
) {
    let seen_by = |query: usize| {
        if op.causal {
            op.keys.min(query + 1)
        } else {
            op.keys
        }
    };
    // The factors first hold each row's largest score.
    for (at, (query, scores)) in queries.clone().zip(scores.chunks_mut(stride)).enumerate() {
        let scores = &mut scores[..seen_by(query)];
        if let Some((mask, stride)) = mask {
            row::add_to::<S, 4>(simd, scores, &mask[at * stride..]);
        }
        factors[at] = row::largest::<S, 4>(simd, scores);
    }
    for ((query, scores), factor) in queries.clone().zip(scores.chunks_mut(stride)).zip(factors) {
        let sum = row::exponentials::<S, 4>(simd, None, *factor, &mut scores[..seen_by(query)]);
        let is_zero = match op.zero {
            Zero::None => false,
            Zero::Masked => *factor <= f32::MIN,
            Zero::Nan => sum.is_nan(),
        };
        let kept = if is_zero { 0 } else { seen_by(query) };
        // The second product reads as many keys as the block's last query sees.
        if kept < seen_by(queries.end - 1) {
            scores[kept..seen_by(queries.end - 1)].fill(0.0);
        }
        *factor = if is_zero { 1.0 } else { sum.recip() as f32 };
    }
}
