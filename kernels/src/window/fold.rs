//! The arithmetic of each window operator: how a result starts, takes in a tap, and is stored.

use std::marker::PhantomData;

use kerntune_space::Dtype;
use kerntune_space::op::{self, Window};
use kerntune_space::rules::window::tile::Arithmetic;

use super::span::Divisor;
use super::{DEPTHWISE, NARROW, POOL};
use crate::Element;
use crate::simd::{MAX_LANES, Simd};

/// The values of a workload that change no loop.
#[derive(Clone, Copy, Default)]
pub(super) struct Constants {
    pub(super) clamp: Option<(f32, f32)>,
    pub(super) in_zero: i32,
    pub(super) out_zero: i32,
    /// An average of bytes is rounded next, so a tie must stay a tie: it divides, and doesn't multiply.
    pub(super) whole: bool,
}

impl Constants {
    /// Only the `last` pass divides an average.
    pub(super) fn new(window: &Window, last: bool) -> Self {
        match window.fold {
            op::Fold::Depthwise(conv) => Self {
                clamp: conv.clamp,
                in_zero: conv.in_zero,
                out_zero: conv.out_zero,
                whole: false,
            },
            _ => Self {
                whole: last && !window.dtype.is_float(),
                ..Self::default()
            },
        }
    }
}

/// Where one vector of results goes, and what finishing it may need.
#[derive(Clone, Copy)]
pub(super) struct Destination {
    pub(super) at: *mut u8,
    /// The packed constants of these channels.
    pub(super) header: *const u8,
    pub(super) divisors: [*const Divisor; 3],
}

/// Each `unsafe` method needs one whole vector behind each pointer that it is given.
pub(super) trait Fold: Copy {
    type Simd: Simd;
    /// Plain numbers, for which zero bits are a value.
    type Vector: Copy;
    const ARITHMETIC: Arithmetic;
    /// Whether the cargo features ask for it.
    const ENABLED: bool = POOL;
    /// The packed vectors that come before a channel's weights; 0 where there are no weights.
    const HEADER: usize = 0;
    /// Whether [`is_elaborate`](Self::is_elaborate) can be true.
    const HAS_ELABORATE: bool = false;

    fn new(simd: Self::Simd, constants: &Constants) -> Self;

    /// The result of an empty window.
    unsafe fn start(self, header: *const u8) -> Self::Vector;

    unsafe fn load(self, from: *const u8) -> Self::Vector;

    #[inline(always)]
    unsafe fn weight(self, from: *const u8) -> Self::Vector {
        // SAFETY: a fold without weights reads nothing when it starts.
        unsafe { self.start(from) }
    }

    /// Takes in one tap. A fold without weights takes in partial results this way too.
    fn step(self, sum: Self::Vector, x: Self::Vector, weight: Self::Vector) -> Self::Vector;

    /// The same sum, computed here and not later. The compiler would put steps off until after the next
    /// branch, and run out of registers for their inputs.
    #[inline(always)]
    fn pin(self, sum: Self::Vector) -> Self::Vector {
        sum
    }

    /// Whether to finish in the costlier of two ways. A tile asks once for a row of results.
    #[inline(always)]
    fn is_elaborate(self) -> bool {
        false
    }

    unsafe fn finish<const ELABORATE: bool>(self, sum: Self::Vector, to: Destination);
}

/// Convolution of floats. The header is the bias.
#[derive(Clone, Copy)]
pub(super) struct Conv<S: Simd> {
    simd: S,
    clamp: Option<(f32, f32)>,
}

impl<S: Simd> Fold for Conv<S> {
    type Simd = S;
    type Vector = S::F;
    const ARITHMETIC: Arithmetic = Arithmetic::Conv;
    const ENABLED: bool = DEPTHWISE;
    const HEADER: usize = 1;
    const HAS_ELABORATE: bool = true;

    #[inline(always)]
    fn new(simd: S, constants: &Constants) -> Self {
        Self {
            simd,
            clamp: constants.clamp,
        }
    }

    #[inline(always)]
    unsafe fn start(self, header: *const u8) -> S::F {
        // SAFETY: the caller vouches for the vector.
        unsafe { self.load(header) }
    }

    #[inline(always)]
    unsafe fn load(self, from: *const u8) -> S::F {
        // SAFETY: the caller vouches for the vector.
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
    fn is_elaborate(self) -> bool {
        self.clamp.is_some()
    }

    #[inline(always)]
    unsafe fn finish<const CLAMP: bool>(self, mut sum: S::F, to: Destination) {
        let simd = self.simd;
        if CLAMP && let Some((low, high)) = self.clamp {
            sum = simd.clamp(sum, simd.splat(low), simd.splat(high));
        }
        // SAFETY: the caller vouches for the vector.
        unsafe { simd.store_f32(to.at.cast(), sum) }
    }
}

/// Convolution of bytes. The header is the bias, then the scale.
#[derive(Clone, Copy)]
pub(super) struct Quantised<S: Simd, T> {
    simd: S,
    minus_in_zero: S::I,
    out_zero: i32,
    /// The bounds of the output, less `out_zero`.
    bounds: [f32; 2],
    element: PhantomData<T>,
}

impl<S: Simd, T: Element> Fold for Quantised<S, T> {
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
        // SAFETY: the caller vouches for the vector.
        unsafe { self.simd.load_i32(header.cast()) }
    }

    #[inline(always)]
    unsafe fn load(self, from: *const u8) -> S::I {
        // SAFETY: the caller vouches for the vector.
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
    unsafe fn finish<const ELABORATE: bool>(self, sum: S::I, to: Destination) {
        let (simd, [low, high]) = (self.simd, self.bounds);
        // SAFETY: the caller vouches for the header and the output.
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

/// The maximum of floats.
#[derive(Clone, Copy)]
pub(super) struct Max<S>(S);

impl<S: Simd> Fold for Max<S> {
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
        // SAFETY: the caller vouches for the vector.
        unsafe { self.0.load_f32(from.cast()) }
    }

    #[inline(always)]
    fn step(self, most: S::F, x: S::F, _: S::F) -> S::F {
        // The test for NaN then falls on `x`, and waits for no earlier step.
        self.0.max(x, most)
    }

    #[inline(always)]
    unsafe fn finish<const ELABORATE: bool>(self, most: S::F, to: Destination) {
        // SAFETY: the caller vouches for the vector.
        unsafe { self.0.store_f32(to.at.cast(), most) }
    }
}

/// The maximum of bytes, four to a lane.
#[derive(Clone, Copy)]
pub(super) struct MaxBytes<S, T>(S, PhantomData<T>);

impl<S: Simd, T: Element> MaxBytes<S, T> {
    /// Whether the bytes are signed while they are folded.
    const SIGNED: bool = matches!(T::DTYPE, Dtype::I8) && S::FLIP_SIGNS.is_none();

    /// From how bytes are stored to how they are folded, or back.
    #[inline(always)]
    fn flip(x: S::B) -> S::B {
        match S::FLIP_SIGNS {
            Some(flip) if matches!(T::DTYPE, Dtype::I8) => flip(x),
            _ => x,
        }
    }
}

impl<S: Simd, T: Element> Fold for MaxBytes<S, T> {
    type Simd = S;
    type Vector = S::B;
    const ARITHMETIC: Arithmetic = Arithmetic::Pool;
    const ENABLED: bool = POOL && NARROW;

    #[inline(always)]
    fn new(simd: S, _: &Constants) -> Self {
        Self(simd, PhantomData)
    }

    #[inline(always)]
    unsafe fn start(self, _: *const u8) -> S::B {
        self.0
            .splat_byte(if Self::SIGNED { i8::MIN as u8 } else { u8::MIN })
    }

    #[inline(always)]
    unsafe fn load(self, from: *const u8) -> S::B {
        // SAFETY: the caller vouches for the vector.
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
    unsafe fn finish<const ELABORATE: bool>(self, most: S::B, to: Destination) {
        // SAFETY: the caller vouches for the vector.
        unsafe { self.0.store_bytes(to.at, Self::flip(most)) }
    }
}

/// The average, summed in `f32`.
#[derive(Clone, Copy)]
pub(super) struct Mean<S> {
    simd: S,
    whole: bool,
}

impl<S: Simd> Fold for Mean<S> {
    type Simd = S;
    type Vector = S::F;
    const ARITHMETIC: Arithmetic = Arithmetic::Pool;
    const HAS_ELABORATE: bool = true;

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
        // SAFETY: the caller vouches for the vector.
        unsafe { self.simd.load_f32(from.cast()) }
    }

    #[inline(always)]
    fn step(self, sum: S::F, x: S::F, _: S::F) -> S::F {
        self.simd.add(sum, x)
    }

    #[inline(always)]
    fn is_elaborate(self) -> bool {
        self.whole
    }

    #[inline(always)]
    unsafe fn finish<const DIVIDE: bool>(self, sum: S::F, to: Destination) {
        let simd = self.simd;
        // SAFETY: the caller vouches for the divisors and the vector.
        unsafe {
            let [d, h, w] = [*to.divisors[0], *to.divisors[1], *to.divisors[2]];
            let mean = if DIVIDE {
                simd.div(sum, simd.splat((d.count * h.count * w.count) as f32))
            } else {
                simd.mul(
                    simd.mul(sum, simd.splat(d.reciprocal * h.reciprocal)),
                    simd.splat(w.reciprocal),
                )
            };
            simd.store_f32(to.at.cast(), mean);
        }
    }
}

/// The average, summed in `f64`. The compiler vectorises its arrays.
#[derive(Clone, Copy)]
pub(super) struct WideMean<S>(bool, PhantomData<S>);

impl<S: Simd> Fold for WideMean<S> {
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
                // SAFETY: the caller vouches for the vector.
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
    unsafe fn finish<const ELABORATE: bool>(self, sum: Self::Vector, to: Destination) {
        // SAFETY: the caller vouches for the divisors and the vector.
        unsafe {
            let count: f64 = to
                .divisors
                .iter()
                .map(|&divisor| (*divisor).count)
                .product();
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
