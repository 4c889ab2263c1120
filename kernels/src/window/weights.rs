//! A convolution's weights by tap and channel, and what a plan must know of their values.

use kerntune_space::Dtype;
use kerntune_space::internal::WeightViews;
use kerntune_space::internal::op::{Depthwise, Window};

use crate::PlanError;
use crate::element::to_f64;

pub(super) struct Taps {
    weights: Vec<f64>,
    /// Empty where there is none.
    bias: Vec<f64>,
    tap_step: usize,
    channel_step: usize,
}

impl Taps {
    pub(super) fn new(window: &Window, views: WeightViews<'_>) -> Self {
        let [weights, bias] =
            [views.taps, views.bias].map(|view| view.map(to_f64).unwrap_or_default());
        let (tap_step, channel_step) = match views.channels_first {
            true => (1, window.taps()),
            false => (window.out_channels(), 1),
        };
        Self {
            weights,
            bias,
            tap_step,
            channel_step,
        }
    }

    pub(super) fn weight(&self, tap: usize, channel: usize) -> f64 {
        self.weights[tap * self.tap_step + channel * self.channel_step]
    }

    pub(super) fn bias(&self, channel: usize) -> f64 {
        self.bias.get(channel).copied().unwrap_or(0.0)
    }

    pub(super) fn are_finite(&self) -> bool {
        self.weights.iter().all(|weight| weight.is_finite())
    }

    /// Refuses a quantised convolution whose sum some input would take past an `i32`.
    ///
    /// Each term can be zero, so a sum of some of them lies within the bounds of the whole.
    pub(super) fn check_sums(&self, window: &Window, conv: Depthwise) -> Result<(), PlanError> {
        let bytes = if window.dtype == Dtype::I8 {
            [-128, 127]
        } else {
            [0, 255]
        };
        let inputs = bytes.map(|byte| f64::from(byte - conv.in_zero));
        let wraps = |&channel: &usize| {
            let (mut least, mut most) = (self.bias(channel), self.bias(channel));
            for tap in 0..window.taps() {
                let [a, b] = inputs.map(|x| x * self.weight(tap, channel));
                (least, most) = (least + a.min(b), most + a.max(b));
            }
            least < i32::MIN.into() || most > i32::MAX.into()
        };
        match (0..window.out_channels()).find(wraps) {
            Some(channel) => Err(PlanError::Overflow(channel)),
            None => Ok(()),
        }
    }
}
