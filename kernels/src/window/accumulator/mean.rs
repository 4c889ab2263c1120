//! The accumulators of average pooling.

use std::marker::PhantomData;

use kerntune_space::Dtype;
use kerntune_space::internal::rules::window::tile::Arithmetic;

use super::{Accumulator, Constants, Destination};
use crate::Element;
use crate::features::{NARROW, POOL};
use crate::simd::{MAX_LANES, Simd, unroll};

/// The average, summed in `f32`.
#[derive(Clone, Copy)]
pub(in crate::window) struct Mean<S> {
    simd: S,
    whole: bool,
}

impl<S: Simd> Accumulator for Mean<S> {
    type Simd = S;
    type Vector = S::F;
    const ARITHMETIC: Arithmetic = Arithmetic::Pool;
    const MAY_CLAMP_OR_DIVIDE: bool = true;

    #[inline(always)]
    fn new(simd: S, constants: &Constants) -> Self {
        Self {
            simd,
            whole: constants.whole,
        }
    }

    #[inline(always)]
    unsafe fn start(self, _: *const u8) -> S::F {
        self.simd.splat(0.0)
    }

    #[inline(always)]
    unsafe fn load(self, from: *const u8) -> S::F {
        // SAFETY: the caller gives a whole vector of inputs.
        unsafe { self.simd.load_f32(from.cast()) }
    }

    #[inline(always)]
    fn step(self, sum: S::F, x: S::F, _: S::F) -> S::F {
        self.simd.add(sum, x)
    }

    #[inline(always)]
    fn has_clamp_or_division(self) -> bool {
        self.whole
    }

    #[inline(always)]
    unsafe fn finish<const DIVIDE: bool>(self, sum: S::F, to: Destination) {
        let simd = self.simd;
        // SAFETY: the caller gives a divisor for the column, and a whole vector of outputs.
        unsafe {
            let (row, column) = (to.row, *to.column);
            let mean = if DIVIDE {
                simd.div(sum, simd.splat((row.count * column.count) as f32))
            } else {
                simd.mul(
                    simd.mul(sum, simd.splat(row.reciprocal)),
                    simd.splat(column.reciprocal),
                )
            };
            simd.store_f32(to.at.cast(), mean);
        }
    }
}

/// The average of at most 128 bytes, four to a lane, summed in 16 bits.
#[derive(Clone, Copy)]
pub(in crate::window) struct ByteMean<S, T>(S, PhantomData<T>);

impl<S: Simd, T: Element> Accumulator for ByteMean<S, T> {
    type Simd = S;
    type Vector = [S::I; 2];
    const ARITHMETIC: Arithmetic = Arithmetic::ByteSum;
    const ENABLED: bool = POOL && NARROW;

    #[inline(always)]
    fn new(simd: S, _: &Constants) -> Self {
        Self(simd, PhantomData)
    }

    #[inline(always)]
    unsafe fn start(self, _: *const u8) -> Self::Vector {
        [self.0.splat_int(0); 2]
    }

    #[inline(always)]
    unsafe fn load(self, from: *const u8) -> Self::Vector {
        // SAFETY: the caller gives a whole vector of inputs.
        let bytes = unsafe { self.0.load_bytes(from) };
        self.0.widen_bytes(bytes, matches!(T::DTYPE, Dtype::I8))
    }

    #[inline(always)]
    fn step(self, sum: Self::Vector, x: Self::Vector, _: Self::Vector) -> Self::Vector {
        [
            self.0.add_shorts(sum[0], x[0]),
            self.0.add_shorts(sum[1], x[1]),
        ]
    }

    #[inline(always)]
    unsafe fn finish<const CLAMP_OR_DIVIDE: bool>(self, sum: Self::Vector, to: Destination) {
        // Beside this, a product rounds to a multiple of 1/512. That takes away the reciprocal's error, so
        // a tie stays one, while any other mean is at least 1/256 from a tie.
        const COARSE: f32 = 1.5 * (1 << 14) as f32;
        let simd = self.0;
        // SAFETY: the caller gives a divisor for the column.
        let reciprocal = simd.splat(to.row.reciprocal * unsafe { (*to.column).reciprocal });
        let mut means = [simd.widen_shorts(sum[0]), simd.widen_shorts(sum[1])];
        unroll!(4, |i| {
            let coarse = simd.mul_add(
                simd.to_float(means[i / 2][i % 2]),
                reciprocal,
                simd.splat(COARSE),
            );
            means[i / 2][i % 2] = simd.round(simd.sub(coarse, simd.splat(COARSE)));
        });
        // SAFETY: the caller gives a whole vector of outputs.
        unsafe { simd.store_bytes(to.at, simd.narrow_to_bytes(means)) }
    }
}

/// The average, summed in `f64`. The compiler vectorises its arrays.
#[derive(Clone, Copy)]
pub(in crate::window) struct WideMean<S>(bool, PhantomData<S>);

impl<S: Simd> Accumulator for WideMean<S> {
    type Simd = S;
    type Vector = [f64; MAX_LANES];
    const ARITHMETIC: Arithmetic = Arithmetic::Wide;

    #[inline(always)]
    fn new(_: S, constants: &Constants) -> Self {
        Self(constants.whole, PhantomData)
    }

    #[inline(always)]
    unsafe fn start(self, _: *const u8) -> Self::Vector {
        [0.0; MAX_LANES]
    }

    #[inline(always)]
    unsafe fn load(self, from: *const u8) -> Self::Vector {
        std::array::from_fn(|i| {
            if i < S::LANES {
                // SAFETY: lane `i` is within the vector that the caller gives.
                unsafe { from.cast::<f32>().add(i).read().into() }
            } else {
                0.0
            }
        })
    }

    #[inline(always)]
    fn step(self, sum: Self::Vector, x: Self::Vector, _: Self::Vector) -> Self::Vector {
        std::array::from_fn(|i| sum[i] + x[i])
    }

    #[inline(always)]
    unsafe fn finish<const CLAMP_OR_DIVIDE: bool>(self, sum: Self::Vector, to: Destination) {
        // SAFETY: the caller gives a divisor for the column, and a whole vector of outputs.
        unsafe {
            let count = to.row.count * (*to.column).count;
            for (i, sum) in sum[..S::LANES].iter().enumerate() {
                let mean = if self.0 {
                    (sum / count).round_ties_even()
                } else {
                    sum / count
                };
                to.at.cast::<f32>().add(i).write(mean as f32);
            }
        }
    }
}
