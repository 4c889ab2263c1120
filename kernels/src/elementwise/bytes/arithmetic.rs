//! Sums and products of quantised tensors, and the way from and to `f32`. They compute in `f32`.

use kerntune_space::Element;

use super::runs::{BlockLoop, width};
use crate::simd::integers::Integers;
use crate::simd::{Simd, unroll};

/// How a result becomes a byte: to the nearest whole number with ties to even, plus `zero`, within the bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rounding {
    /// The output that stands for zero.
    pub zero: i32,
    /// The least output.
    pub low: i32,
    /// The greatest.
    pub high: i32,
}

/// The loop whose every vector of bytes is `result` of as many elements of `N` operands, rounded.
/// The first has `A`s, and the others `B`s.
#[inline(always)]
fn rounded<S: Integers, const N: usize, A, B>(
    simd: S,
    Rounding { zero, low, high }: Rounding,
    result: impl Fn([*const A; N]) -> S::F + Copy + Send + Sync + 'static,
) -> BlockLoop {
    // A signed byte is an unsigned one, 128 greater, with its top bit flipped.
    let shift = if low < 0 { 128 } else { 0 };
    Box::new(move |block| {
        // SAFETY: these are the step's tensors, and a run has the vectors that are computed.
        simd.enter(
            #[inline(always)]
            move || unsafe {
                let most = simd.splat((high - zero) as f32);
                if block.block().columns.len < 4 * S::LANES {
                    let (least, zero) = (simd.splat((low - zero) as f32), simd.splat_int(zero));
                    return block.each_run::<N, A, B, u8>(
                        S::LANES,
                        #[inline(always)]
                        |from, to: *mut u8| {
                            let whole = simd.round(simd.clamp(result(from), least, most));
                            simd.store_low_bytes(to, simd.add_int(whole, zero));
                        },
                    );
                }
                let (zero, low) = (
                    simd.splat_shorts((zero + shift) as i16),
                    simd.splat_bytes((low + shift) as u8),
                );
                let flip = simd.splat_bytes(shift as u8);
                block.each_run::<N, A, B, u8>(
                    4 * S::LANES,
                    #[inline(always)]
                    |from: [*const A; N], to: *mut u8| {
                        let mut vectors = [most; 4];
                        unroll!(4, |i| {
                            let moved = |operand: usize| {
                                from[operand].byte_add(i * S::LANES * width::<A, B>(operand))
                            };
                            vectors[i] = simd.at_most(result(std::array::from_fn(moved)), most);
                        });
                        simd.store_int(to.cast(), simd.xor(simd.narrow(vectors, zero, low), flip));
                    },
                );
            },
        );
    })
}

/// A vector of bytes less their zero point.
///
/// # Safety
/// They must be there to read.
#[inline(always)]
unsafe fn centred<S: Simd, T: Element>(simd: S, from: *const T, zero: i32) -> S::F {
    // SAFETY: the caller vouches for the bytes.
    simd.to_float(simd.add_int(unsafe { simd.load_int(from) }, simd.splat_int(-zero)))
}

/// It divides, as ONNX does: a product with the reciprocal rounds some inputs the other way.
pub(super) fn quantise<S: Integers>(simd: S, scale: f32, rounding: Rounding) -> BlockLoop {
    rounded::<S, 1, f32, f32>(
        simd,
        rounding,
        // SAFETY: `rounded` passes a vector.
        #[inline(always)]
        move |[x]| simd.div(unsafe { simd.load_f32(x) }, simd.splat(scale)),
    )
}

pub(super) fn add<S: Integers, T: Element>(
    simd: S,
    zeros: [i32; 2],
    factors: [f32; 2],
    rounding: Rounding,
) -> BlockLoop {
    rounded::<S, 2, T, T>(
        simd,
        rounding,
        #[inline(always)]
        move |[a, b]: [*const T; 2]| {
            // SAFETY: `rounded` passes a vector of each.
            let (a, b) = unsafe { (centred(simd, a, zeros[0]), centred(simd, b, zeros[1])) };
            simd.mul_add(
                a,
                simd.splat(factors[0]),
                simd.mul(b, simd.splat(factors[1])),
            )
        },
    )
}

pub(super) fn multiply<S: Integers, T: Element>(
    simd: S,
    zeros: [i32; 2],
    factor: f32,
    rounding: Rounding,
) -> BlockLoop {
    rounded::<S, 2, T, T>(
        simd,
        rounding,
        #[inline(always)]
        move |[a, b]: [*const T; 2]| {
            // SAFETY: `rounded` passes a vector of each.
            let (a, b) = unsafe { (centred(simd, a, zeros[0]), centred(simd, b, zeros[1])) };
            simd.mul(simd.mul(a, b), simd.splat(factor))
        },
    )
}

pub(super) fn mul_add<S: Integers, T: Element>(
    simd: S,
    zero: i32,
    rounding: Rounding,
) -> BlockLoop {
    rounded::<S, 3, T, f32>(
        simd,
        rounding,
        // SAFETY: `rounded` passes a vector of each.
        #[inline(always)]
        move |[a, b, c]| unsafe {
            simd.mul_add(
                centred(simd, a, zero),
                simd.load_f32(b.cast()),
                simd.load_f32(c.cast()),
            )
        },
    )
}

pub(super) fn dequantise<S: Simd, T: Element>(simd: S, zero: i32, scale: f32) -> BlockLoop {
    Box::new(move |block| {
        // SAFETY: these are the step's tensors, and a run is a vector.
        simd.enter(
            #[inline(always)]
            move || unsafe {
                block.each_run::<1, T, T, f32>(
                    S::LANES,
                    #[inline(always)]
                    |[x]: [*const T; 1], to| {
                        simd.store_f32(to, simd.mul(centred(simd, x, zero), simd.splat(scale)));
                    },
                );
            },
        );
    })
}
