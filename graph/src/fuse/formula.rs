//! A normal form for the functions of one variable that exporters spell activations with.
//!
//! They order and group the factors of GELU in many ways. Each way comes to the same `p(x) + q(x)·g(r(x))`,
//! where `p`, `q` and `r` are cubics and `g` is one of a few gates.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use kerntune_space::Activation;

/// Allows for constants that were rounded to `f32`, and for nothing more.
const TOLERANCE: f64 = 1e-6;

/// The coefficients of 1, x, x² and x³.
type Cubic = [f64; 4];

const ZERO: Cubic = [0.0; 4];
const ONE: Cubic = [1.0, 0.0, 0.0, 0.0];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gate {
    Relu,
    /// Clamps to between 0 and 1.
    Saturate,
    Sigmoid,
    Erf,
    Tanh,
}

#[derive(Clone, Copy)]
pub(super) struct Formula {
    plain: Cubic,
    gated: Cubic,
    /// The gate and its argument.
    gate: Option<(Gate, Cubic)>,
}

fn add(a: Cubic, b: Cubic) -> Cubic {
    std::array::from_fn(|power| a[power] + b[power])
}

fn multiply(a: Cubic, b: Cubic) -> Option<Cubic> {
    let mut product = [0.0; 7];
    for (i, j) in (0..4).flat_map(|i| (0..4).map(move |j| (i, j))) {
        product[i + j] += a[i] * b[j];
    }
    let (cubic, higher) = product.split_first_chunk()?;
    (higher == [0.0; 3]).then_some(*cubic)
}

fn is_close(a: Cubic, expected: Cubic) -> bool {
    (a.iter().zip(expected)).all(|(a, expected)| (a - expected).abs() <= TOLERANCE * expected.abs())
}

/// Each operation gives `None` where the result has no such form.
impl Formula {
    pub(super) const X: Self = Self::cubic([0.0, 1.0, 0.0, 0.0]);

    const fn cubic(plain: Cubic) -> Self {
        Self {
            plain,
            gated: ZERO,
            gate: None,
        }
    }

    pub(super) fn constant(value: f64) -> Self {
        Self::cubic([value, 0.0, 0.0, 0.0])
    }

    pub(super) fn as_constant(self) -> Option<f64> {
        (self.gate.is_none() && self.plain[1..] == [0.0; 3]).then_some(self.plain[0])
    }

    pub(super) fn plus(self, other: Self) -> Option<Self> {
        let fits = self.gate.is_none() || other.gate.is_none() || self.gate == other.gate;
        fits.then(|| Self {
            plain: add(self.plain, other.plain),
            gated: add(self.gated, other.gated),
            gate: self.gate.or(other.gate),
        })
    }

    pub(super) fn times(self, other: Self) -> Option<Self> {
        match (self.gate, other.gate) {
            (gate, None) => Some(Self {
                plain: multiply(self.plain, other.plain)?,
                gated: multiply(self.gated, other.plain)?,
                gate,
            }),
            (None, Some(_)) => other.times(self),
            (Some(_), Some(_)) => None,
        }
    }

    /// `scale` times this, plus `offset`.
    pub(super) fn affine(self, scale: f64, offset: f64) -> Option<Self> {
        self.times(Self::constant(scale))?
            .plus(Self::constant(offset))
    }

    pub(super) fn through(self, gate: Gate) -> Option<Self> {
        (self.gate.is_none()).then_some(Self {
            plain: ZERO,
            gated: ONE,
            gate: Some((gate, self.plain)),
        })
    }

    pub(super) fn clamped(self, low: f64, high: f64) -> Option<Self> {
        let range = Some(high - low).filter(|range| range.is_finite() && *range > 0.0)?;
        self.affine(1.0 / range, -low / range)?
            .through(Gate::Saturate)?
            .affine(range, low)
    }

    pub(super) fn leaky(self, slope: f64) -> Option<Self> {
        (self.through(Gate::Relu)?.affine(1.0 - slope, 0.0)?).plus(self.affine(slope, 0.0)?)
    }

    /// An activation of this, by its definition.
    pub(super) fn activated(self, activation: Activation) -> Option<Self> {
        let gated = |gate: Self| self.times(gate);
        match activation {
            Activation::Relu => self.through(Gate::Relu),
            Activation::LeakyRelu => self.leaky(0.01),
            Activation::Sigmoid => self.through(Gate::Sigmoid),
            Activation::HardSigmoid => self.affine(1.0 / 6.0, 0.5)?.through(Gate::Saturate),
            Activation::HardSwish => gated(self.activated(Activation::HardSigmoid)?),
            Activation::Silu => gated(self.through(Gate::Sigmoid)?),
            Activation::Gelu => gated(
                self.affine(FRAC_1_SQRT_2, 0.0)?
                    .through(Gate::Erf)?
                    .affine(0.5, 0.5)?,
            ),
            Activation::GeluTanh => {
                let inner = self.times(self.times(self)?.affine(0.044715, 1.0)?)?;
                gated(
                    inner
                        .affine(FRAC_2_PI.sqrt(), 0.0)?
                        .through(Gate::Tanh)?
                        .affine(0.5, 0.5)?,
                )
            }
            _ => None,
        }
    }

    /// The activation that this is, if it is one.
    pub(super) fn activation(self) -> Option<Activation> {
        use Activation::{Gelu, GeluTanh, HardSigmoid, HardSwish, LeakyRelu, Relu, Sigmoid, Silu};
        let (gate, argument) = self.gate?;
        let all = [
            Relu,
            LeakyRelu,
            Sigmoid,
            HardSigmoid,
            HardSwish,
            Silu,
            Gelu,
            GeluTanh,
        ];
        all.into_iter().find(|&activation| {
            Self::X.activated(activation).is_some_and(|known| {
                (known.gate).is_some_and(|known| known.0 == gate && is_close(argument, known.1))
                    && is_close(self.plain, known.plain)
                    && is_close(self.gated, known.gated)
            })
        })
    }
}
