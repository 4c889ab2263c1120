//! The accumulators of max pooling.

use std::marker::PhantomData;

use kerntune_space::Dtype;
use kerntune_space::internal::rules::window::tile::Arithmetic;

use super::{Accumulator, Constants, Destination};
use crate::Element;
use crate::features::{NARROW, POOL};
use crate::simd::Simd;

/// The maximum of floats.
#[derive(Clone, Copy)]
pub(in crate::window) struct Max<S>(S);

impl<S: Simd> Accumulator for Max<S> {
    type Simd = S;
    type Vector = S::F;
    const ARITHMETIC: Arithmetic = Arithmetic::Pool;

    #[inline(always)]
    fn new(simd: S, _: &Constants) -> Self {
        Self(simd)
    }

    #[inline(always)]
    unsafe fn start(self, _: *const u8) -> S::F {
        self.0.splat(f32::NEG_INFINITY)
    }

    #[inline(always)]
    unsafe fn load(self, from: *const u8) -> S::F {
        // SAFETY: the caller gives a whole vector of inputs.
        unsafe { self.0.load_f32(from.cast()) }
    }

    #[inline(always)]
    fn step(self, most: S::F, x: S::F, _: S::F) -> S::F {
        // The test for NaN then falls on `x`, and waits for no earlier step.
        self.0.max(x, most)
    }

    #[inline(always)]
    unsafe fn finish<const CLAMP_OR_DIVIDE: bool>(self, most: S::F, to: Destination) {
        // SAFETY: the caller gives a whole vector of outputs.
        unsafe { self.0.store_f32(to.at.cast(), most) }
    }
}

/// The maximum of bytes, four to a lane.
#[derive(Clone, Copy)]
pub(in crate::window) struct MaxBytes<S, T>(S, PhantomData<T>);

impl<S: Simd, T: Element> MaxBytes<S, T> {
    /// Whether the bytes are signed while they are folded.
    const SIGNED: bool = matches!(T::DTYPE, Dtype::I8) && S::FLIP_SIGNS.is_none();

    #[inline(always)]
    pub(in crate::window) fn of(simd: S) -> Self {
        Self(simd, PhantomData)
    }

    /// What any byte outdoes.
    #[inline(always)]
    pub(in crate::window) fn least(self) -> S::B {
        self.0
            .splat_byte(if Self::SIGNED { i8::MIN as u8 } else { u8::MIN })
    }

    /// From how bytes are stored to how they are folded, or back.
    #[inline(always)]
    pub(in crate::window) fn flip(x: S::B) -> S::B {
        match S::FLIP_SIGNS {
            Some(flip) if matches!(T::DTYPE, Dtype::I8) => flip(x),
            _ => x,
        }
    }
}

impl<S: Simd, T: Element> Accumulator for MaxBytes<S, T> {
    type Simd = S;
    type Vector = S::B;
    const ARITHMETIC: Arithmetic = Arithmetic::Pool;
    const ENABLED: bool = POOL && NARROW;

    #[inline(always)]
    fn new(simd: S, _: &Constants) -> Self {
        Self::of(simd)
    }

    #[inline(always)]
    unsafe fn start(self, _: *const u8) -> S::B {
        self.least()
    }

    #[inline(always)]
    unsafe fn load(self, from: *const u8) -> S::B {
        // SAFETY: the caller gives a whole vector of inputs.
        Self::flip(unsafe { self.0.load_bytes(from) })
    }

    #[inline(always)]
    fn step(self, most: S::B, x: S::B, _: S::B) -> S::B {
        if Self::SIGNED {
            self.0.max_i8(most, x)
        } else {
            self.0.max_u8(most, x)
        }
    }

    #[inline(always)]
    unsafe fn finish<const CLAMP_OR_DIVIDE: bool>(self, most: S::B, to: Destination) {
        // SAFETY: the caller gives a whole vector of outputs.
        unsafe { self.0.store_bytes(to.at, Self::flip(most)) }
    }
}
