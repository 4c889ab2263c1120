//! What attention does to one head besides its two products.

use std::ops::Range;

use kerntune_space::internal::rules::attention::{Attention, Zero};

use crate::buffer::LINE;
use crate::norm::row::{self, Chunk};
use crate::simd::{MAX_LANES, Simd, prefetch, unroll};

/// The most queries in a block.
pub(super) const MOST_QUERIES: usize = 96;
/// So many keys ahead are prefetched. The CPU's own prefetcher can't follow one head's short stretch of each row.
const AHEAD: usize = 16;

/// The rows of a matrix from its start, and their stride.
type From<'a> = (&'a [f32], usize);
type To<'a> = (&'a mut [f32], usize);

/// These loops for one instruction set, which the CPU must have for a call to be safe.
#[derive(Clone, Copy)]
pub(super) struct Code {
    /// Transposes the keys into columns, and scales them.
    pub(super) pack_keys: unsafe fn(&Attention, From<'_>, To<'_>),
    pub(super) pack_values: unsafe fn(&Attention, From<'_>, To<'_>),
    /// The scores of so many queries for so many keys, from the queries and the keys where they lie. It prefetches the values.
    pub(super) dot_products: unsafe fn(&Attention, [usize; 2], [From<'_>; 3], To<'_>),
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
            dot_products: entered!(|simd, op, counts, from, to| dot_products(
                simd, op, counts, from, to
            )),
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

/// Asks for the first `len` elements of these rows, which need not exist.
#[inline(always)]
fn prefetch_rows((from, stride): From<'_>, rows: Range<usize>, len: usize) {
    for row in rows {
        for at in (0..len).step_by(LINE / 4) {
            prefetch(from.as_ptr().wrapping_add(row * stride + at));
        }
    }
}

#[inline(always)]
fn dot_products<S: Simd>(
    simd: S,
    op: &Attention,
    [count, seen]: [usize; 2],
    [queries, keys, values]: [From<'_>; 3],
    (scores, stride): To<'_>,
) {
    let (len, mut rows) = (op.head_len, [std::ptr::null(); MAX_LANES]);
    let whole = len - len % S::LANES;
    for first in (0..seen).step_by(S::LANES) {
        prefetch_rows(keys, first + AHEAD..first + AHEAD + S::LANES, len);
        prefetch_rows(values, first..first + S::LANES, op.value_len);
        // Past the last key it repeats, and those scores are never read.
        unroll!(S::LANES, |i| rows[i] =
            keys.0[(first + i).min(seen - 1) * keys.1..][..len].as_ptr());
        for number in 0..count {
            let (query, mut sums) = (
                &queries.0[number * queries.1..][..len],
                [simd.splat(0.0); MAX_LANES],
            );
            // SAFETY: the query and each of `rows` were cut to `len` elements.
            unsafe {
                for at in (0..whole).step_by(S::LANES) {
                    let x = simd.load_f32(query.as_ptr().add(at));
                    unroll!(S::LANES, |i| sums[i] =
                        simd.mul_add(x, simd.load_f32(rows[i].add(at)), sums[i]));
                }
                if whole < len {
                    let x = simd.load_first(query.as_ptr().add(whole), len - whole);
                    unroll!(S::LANES, |i| sums[i] = simd.mul_add(
                        x,
                        simd.load_first(rows[i].add(whole), len - whole),
                        sums[i]
                    ));
                }
            }
            // Each round halves the lanes of a key, and the vectors.
            unroll!(S::LANES.ilog2(), |round| unroll!(S::LANES / 2, |i| if i
                < (S::LANES / 2) >> round
            {
                sums[i] = simd.fold_pairs(
                    sums[2 * i],
                    sums[2 * i + 1],
                    #[inline(always)]
                    |a, b| simd.add(a, b),
                );
            }));
            let to = &mut scores[number * stride + first..][..S::LANES];
            simd.write(to, simd.mul(sums[0], simd.splat(op.scale)));
        }
    }
}

#[inline(always)]
fn pack_keys<S: Simd>(simd: S, op: &Attention, (from, stride): From<'_>, (to, column): To<'_>) {
    let (scale, mut square) = (simd.splat(op.scale), [simd.splat(0.0); MAX_LANES]);
    for (first, to) in (0..op.keys).step_by(S::LANES).zip(to.chunks_mut(column)) {
        prefetch_rows(
            (from, stride),
            first + AHEAD..first + AHEAD + S::LANES,
            op.head_len,
        );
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
        prefetch_rows((from, stride), key + AHEAD..key + AHEAD + 1, op.value_len);
        let (row, mut at) = (&from[key * stride..][..op.value_len], key * S::LANES);
        let vectors = row.chunks_exact(S::LANES);
        let rest = vectors.remainder();
        for from in vectors {
            simd.write(&mut to[at..][..S::LANES], simd.read(from));
            at += column;
        }
        if !rest.is_empty() {
            simd.write(&mut to[at..][..S::LANES], vector(simd, rest, 0, rest.len()));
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
        let sum =
            row::exponentials::<S, 4, 0>(simd, None, *factor, &mut scores[..seen_by(query)], []);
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
