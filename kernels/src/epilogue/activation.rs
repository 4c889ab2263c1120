//! The activations, on a few vectors side by side.

use std::f32::consts::LOG2_E;
use std::ops::{Add, Div, Mul, Sub};

use kerntune_space::Activation;

use crate::simd::Simd;

/// Each operation runs on all of its vectors before the next starts.
#[derive(Clone, Copy)]
pub(crate) struct Group<S: Simd, const N: usize> {
    simd: S,
    pub(crate) vectors: [S::F; N],
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<S: Simd, const N: usize> $operator for Group<S, N> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::from_fn(self.simd, #[inline(always)] |i| self.simd.$method(self.vectors[i], other.vectors[i]))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl<S: Simd, const N: usize> Group<S, N> {
    #[inline(always)]
    pub(crate) fn from_fn(simd: S, vector: impl Fn(usize) -> S::F) -> Self {
        let mut vectors = [simd.splat(0.0); N];
        for (i, own) in vectors.iter_mut().enumerate() {
            *own = vector(i);
        }
        Self { simd, vectors }
    }

    #[inline(always)]
    pub(crate) fn splat(self, x: f32) -> Self {
        Self {
            vectors: [self.simd.splat(x); N],
            ..self
        }
    }

    #[inline(always)]
    pub(crate) fn mul_add(self, factor: Self, term: Self) -> Self {
        let [a, b, c] = [self.vectors, factor.vectors, term.vectors];
        Self::from_fn(
            self.simd,
            #[inline(always)]
            |i| self.simd.mul_add(a[i], b[i], c[i]),
        )
    }

    #[inline(always)]
    pub(crate) fn at_least(self, low: f32) -> Self {
        let Self { simd, vectors } = self;
        Self::from_fn(
            simd,
            #[inline(always)]
            |i| simd.at_least(vectors[i], simd.splat(low)),
        )
    }

    #[inline(always)]
    pub(crate) fn at_most(self, high: f32) -> Self {
        let Self { simd, vectors } = self;
        Self::from_fn(
            simd,
            #[inline(always)]
            |i| simd.at_most(vectors[i], simd.splat(high)),
        )
    }

    /// The polynomial with these coefficients, each times `scale`, the lowest power first.
    #[inline(always)]
    fn polynomial<const M: usize>(self, coefficients: &[f32; M], scale: f32) -> Self {
        let mut sum = self.splat(scale * coefficients[M - 1]);
        for &coefficient in coefficients[..M - 1].iter().rev() {
            sum = sum.mul_add(self, self.splat(scale * coefficient));
        }
        sum
    }

    /// Two factors of 2^x, within 2e-7. It is zero below -126.5, and infinite from 127.5.
    #[inline(always)]
    pub(crate) fn power_of_two(self) -> [Self; 2] {
        let x = self.at_least(-127.0).at_most(128.0);
        let biased = x + x.splat(WHOLE);
        biased.factors(x - (biased - x.splat(WHOLE)))
    }

    /// Two factors of e^x, for an x of at most zero. It takes fewer steps than [`power_of_two`](Self::power_of_two).
    #[inline(always)]
    pub(crate) fn decay(self) -> [Self; 2] {
        let (x, log2_e) = (self.at_least(-88.0), self.splat(LOG2_E));
        let biased = x.mul_add(log2_e, x.splat(WHOLE));
        biased.factors(x.mul_add(log2_e, x.splat(WHOLE) - biased))
    }

    /// 2^`rest`, and the power of two whose exponent has had `WHOLE` added.
    #[inline(always)]
    fn factors(self, rest: Self) -> [Self; 2] {
        /// A minimax fit within ±1/2.
        #[expect(clippy::approx_constant, reason = "the fit is near ln 2, and not it")]
        const SERIES: [f32; 6] = [
            1.0,
            0.693_147,
            0.240_222_42,
            0.055_507_34,
            0.009_671_56,
            0.001_326_47,
        ];
        let whole = Self::from_fn(
            self.simd,
            #[inline(always)]
            |i| self.simd.low_bits_as_exponent(self.vectors[i]),
        );
        [rest.polynomial(&SERIES, 1.0), whole]
    }
}

/// At this size an `f32` has no fraction, so adding it leaves a biased exponent in the low bits.
const WHOLE: f32 = 1.5 * (1 << 23) as f32 + 127.0;

/// The odd polynomial whose sigmoid is Φ: a minimax fit, after which GELU is off by 7e-8. It rises throughout.
const GELU: [f32; 7] = [
    1.595_768_5,
    0.072_668_57,
    -6.625_998_5e-5,
    -1.104_803_16e-4,
    7.938_219e-6,
    -2.668_928e-7,
    3.611_233e-9,
];
/// (1 + tanh u) / 2 is the sigmoid of 2u.
const GELU_TANH: [f32; 2] = [1.595_769_2, 0.071_354_814];

/// `activation` must be a constant where this is inlined.
#[inline(always)]
pub(super) fn activated<S: Simd, const N: usize>(
    x: Group<S, N>,
    activation: Activation,
) -> Group<S, N> {
    match activation {
        Activation::Relu => x.at_least(0.0),
        Activation::LeakyRelu => {
            let (simd, leaked) = (x.simd, x * x.splat(0.01));
            Group::from_fn(
                simd,
                #[inline(always)]
                |i| simd.at_least(x.vectors[i], leaked.vectors[i]),
            )
        }
        Activation::Sigmoid => logistic(x.splat(1.0), x, &[1.0]),
        Activation::HardSigmoid => hard_sigmoid(x),
        Activation::HardSwish => x * hard_sigmoid(x),
        Activation::Silu => logistic(x, x, &[1.0]),
        Activation::Gelu => logistic(x, x, &GELU),
        Activation::GeluTanh => logistic(x, x, &GELU_TANH),
        _ => x,
    }
}

#[inline(always)]
fn hard_sigmoid<S: Simd, const N: usize>(x: Group<S, N>) -> Group<S, N> {
    x.polynomial(&[0.5, 1.0 / 6.0], 1.0)
        .at_least(0.0)
        .at_most(1.0)
}

/// `scale` times the sigmoid of a polynomial in `x`, of which `odd` has the odd powers' coefficients.
#[inline(always)]
fn logistic<S: Simd, const N: usize, const M: usize>(
    scale: Group<S, N>,
    x: Group<S, N>,
    odd: &[f32; M],
) -> Group<S, N> {
    let [fraction, whole] = (x * (x * x).polynomial(odd, -LOG2_E)).power_of_two();
    scale / fraction.mul_add(whole, x.splat(1.0))
}
