//! The constant tensors of a layer, as the caller holds them.

use crate::{Element, View};

/// The constants of a workload. A plan copies them, in the order that its loops read.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Weights<'a>(WeightViews<'a>);

/// What [`Weights`] holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct WeightViews<'a> {
    /// The weights themselves.
    pub taps: Option<View<'a>>,
    /// One for each output channel.
    pub bias: Option<View<'a>>,
    /// One for each output channel.
    pub scales: Option<View<'a>>,
    /// One for each output channel.
    pub zero_points: Option<View<'a>>,
    /// Whether `taps` is in ONNX's order.
    pub channels_first: bool,
}

impl<'a> Weights<'a> {
    /// For the rules that have none.
    pub fn none() -> Self {
        Self::default()
    }

    /// Weights in the shape of [`Workload::weights`](crate::Workload::weights), with the output
    /// channels last: of the workload's type where that is a float, or else `i8`.
    pub fn new<T: Element>(weights: &'a [T]) -> Self {
        Self(WeightViews {
            taps: Some(View::new(weights)),
            ..WeightViews::default()
        })
    }

    /// Weights as ONNX and PyTorch hold them: `[output channels, input channels / groups, kernel…]`.
    /// For a product that is `[n, K]`, as in a linear layer.
    pub fn onnx<T: Element>(weights: &'a [T]) -> Self {
        Self(WeightViews {
            channels_first: true,
            ..Self::new(weights).0
        })
    }

    /// One bias for each output channel: of the output's type where that is a float, or else `i32`.
    pub fn with_bias<T: Element>(mut self, bias: &'a [T]) -> Self {
        self.0.bias = Some(View::new(bias));
        self
    }

    /// One scale for each output channel, which a quantised layer needs. An `nn:` rule also takes one for all.
    pub fn with_scales(mut self, scales: &'a [f32]) -> Self {
        self.0.scales = Some(View::new(scales));
        self
    }

    /// The weight that stands for zero in a quantised `nn:` rule: one for each output channel, or one for all.
    pub fn with_zero_points(mut self, zero_points: &'a [i8]) -> Self {
        self.0.zero_points = Some(View::new(zero_points));
        self
    }
}

impl<'a> From<Weights<'a>> for WeightViews<'a> {
    fn from(weights: Weights<'a>) -> Self {
        weights.0
    }
}

impl<'a> From<WeightViews<'a>> for Weights<'a> {
    fn from(views: WeightViews<'a>) -> Self {
        Self(views)
    }
}
