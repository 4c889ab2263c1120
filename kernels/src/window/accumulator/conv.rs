//! The accumulators of depthwise convolution.

use std::marker::PhantomData;

use kerntune_space::internal::rules::window::tile::Arithmetic;

use super::{Accumulator, Constants, Destination};
use crate::Element;
use crate::features::{DEPTHWISE, NARROW};
use crate::simd::Simd;

/// Convolution of floats. The header is the bias.
#[derive(Clone, Copy)]
pub(in crate::window) struct Conv<S: Simd> {
    simd: S,
    clamp: Option<(f32, f32)>,
}

impl<S: Simd> Accumulator for Conv<S> {
    type Simd = S;
    type Vector = S::F;
    const ARITHMETIC: Arithmetic = Arithmetic::Conv;
    const ENABLED: bool = DEPTHWISE;
    const HEADER: usize = 1;
    const MAY_CLAMP_OR_DIVIDE: bool = true;

    #[inline(always)]
    fn new(simd: S, constants: &Constants) -> Self {
        Self {
            simd,
            clamp: constants.clamp,
        }
    }

    #[inline(always)]
    unsafe fn start(self, header: *const u8) -> S::F {
        // SAFETY: a header starts with a vector of biases, and the caller gives one.
        unsafe { self.load(header) }
    }

    #[inline(always)]
    unsafe fn load(self, from: *const u8) -> S::F {
        // SAFETY: the caller gives a whole vector of inputs or weights.
        unsafe { self.simd.load_f32(from.cast()) }
    }

    #[inline(always)]
    fn step(self, sum: S::F, x: S::F, weight: S::F) -> S::F {
        self.simd.mul_add(x, weight, sum)
    }

    #[inline(always)]
    fn pin(self, sum: S::F) -> S::F {
        self.simd.pin(sum)
    }

    #[inline(always)]
    fn has_clamp_or_division(self) -> bool {
        self.clamp.is_some()
    }

    #[inline(always)]
    unsafe fn finish<const CLAMP: bool>(self, mut sum: S::F, to: Destination) {
        let simd = self.simd;
        if CLAMP && let Some((low, high)) = self.clamp {
            sum = simd.clamp(sum, simd.splat(low), simd.splat(high));
        }
        // SAFETY: the caller gives a whole vector of outputs.
        unsafe { simd.store_f32(to.at.cast(), sum) }
    }
}

/// Convolution of bytes. The header is the bias, then the scale.
#[derive(Clone, Copy)]
pub(in crate::window) struct Quantised<S: Simd, T> {
    simd: S,
    minus_in_zero: S::I,
    out_zero: i32,
    /// The bounds of the output, less `out_zero`.
    bounds: [f32; 2],
    element: PhantomData<T>,
}

impl<S: Simd, T: Element> Accumulator for Quantised<S, T> {
    type Simd = S;
    type Vector = S::I;
    const ARITHMETIC: Arithmetic = Arithmetic::Quantised;
    const ENABLED: bool = DEPTHWISE && NARROW;
    const HEADER: usize = 2;

    #[inline(always)]
    fn new(simd: S, constants: &Constants) -> Self {
        let (low, high) = constants
            .clamp
            .unwrap_or((f32::NEG_INFINITY, f32::INFINITY));
        let bounds = [low, high]
            .map(|bound| T::narrow(bound.into()).widen() as f32 - constants.out_zero as f32);
        Self {
            simd,
            minus_in_zero: simd.splat_int(-constants.in_zero),
            out_zero: constants.out_zero,
            bounds,
            element: PhantomData,
        }
    }

    #[inline(always)]
    unsafe fn start(self, header: *const u8) -> S::I {
        // SAFETY: a header starts with a vector of biases, and the caller gives one.
        unsafe { self.simd.load_i32(header.cast()) }
    }

    #[inline(always)]
    unsafe fn load(self, from: *const u8) -> S::I {
        // SAFETY: the caller gives a whole vector of inputs.
        self.simd.add_int(
            unsafe { self.simd.load_int::<T>(from.cast()) },
            self.minus_in_zero,
        )
    }

    #[inline(always)]
    fn step(self, sum: S::I, x: S::I, weight: S::I) -> S::I {
        self.simd.mul_add_short(x, weight, sum)
    }

    #[inline(always)]
    fn pin(self, sum: S::I) -> S::I {
        self.simd.pin_int(sum)
    }

    #[inline(always)]
    unsafe fn finish<const CLAMP_OR_DIVIDE: bool>(self, sum: S::I, to: Destination) {
        let (simd, [low, high]) = (self.simd, self.bounds);
        // SAFETY: the scales are the second of the header's two vectors, and the caller gives a vector of outputs.
        unsafe {
            let scaled = simd.mul(
                simd.to_float(sum),
                simd.load_f32(to.header.cast::<f32>().add(S::LANES)),
            );
            let rounded = simd.round(simd.clamp(scaled, simd.splat(low), simd.splat(high)));
            simd.store_low_bytes(to.at, simd.add_int(rounded, simd.splat_int(self.out_zero)));
        }
    }
}
