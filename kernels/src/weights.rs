//! The constant tensors of a convolution, as the caller holds them.

use kerntune_space::Dtype;
use kerntune_space::op::{Fold, Op};

use crate::element::Elements;
use crate::error::expect;
use crate::{Element, PlanError};

/// The constants of a workload. A plan copies them, in the order that its loops read.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Weights<'a> {
    pub(crate) taps: Option<Elements<'a>>,
    pub(crate) bias: Option<Elements<'a>>,
    pub(crate) scales: Option<Elements<'a>>,
    pub(crate) channels_first: bool,
}

impl<'a> Weights<'a> {
    /// For the rules that have none.
    pub fn none() -> Self {
        Self::default()
    }

    /// Weights as `[kernel…, output channels]`: of the input's type where that is a float, or else `i8`.
    pub fn new<T: Element>(weights: &'a [T]) -> Self {
        Self {
            taps: Some(Elements::new(weights)),
            ..Self::default()
        }
    }

    /// Weights as ONNX and PyTorch hold them: `[output channels, 1, kernel…]`.
    pub fn onnx<T: Element>(weights: &'a [T]) -> Self {
        Self {
            channels_first: true,
            ..Self::new(weights)
        }
    }

    /// One bias for each output channel: of the input's type where that is a float, or else `i32`.
    pub fn with_bias<T: Element>(self, bias: &'a [T]) -> Self {
        Self {
            bias: Some(Elements::new(bias)),
            ..self
        }
    }

    /// One scale for each output channel, which a quantised convolution needs.
    pub fn with_scales(self, scales: &'a [f32]) -> Self {
        Self {
            scales: Some(Elements::new(scales)),
            ..self
        }
    }

    pub(crate) fn check(&self, op: &Op) -> Result<(), PlanError> {
        let given = [
            ("weights", self.taps),
            ("bias", self.bias),
            ("scales", self.scales),
        ];
        for ((name, tensor), wanted) in given.into_iter().zip(wanted(op)) {
            match (tensor, wanted) {
                (Some(tensor), Some((dtype, len))) => expect(name, tensor, dtype, len)?,
                (Some(_), None) => return Err(PlanError::Unused(name)),
                (None, Some(_)) if name != "bias" => return Err(PlanError::Missing(name)),
                (None, _) => {}
            }
        }
        let scales = self.scales.map(Elements::to_f64).unwrap_or_default();
        scales
            .iter()
            .position(|scale| !scale.is_finite())
            .map_or(Ok(()), |at| Err(PlanError::Scale(at)))
    }
}

/// The type and length of the weights, the bias and the scales, where `op` has them.
pub(crate) fn wanted(op: &Op) -> [Option<(Dtype, usize)>; 3] {
    match op {
        Op::Window(window) if matches!(window.fold, Fold::Depthwise(_)) => {
            let (float, channels) = (window.dtype.is_float(), window.out_channels());
            [
                window
                    .weights()
                    .map(|weights| (weights.dtype(), weights.len())),
                Some((if float { window.dtype } else { Dtype::I32 }, channels)),
                (!float).then_some((Dtype::F32, channels)),
            ]
        }
        _ => [None; 3],
    }
}
