//! The transforms of one tile's inputs and outputs, with vectors along the channels.

use std::ops::Range;

use kerntune_space::internal::rules::dense::{MOST_POINTS, Winograd};

use super::matrices::{POINTS, POWERS, polynomial};
use crate::simd::{MAX_LANES, Simd, unroll};

/// One tile's pixels in a tensor. The second axis is always transformed, and the first if the tile is square.
pub(super) struct Patch {
    pub(super) is_square: bool,
    /// The elements from the tensor's start to pixel (0, 0), which may lie outside.
    pub(super) origin: isize,
    pub(super) strides: [usize; 2],
    /// The pixels that are in the tensor.
    pub(super) inside: [Range<usize>; 2],
}

impl Patch {
    #[inline(always)]
    fn offset(&self, row: usize, column: usize) -> isize {
        self.origin + (row * self.strides[0] + column * self.strides[1]) as isize
    }
}

/// One tile's transformed vectors in scratch memory.
#[derive(Clone, Copy)]
pub(super) struct Transformed {
    pub(super) start: *mut f32,
    pub(super) position_stride: usize,
}

/// Where a tile's outputs go, and what is done to them on the way.
pub(super) struct Outputs {
    pub(super) output: *mut f32,
    pub(super) patch: Patch,
    /// Added to the sums, unless it is null.
    pub(super) residual: *const f32,
    pub(super) residual_patch: Patch,
    pub(super) bias: *const f32,
    pub(super) filters: usize,
    pub(super) clamp: Option<(f32, f32)>,
}

/// The transforms of one tile size and instruction set.
#[derive(Clone, Copy)]
pub(super) struct Transforms {
    /// Transforms so many channels of a patch of the input, whose padding counts as zero.
    ///
    /// # Safety
    /// The patch's pixels inside must have that many channels, and each position room for them in whole vectors.
    pub(super) input: unsafe fn(*const f32, &Patch, usize, Transformed),
    /// Transforms the products back, and says whether every sum was finite.
    ///
    /// # Safety
    /// The bias and each position must have the filters in whole vectors. The patches' pixels inside must
    /// have the filters too, and no other thread may use those of the output.
    pub(super) output: unsafe fn(Transformed, &Outputs) -> bool,
}

impl Transforms {
    pub(super) fn new<S: Simd>(_: S, winograd: Winograd) -> Self {
        macro_rules! sizes {
            ($(($inputs:literal, $points:literal, $outputs:literal))*) => {
                match (winograd.points(), winograd.stride == 1, winograd.outputs) {
                    $(found if found == ($inputs, $inputs == $points, $outputs) => Self {
                        input: input::<S, $inputs, $points>,
                        output: output::<S, $inputs, $points, $outputs>,
                    },)*
                    other => unreachable!("the space has no tile of {other:?}"),
                }
            };
        }
        // The inputs, the points and the outputs.
        sizes! {
            (4, 4, 2) (5, 5, 3) (6, 6, 4) (7, 7, 5) (8, 8, 6)
            (6, 6, 2) (7, 7, 3) (8, 8, 4) (8, 8, 2)
            (5, 3, 2) (7, 4, 3) (9, 5, 4)
        }
    }
}

/// Σ coefficients[i] · d[i + shift], where the highest coefficient is one.
#[inline(always)]
fn dot<S: Simd, const N: usize>(
    simd: S,
    coefficients: [f32; MOST_POINTS],
    degree: usize,
    d: &[S::F; N],
    shift: usize,
) -> S::F {
    let mut sum = d[degree + shift];
    unroll!(N, |i| if i < degree && coefficients[i] != 0.0 {
        sum = add_multiple(simd, coefficients[i], d[i + shift], sum);
    });
    sum
}

/// `factor * x + y`, for a constant factor.
#[inline(always)]
fn add_multiple<S: Simd>(simd: S, factor: f32, x: S::F, y: S::F) -> S::F {
    match factor {
        1.0 => simd.add(y, x),
        -1.0 => simd.sub(y, x),
        _ => simd.mul_add(simd.splat(factor), x, y),
    }
}

/// Bᵀ d.
#[inline(always)]
fn forward<S: Simd, const N: usize>(simd: S, d: [S::F; N]) -> [S::F; N] {
    let mut to = d;
    to[0] = dot(simd, const { polynomial(N, 0..1) }, N - 2, &d, 0);
    to[N - 1] = dot(simd, const { polynomial(N, 0..0) }, N - 1, &d, 0);
    if N % 2 == 1 {
        to[N - 2] = dot(simd, const { polynomial(N, N - 2..N - 1) }, N - 2, &d, 0);
    }
    // The rows of p and −p are (x + p) Q and (x − p) Q, with one Q.
    let shared = const {
        [
            polynomial(N, 1..3),
            polynomial(N, 3..5),
            polynomial(N, 5..7),
        ]
    };
    unroll!((N - 2) / 2, |pair| {
        let (low, high) = (
            dot(simd, shared[pair], N - 3, &d, 0),
            dot(simd, shared[pair], N - 3, &d, 1),
        );
        to[2 * pair + 1] = add_multiple(simd, POINTS[2 * pair + 1], low, high);
        to[2 * pair + 2] = add_multiple(simd, POINTS[2 * pair + 2], low, high);
    });
    to
}

/// Aᵀ m.
#[inline(always)]
fn back<S: Simd, const N: usize, const M: usize>(simd: S, m: [S::F; N]) -> [S::F; M] {
    let mut to = [simd.splat(0.0); M];
    to[0] = m[0];
    unroll!((N - 2) / 2, |pair| {
        let (a, b) = (m[2 * pair + 1], m[2 * pair + 2]);
        let (even, odd) = (simd.add(a, b), simd.sub(a, b));
        unroll!(M, |i| {
            let term = if i.is_multiple_of(2) { even } else { odd };
            to[i] = if pair == 0 && i > 0 {
                term
            } else {
                add_multiple(simd, POWERS[2 * pair + 1][i], term, to[i])
            };
        });
    });
    if N % 2 == 1 {
        unroll!(M, |i| to[i] =
            add_multiple(simd, POWERS[N - 2][i], m[N - 2], to[i]));
    }
    to[M - 1] = simd.add(to[M - 1], m[N - 1]);
    to
}

/// The positions of `N` inputs. Where the `P` points are fewer, they transform the even inputs, and the odd ones follow as they are.
#[inline(always)]
fn forward_phases<S: Simd, const N: usize, const P: usize>(simd: S, d: [S::F; N]) -> [S::F; N] {
    let (mut even, mut to) = ([d[0]; P], d);
    unroll!(P, |i| even[i] = d[if P < N { 2 * i } else { i }]);
    let even = forward(simd, even);
    unroll!(N, |i| to[i] =
        if i < P { even[i] } else { d[2 * (i - P) + 1] });
    to
}

/// The outputs from the products at those positions.
#[inline(always)]
fn back_phases<S: Simd, const N: usize, const P: usize, const M: usize>(
    simd: S,
    m: [S::F; N],
) -> [S::F; M] {
    let mut even = [m[0]; P];
    unroll!(P, |i| even[i] = m[i]);
    let mut to = back::<S, P, M>(simd, even);
    unroll!(N - P, |i| to[i] = simd.add(to[i], m[P + i]));
    to
}

unsafe fn input<S: Simd, const N: usize, const P: usize>(
    input: *const f32,
    patch: &Patch,
    channels: usize,
    to: Transformed,
) {
    // SAFETY: `Transforms::new` had proof of the CPU. It reads only the channels of pixels inside, and
    // writes a vector to each position for each vector of channels.
    unsafe {
        let simd = S::assume();
        simd.enter(
            #[inline(always)]
            || {
                let (zero, [rows, columns]) = (simd.splat(0.0), patch.inside.clone());
                let mut halfway = [[zero; N]; N];
                for channel in (0..channels).step_by(S::LANES) {
                    let (lanes, to_vector) =
                        (S::LANES.min(channels - channel), to.start.add(channel));
                    for row in rows.clone() {
                        let from = input
                            .wrapping_offset(patch.offset(row, 0))
                            .wrapping_add(channel);
                        let at = |column: usize| from.wrapping_add(column * patch.strides[1]);
                        let mut d = [zero; N];
                        if lanes == S::LANES && columns == (0..N) {
                            unroll!(N, |column| d[column] = simd.load_f32(at(column)));
                        } else {
                            unroll!(N, |column| if columns.contains(&column) {
                                d[column] = simd.load_first(at(column), lanes);
                            });
                        }
                        halfway[row] = forward_phases::<S, N, P>(simd, d);
                    }
                    if !patch.is_square {
                        unroll!(N, |column| simd.store_f32(
                            to_vector.add(column * to.position_stride),
                            halfway[0][column]
                        ));
                        continue;
                    }
                    #[expect(clippy::needless_range_loop, reason = "it indexes each row")]
                    for column in 0..N {
                        let mut d = [zero; N];
                        unroll!(N, |row| d[row] = halfway[row][column]);
                        let (d, to_column) = (
                            forward_phases::<S, N, P>(simd, d),
                            to_vector.add(column * to.position_stride),
                        );
                        unroll!(N, |row| simd
                            .store_f32(to_column.add(row * N * to.position_stride), d[row]));
                    }
                }
            },
        );
    }
}

unsafe fn output<S: Simd, const N: usize, const P: usize, const M: usize>(
    from: Transformed,
    to: &Outputs,
) -> bool {
    // SAFETY: `Transforms::new` had proof of the CPU. It reads a vector of the bias and of each position
    // for each vector of filters, and touches only the filters of pixels inside.
    unsafe {
        let simd = S::assume();
        simd.enter(
            #[inline(always)]
            || {
                let (zero, [rows, columns]) = (
                    simd.splat(0.0),
                    to.patch.inside.each_ref().map(|inside| inside.end),
                );
                let mut halfway = [[zero; N]; M];
                // Zero times each sum, which is NaN where one isn't finite.
                let mut nothing = zero;
                for filter in (0..to.filters).step_by(S::LANES) {
                    let (lanes, from_vector) =
                        (S::LANES.min(to.filters - filter), from.start.add(filter));
                    #[expect(clippy::needless_range_loop, reason = "it indexes each row")]
                    for column in 0..N {
                        let from_column = from_vector.add(column * from.position_stride);
                        if !to.patch.is_square {
                            halfway[0][column] = simd.load_f32(from_column);
                            continue;
                        }
                        let mut m = [zero; N];
                        unroll!(N, |row| m[row] =
                            simd.load_f32(from_column.add(row * N * from.position_stride)));
                        let m = back_phases::<S, N, P, M>(simd, m);
                        unroll!(M, |row| halfway[row][column] = m[row]);
                    }
                    let bias = simd.load_f32(to.bias.add(filter));
                    for (row, &m) in halfway[..rows].iter().enumerate() {
                        let mut m = m;
                        // Each output has all of the point 1.
                        m[1] = simd.add(m[1], bias);
                        let mut sums = back_phases::<S, N, P, M>(simd, m);
                        let mut total = sums[0];
                        unroll!(M - 1, |column| total = simd.add(total, sums[column + 1]));
                        nothing = simd.mul_add(total, zero, nothing);
                        if !to.residual.is_null() {
                            unroll!(M, |column| if column < columns {
                                let at = to
                                    .residual
                                    .offset(to.residual_patch.offset(row, column))
                                    .add(filter);
                                sums[column] = simd.add(sums[column], simd.load_first(at, lanes));
                            });
                        }
                        if let Some((low, high)) = to.clamp {
                            unroll!(M, |column| sums[column] =
                                simd.clamp(sums[column], simd.splat(low), simd.splat(high)));
                        }
                        let start = to.output.offset(to.patch.offset(row, 0)).add(filter);
                        unroll!(M, |column| if column < columns {
                            let at = start.add(column * to.patch.strides[1]);
                            match lanes == S::LANES {
                                true => simd.store_f32(at, sums[column]),
                                false => simd.store_first(at, sums[column], lanes),
                            }
                        });
                    }
                }
                let mut lanes = [0f32; MAX_LANES];
                simd.write(&mut lanes, nothing);
                !lanes.iter().fold(false, |any, lane| any | lane.is_nan())
            },
        )
    }
}
