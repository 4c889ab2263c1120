//! Lays a convolution's constants out as its shader reads them.

use kerntune_space::internal::WeightViews;
use kerntune_space::{Dtype, TensorSpec, View, Weights};

use crate::GpuError;

/// A row of output channels for each tap, and one more for the bias. Empty where `spec`, the
/// workload's weights, is `None`.
pub(crate) fn packed(weights: Weights<'_>, spec: Option<TensorSpec>) -> Result<Vec<f32>, GpuError> {
    let given = WeightViews::from(weights);
    let unused = |name| GpuError::Tensor {
        name,
        cause: "are of no use to this rule".into(),
    };
    if given.scales.is_some() {
        return Err(unused("scales"));
    }
    let Some(spec) = spec else {
        return given
            .taps
            .or(given.bias)
            .map_or(Ok(Vec::new()), |_| Err(unused("weights")));
    };
    let (channels, zeros) = (spec.row_len(), vec![0.0_f32; spec.row_len()]);
    let taps = floats(
        "weights",
        given.taps.unwrap_or(View::new::<f32>(&[])),
        spec.len(),
    )?;
    let bias = floats("bias", given.bias.unwrap_or(View::new(&zeros)), channels)?;
    let per_channel = taps.len() / channels;
    let tap = |at: usize| match given.channels_first {
        true => taps[at % channels * per_channel + at / channels],
        false => taps[at],
    };
    Ok((0..taps.len())
        .map(tap)
        .chain(bias.iter().copied())
        .collect())
}

fn floats<'a>(name: &'static str, view: View<'a>, wanted: usize) -> Result<&'a [f32], GpuError> {
    let cause = match (view.dtype(), view.bytes().len() / 4) {
        (Dtype::F32, found) if found == wanted => return Ok(bytemuck::cast_slice(view.bytes())),
        (Dtype::F32, found) => format!("must be {wanted} elements, not {found}"),
        (other, _) => format!("must be f32, not {other}"),
    };
    Err(GpuError::Tensor { name, cause })
}
