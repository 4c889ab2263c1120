//! The constant tensors of a convolution, as the caller holds them.

use kerntune_space::TensorSpec;

use crate::GpuError;

/// The constants of a workload, in the host's memory. A plan copies them to the device.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Weights<'a> {
    taps: Option<&'a [f32]>,
    bias: Option<&'a [f32]>,
    channels_first: bool,
}

impl<'a> Weights<'a> {
    /// For the rules that have none.
    pub fn none() -> Self {
        Self::default()
    }

    /// Weights as `[kernel…, output channels]`.
    pub fn new(weights: &'a [f32]) -> Self {
        Self {
            taps: Some(weights),
            ..Self::default()
        }
    }

    /// Weights as ONNX and PyTorch hold them: `[output channels, 1, kernel…]`.
    pub fn onnx(weights: &'a [f32]) -> Self {
        Self {
            channels_first: true,
            ..Self::new(weights)
        }
    }

    /// One bias for each output channel.
    pub fn with_bias(self, bias: &'a [f32]) -> Self {
        Self {
            bias: Some(bias),
            ..self
        }
    }

    /// A row of output channels for each tap, and one more for the bias. Empty where `spec`, the
    /// workload's weights, is `None`.
    pub(crate) fn packed(self, spec: Option<TensorSpec>) -> Result<Vec<f32>, GpuError> {
        let refuse = |name, cause: String| Err(GpuError::Tensor { name, cause });
        let (spec, taps) = match (spec, self.taps.or(self.bias)) {
            (None, None) => return Ok(Vec::new()),
            (None, Some(_)) => return refuse("weights", "are of no use to this rule".into()),
            (Some(spec), _) => (spec, self.taps.unwrap_or_default()),
        };
        let channels = spec.shape()[spec.shape().len() - 1];
        let bias = self
            .bias
            .map_or_else(|| vec![0.0; channels], <[f32]>::to_vec);
        for (name, found, wanted) in [
            ("weights", taps.len(), spec.len()),
            ("bias", bias.len(), channels),
        ] {
            if found != wanted {
                return refuse(name, format!("must be {wanted} elements, not {found}"));
            }
        }
        let per_channel = taps.len() / channels;
        let tap = |at: usize| match self.channels_first {
            true => taps[at % channels * per_channel + at / channels],
            false => taps[at],
        };
        Ok((0..taps.len()).map(tap).chain(bias).collect())
    }
}
