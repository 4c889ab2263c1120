//! Softmax of short rows, several side by side. They then share their loops, and the folding of their lanes.

use super::row::{Chunk, each_chunk};
use crate::epilogue::Group;
use crate::simd::{MAX_LANES, Simd};

/// The rows that go together.
pub(super) const ROWS: usize = 4;
/// In longer rows, folding is little of the work.
pub(super) const MOST_VECTORS: usize = 12;
/// A row takes one vector at a time.
const N: usize = 1;

/// Where some rows lie in a tensor.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub(super) first: usize,
    pub(super) stride: usize,
    pub(super) len: usize,
}

impl Rows {
    #[inline(always)]
    fn start(self, row: usize) -> usize {
        (self.first + row) * self.stride
    }

    #[inline(always)]
    fn load<S: Simd>(
        self,
        chunk: Chunk<S, N>,
        tensor: &[f32],
        past_the_end: f32,
    ) -> Group<S, ROWS> {
        Group::from_fn(
            chunk.simd,
            #[inline(always)]
            |row| {
                chunk
                    .or(chunk.load(&tensor[self.start(row)..]), past_the_end)
                    .vectors[0]
            },
        )
    }

    #[inline(always)]
    fn store<S: Simd>(self, chunk: Chunk<S, N>, tensor: &mut [f32], x: Group<S, ROWS>) {
        for (row, vector) in x.vectors.into_iter().enumerate() {
            chunk.store(
                &mut tensor[self.start(row)..],
                Group::from_fn(
                    chunk.simd,
                    #[inline(always)]
                    |_| vector,
                ),
            );
        }
    }
}

/// A lane for each vector, with all of its lanes folded by `op`.
#[inline(always)]
fn folded<S: Simd>(
    simd: S,
    [a, b, c, d]: [S::F; ROWS],
    op: impl Fn(S::F, S::F) -> S::F + Copy,
) -> S::F {
    let mut all = simd.fold_pairs(simd.fold_pairs(a, b, op), simd.fold_pairs(c, d, op), op);
    for _ in 0..(S::LANES / ROWS).ilog2() {
        all = simd.fold_pairs(all, all, op);
    }
    all
}

#[inline(always)]
fn first_lanes<S: Simd>(simd: S, x: S::F) -> [f32; ROWS] {
    let mut lanes = [0.0; MAX_LANES];
    simd.write(&mut lanes, x);
    [lanes[0], lanes[1], lanes[2], lanes[3]]
}

#[inline(always)]
fn splats<S: Simd>(simd: S, values: [f32; ROWS]) -> Group<S, ROWS> {
    Group::from_fn(
        simd,
        #[inline(always)]
        |row| simd.splat(values[row]),
    )
}

/// Each row's largest element. It may pass over a NaN.
#[inline(always)]
pub(super) fn largest<S: Simd>(simd: S, input: &[f32], rows: Rows) -> [f32; ROWS] {
    let mut most = splats(simd, [f32::NEG_INFINITY; ROWS]);
    each_chunk!(simd, 0..rows.len, |chunk| {
        let x = rows.load(chunk, input, f32::NEG_INFINITY);
        most = Group::from_fn(
            simd,
            #[inline(always)]
            |row| simd.at_least(most.vectors[row], x.vectors[row]),
        );
    });
    first_lanes(
        simd,
        folded(
            simd,
            most.vectors,
            #[inline(always)]
            |a, b| simd.at_least(a, b),
        ),
    )
}

/// Writes e^(x − `largest`), and gives the inverse of each row's sum.
#[inline(always)]
pub(super) fn exponentials<S: Simd>(
    simd: S,
    (input, from): (&[f32], Rows),
    largest: [f32; ROWS],
    (output, to): (&mut [f32], Rows),
) -> [f32; ROWS] {
    let (largest, mut sums) = (splats(simd, largest), splats(simd, [0.0; ROWS]));
    each_chunk!(simd, 0..from.len, |chunk| {
        let [fraction, whole] = (from.load(chunk, input, f32::NEG_INFINITY) - largest).decay();
        to.store(chunk, output, fraction * whole);
        sums = sums + fraction * whole;
    });
    let sums = folded(
        simd,
        sums.vectors,
        #[inline(always)]
        |a, b| simd.add(a, b),
    );
    first_lanes(simd, simd.div(simd.splat(1.0), sums))
}

#[inline(always)]
pub(super) fn scale<S: Simd>(simd: S, output: &mut [f32], rows: Rows, factors: [f32; ROWS]) {
    let factors = splats(simd, factors);
    each_chunk!(simd, 0..rows.len, |chunk| {
        let x = rows.load(chunk, output, 0.0);
        rows.store(chunk, output, x * factors)
    });
}
