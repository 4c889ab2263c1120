//! What follows the sums of a convolution or a product.

use std::fmt;

/// A function of each output, as PyTorch defines it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activation {
    /// x.
    #[default]
    None,
    /// max(x, 0).
    Relu,
    /// max(x, 0.01 x).
    LeakyRelu,
    /// 1 / (1 + exp(−x)).
    Sigmoid,
    /// clamp(x / 6 + 1/2, 0, 1).
    HardSigmoid,
    /// x · hard_sigmoid(x).
    HardSwish,
    /// x · sigmoid(x).
    Silu,
    /// x · Φ(x), with the normal distribution's Φ.
    Gelu,
    /// GELU's approximation by tanh.
    GeluTanh,
}

impl Activation {
    pub(crate) const ALL: [Self; 9] = [
        Self::None,
        Self::Relu,
        Self::LeakyRelu,
        Self::Sigmoid,
        Self::HardSigmoid,
        Self::HardSwish,
        Self::Silu,
        Self::Gelu,
        Self::GeluTanh,
    ];
}

impl fmt::Display for Activation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Relu => "relu",
            Self::LeakyRelu => "leaky_relu",
            Self::Sigmoid => "sigmoid",
            Self::HardSigmoid => "hard_sigmoid",
            Self::HardSwish => "hard_swish",
            Self::Silu => "silu",
            Self::Gelu => "gelu",
            Self::GeluTanh => "gelu_tanh",
        })
    }
}

/// Where a tensor of the output's shape is added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Residual {
    /// Nowhere.
    #[default]
    None,
    /// Before the activation.
    Before,
    /// After the activation.
    After,
}

impl fmt::Display for Residual {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Before => "before",
            Self::After => "after",
        })
    }
}

/// What becomes of a sum with its bias: clamp(activation(s + before) + after).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Epilogue {
    /// Where the residual is added.
    pub residual: Residual,
    /// The activation.
    pub activation: Activation,
    /// The least and the greatest output.
    pub clamp: Option<(f32, f32)>,
}
