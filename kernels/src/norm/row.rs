//! The passes over one row, `N` vectors at a time.

use crate::buffer::LINE;
use crate::epilogue::Group;
use crate::simd::{MAX_LANES, Simd, prefetch};

/// After so many elements, sums move on to `f64`, so that their error doesn't grow with the row.
const BLOCK: usize = 2048;

/// `N` vectors from `at` on. Where `lanes` is less than a vector's, `N` is 1.
#[derive(Clone, Copy)]
pub(crate) struct Chunk<S: Simd, const N: usize> {
    pub(crate) simd: S,
    pub(crate) at: usize,
    pub(crate) lanes: usize,
}

impl<S: Simd, const N: usize> Chunk<S, N> {
    #[inline(always)]
    fn span(self) -> std::ops::Range<usize> {
        self.at..self.at + (N - 1) * S::LANES + self.lanes
    }

    /// Past the row's end it gives zeros.
    #[inline(always)]
    pub(crate) fn load(self, row: &[f32]) -> Group<S, N> {
        let (simd, from) = (self.simd, row[self.span()].as_ptr());
        // SAFETY: the chunk was cut from the row just now.
        Group::from_fn(
            simd,
            #[inline(always)]
            |i| unsafe {
                match self.lanes == S::LANES {
                    true => simd.load_f32(from.add(i * S::LANES)),
                    false => simd.load_first(from, self.lanes),
                }
            },
        )
    }

    #[inline(always)]
    pub(crate) fn store(self, row: &mut [f32], x: Group<S, N>) {
        let to = row[self.span()].as_mut_ptr();
        for (i, vector) in x.vectors.into_iter().enumerate() {
            // SAFETY: as in `load`.
            unsafe {
                match self.lanes == S::LANES {
                    true => self.simd.store_f32(to.add(i * S::LANES), vector),
                    false => self.simd.store_first(to, vector, self.lanes),
                }
            }
        }
    }

    /// Asks for this chunk of rows that a later pass needs, so that waiting for them overlaps with this pass.
    #[inline(always)]
    fn prefetch<const M: usize>(self, rows: [*const f32; M]) {
        for row in rows {
            for line in 0..(4 * N * S::LANES).div_ceil(LINE) {
                prefetch(row.wrapping_add(self.at).wrapping_byte_add(line * LINE));
            }
        }
    }

    /// `x`, with `other` past the row's end.
    #[inline(always)]
    pub(super) fn or(self, x: Group<S, N>, other: f32) -> Group<S, N> {
        let simd = self.simd;
        match self.lanes == S::LANES {
            true => x,
            false => Group::from_fn(
                simd,
                #[inline(always)]
                |i| {
                    simd.select(
                        simd.lanes_below(self.lanes),
                        x.vectors[i],
                        simd.splat(other),
                    )
                },
            ),
        }
    }
}

/// Runs `$body` on each [`Chunk`] of a range. It is a macro as the chunks differ in type.
macro_rules! each_chunk {
    ($simd:ident, $range:expr, |$chunk:ident| $body:expr) => {{
        let std::ops::Range { start: mut at, end } = $range;
        while at + N * S::LANES <= end {
            let $chunk = Chunk::<S, N> {
                simd: $simd,
                at,
                lanes: S::LANES,
            };
            $body;
            at += N * S::LANES;
        }
        while at + S::LANES <= end {
            let $chunk = Chunk::<S, 1> {
                simd: $simd,
                at,
                lanes: S::LANES,
            };
            $body;
            at += S::LANES;
        }
        if at < end {
            let $chunk = Chunk::<S, 1> {
                simd: $simd,
                at,
                lanes: end - at,
            };
            $body;
        }
    }};
}
pub(super) use each_chunk;

/// Applies `op` to the first of `totals` and each vector of `x`.
#[inline(always)]
fn gather<S: Simd, const M: usize>(
    totals: &mut [S::F],
    x: Group<S, M>,
    op: impl Fn(S::F, S::F) -> S::F,
) {
    for (total, vector) in totals.iter_mut().zip(x.vectors) {
        *total = op(*total, vector);
    }
}

/// All the lanes of all the vectors, folded by `op`.
#[inline(always)]
fn folded<S: Simd, const N: usize>(
    simd: S,
    vectors: [S::F; N],
    op: impl Fn(S::F, S::F) -> S::F + Copy,
) -> f32 {
    let mut all = vectors[0];
    for &vector in &vectors[1..] {
        all = op(all, vector);
    }
    for _ in 0..S::LANES.ilog2() {
        all = simd.fold_pairs(all, all, op);
    }
    let mut lanes = [0.0; MAX_LANES];
    simd.write(&mut lanes, all);
    lanes[0]
}

/// The sums over a row of the `$count` terms that `$terms` gives for each chunk.
macro_rules! sums {
    ($simd:ident, $len:expr, $count:literal, |$chunk:ident| $terms:expr) => {{
        let (len, mut totals) = ($len, [0f64; $count]);
        for start in (0..len).step_by(BLOCK) {
            let mut sums = [[$simd.splat(0.0); N]; $count];
            each_chunk!(
                $simd,
                start..len.min(start + BLOCK),
                |$chunk| for (sums, term) in sums.iter_mut().zip($terms) {
                    gather(
                        sums,
                        $chunk.or(term, 0.0),
                        #[inline(always)]
                        |a, b| $simd.add(a, b),
                    );
                }
            );
            for (total, sums) in totals.iter_mut().zip(sums) {
                *total += f64::from(folded(
                    $simd,
                    sums,
                    #[inline(always)]
                    |a, b| $simd.add(a, b),
                ));
            }
        }
        totals
    }};
}

#[inline(always)]
pub(crate) fn add<S: Simd, const N: usize>(simd: S, row: &[f32], other: &[f32], sum: &mut [f32]) {
    each_chunk!(simd, 0..sum.len(), |chunk| chunk
        .store(sum, chunk.load(row) + chunk.load(other)));
}

#[inline(always)]
pub(crate) fn add_to<S: Simd, const N: usize>(simd: S, row: &mut [f32], other: &[f32]) {
    each_chunk!(simd, 0..row.len(), |chunk| {
        let sum = chunk.load(row) + chunk.load(other);
        chunk.store(row, sum)
    });
}

#[inline(always)]
pub(crate) fn scale<S: Simd, const N: usize>(simd: S, row: &mut [f32], factor: f32) {
    each_chunk!(simd, 0..row.len(), |chunk| {
        let x = chunk.load(row);
        chunk.store(row, x * x.splat(factor))
    });
}

/// It may pass over a NaN.
#[inline(always)]
pub(crate) fn largest<S: Simd, const N: usize>(simd: S, row: &[f32]) -> f32 {
    let mut most = [simd.splat(f32::NEG_INFINITY); N];
    each_chunk!(simd, 0..row.len(), |chunk| gather(
        &mut most,
        chunk.or(chunk.load(row), f32::NEG_INFINITY),
        #[inline(always)]
        |a, b| simd.at_least(a, b)
    ));
    folded(
        simd,
        most,
        #[inline(always)]
        |a, b| simd.at_least(a, b),
    )
}

/// Writes e^(x − `largest`) for each x of `from`, or else of `to` itself, and gives their sum.
/// Meanwhile it prefetches as much of each row `ahead`.
#[inline(always)]
pub(crate) fn exponentials<S: Simd, const N: usize, const M: usize>(
    simd: S,
    from: Option<&[f32]>,
    largest: f32,
    to: &mut [f32],
    ahead: [*const f32; M],
) -> f64 {
    let [sum] = sums!(simd, to.len(), 1, |chunk| {
        chunk.prefetch(ahead);
        let x = chunk.load(from.unwrap_or(to));
        let [fraction, whole] = (x - x.splat(largest)).decay();
        chunk.store(to, fraction * whole);
        [fraction * whole]
    });
    sum
}

#[inline(always)]
pub(super) fn sum<S: Simd, const N: usize>(simd: S, row: &[f32]) -> f64 {
    sums!(simd, row.len(), 1, |chunk| [chunk.load(row)])[0]
}

/// The sums of x − `centre` and of its square.
#[inline(always)]
pub(super) fn moments<S: Simd, const N: usize>(simd: S, row: &[f32], centre: f32) -> [f64; 2] {
    sums!(simd, row.len(), 2, |chunk| {
        let x = chunk.load(row);
        let offset = x - x.splat(centre);
        [offset, offset * offset]
    })
}

/// Writes ((x − centre) · factor + term) · weight + bias for each x of `from`, or else of `to` itself.
#[inline(always)]
pub(super) fn standardise<S: Simd, const N: usize>(
    simd: S,
    from: Option<&[f32]>,
    [centre, factor, term]: [f32; 3],
    [weights, bias]: [&[f32]; 2],
    to: &mut [f32],
) {
    each_chunk!(simd, 0..to.len(), |chunk| {
        let x = chunk.load(from.unwrap_or(to));
        let standard = (x - x.splat(centre)).mul_add(x.splat(factor), x.splat(term));
        chunk.store(to, standard.mul_add(chunk.load(weights), chunk.load(bias)))
    });
}
