//! What each family's plain definition gives to a trial.

use std::ops::Range;

use kerntune_space::internal::WeightViews;
use kerntune_space::{Activation, Dtype, Element, View};

/// The error allowed in a sum, as a share of the sum of its terms' magnitudes.
pub(crate) const TOLERANCE: f64 = 1e-5;

/// An operator as its definition says, with no regard for speed.
pub(crate) trait Reference {
    /// Appends the outputs in `range`.
    fn expect(&self, operands: &Operands<'_>, range: Range<usize>, to: &mut Vec<Expected>);

    /// The same for several ranges, which may share some work.
    fn expect_each(
        &self,
        operands: &Operands<'_>,
        ranges: &[Range<usize>],
        to: &mut Vec<Expected>,
    ) {
        for range in ranges {
            self.expect(operands, range.clone(), to);
        }
    }

    /// The outputs to check, where checking all would cost more than timing them.
    fn sample(&self) -> Option<Vec<Range<usize>>> {
        None
    }
}

/// The tensors that a reference reads. Their rows have no gaps.
pub(crate) struct Operands<'a> {
    pub(crate) inputs: &'a [View<'a>],
    pub(crate) weights: WeightViews<'a>,
    pub(crate) data: Data,
    /// That of the kernel under test.
    pub(crate) error_tile: [usize; 3],
}

/// What a trial's tensors hold, and which of their ends a guard page touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Data {
    /// Values with so few digits that sums are exact. Tensors start on a page, so this is the one to time.
    Whole,
    /// Values with every digit in use, and some NaN under a maximum. Tensors end on a page.
    Random,
}

/// One output of a reference.
#[derive(Clone, Copy)]
pub(crate) struct Expected {
    pub(crate) value: f64,
    /// The error allowed before a float is rounded to its type.
    pub(crate) slack: f64,
}

impl Expected {
    pub(crate) fn exactly(value: f64) -> Self {
        Self { value, slack: 0.0 }
    }

    /// The activation of this. Its slope carries the error along, and it may add its own.
    pub(crate) fn activated(self, activation: Activation) -> Self {
        let x = self.value;
        let hard_sigmoid = (x / 6.0 + 0.5).clamp(0.0, 1.0);
        let (value, slope) = match activation {
            Activation::None => return self,
            Activation::Relu => (if x < 0.0 { 0.0 } else { x }, 1.0),
            Activation::LeakyRelu => (if x < 0.0 { 0.01 * x } else { x }, 1.0),
            Activation::Sigmoid => (1.0 / (1.0 + (-x).exp()), 0.25),
            Activation::HardSigmoid => (hard_sigmoid, 1.0 / 6.0),
            Activation::HardSwish => (x * hard_sigmoid, 1.5),
            Activation::Silu => (x / (1.0 + (-x).exp()), 1.1),
            Activation::Gelu => (0.5 * x * libm::erfc(-x / 2f64.sqrt()), 1.13),
            Activation::GeluTanh => {
                let inner = (2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3));
                (0.5 * x * (1.0 + inner.tanh()), 1.13)
            }
            other => unreachable!("{other} has no definition"),
        };
        Self {
            value,
            slack: slope * self.slack + 1e-6 * value.abs().max(1.0),
        }
    }

    pub(crate) fn admits<T: Element>(self, found: T) -> bool {
        let found = found.widen();
        // Half a unit in the last place, relative and among the subnormals.
        let (relative, least) = match T::DTYPE {
            Dtype::F32 => (2f64.powi(-24), 2f64.powi(-150)),
            Dtype::F16 => (2f64.powi(-11), 2f64.powi(-25)),
            Dtype::Bf16 => (2f64.powi(-8), 2f64.powi(-134)),
            _ => (0.0, 0.0),
        };
        let allowed = self.slack + (self.value.abs() + self.slack) * relative + least;
        self.value.is_finite() && (found - self.value).abs() <= allowed
            || found == T::narrow(self.value).widen()
            || found.is_nan() && self.value.is_nan()
    }
}
