//! Computes a workload once, on tensors in `.npy` files.

use std::io::Write;
use std::path::Path;

use kerntune_kernels::PlanError;
use kerntune_kernels::internal::Tensor;
use kerntune_space::internal::op::Op;
use kerntune_space::internal::{WeightViews, WorkloadDetails};
use kerntune_space::{Schedule, Target, TensorSpec, Workload};

use crate::device;
use crate::npy::{self, Npy, NpyError};

/// Why a workload could not be computed. A tensor is named by its flag in `kerntune run`.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct RunError(String);

impl RunError {
    fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

/// The result of [`run`].
pub struct Computed {
    tensor: Tensor,
    spec: TensorSpec,
}

impl Computed {
    /// Writes it as a `.npy` file.
    pub fn write(&self, file: impl Write) -> Result<(), RunError> {
        npy::write(file, &self.tensor, self.spec.shape()).map_err(RunError::new)
    }
}

/// Runs `schedule` in this process. `files` has the workload's inputs and constants, each by its name.
pub fn run(
    workload: &Workload,
    schedule: &Schedule,
    target: &Target,
    files: &[(&str, &Path)],
) -> Result<Computed, RunError> {
    let Some(op) = workload.op().filter(|_| !workload.is_range()) else {
        return Err(RunError::new(PlanError::Range(workload.clone())));
    };
    let (inputs, constants) = (op.inputs(), op.constants().named());
    let constants: Vec<_> = constants
        .into_iter()
        .filter_map(|(name, spec)| Some((name, spec?)))
        .collect();
    let wanted = || inputs.iter().chain(&constants).map(|&(name, _)| name);
    let is_given = |name| files.iter().any(|&(given, _)| given == name);
    if let Some((name, _)) = files
        .iter()
        .find(|(given, _)| wanted().all(|name| name != *given))
    {
        return Err(RunError(format!("`{workload}` takes no {}", flag(name))));
    }
    if let Some(name) =
        wanted().find(|&name| !matches!(name, "bias" | "zero_points") && !is_given(name))
    {
        return Err(RunError(format!("`{workload}` needs --{name}")));
    }

    let mut channels_first = false;
    let mut read = |specs: &[(&str, TensorSpec)], name: &str| {
        let spec = specs.iter().find(|(known, _)| *known == name);
        let Some(((_, spec), (_, path))) = spec.zip(files.iter().find(|(given, _)| *given == name))
        else {
            return Ok(None);
        };
        let mut tensor = || -> Result<Tensor, NpyError> {
            let file = Npy::open(path)?;
            let onnx = onnx_shape(workload, spec.shape())
                .filter(|onnx| name == "weights" && onnx != spec.shape() && file.has_shape(onnx));
            channels_first |= onnx.is_some();
            let takes_one = matches!((op, name), (Op::Quantised(_), "scales" | "zero_points"));
            let one = Some(file.shape()).filter(|shape| takes_one && matches!(shape[..], [] | [1]));
            file.read(
                spec.dtype(),
                onnx.or(one).as_deref().unwrap_or(spec.shape()),
            )
        };
        let named = |error| RunError(format!("{} {}: {error}", flag(name), path.display()));
        tensor().map(Some).map_err(named)
    };
    let tensors = inputs
        .iter()
        .filter_map(|(name, _)| read(&inputs, name).transpose());
    let tensors = tensors.collect::<Result<Vec<_>, _>>()?;
    let [taps, bias, scales, zero_points] = op
        .constants()
        .named()
        .map(|(name, _)| read(&constants, name));
    let (taps, bias, scales, zero_points) = (taps?, bias?, scales?, zero_points?);
    let weights = WeightViews {
        taps: taps.as_ref().map(Tensor::view),
        bias: bias.as_ref().map(Tensor::view),
        scales: scales.as_ref().map(Tensor::view),
        zero_points: zero_points.as_ref().map(Tensor::view),
        channels_first,
    };
    let tensor = device::evaluate(workload, schedule, target, &tensors, weights.into());
    Ok(Computed {
        tensor: tensor.map_err(RunError::new)?,
        spec: op.output(),
    })
}

fn flag(tensor: &str) -> String {
    format!("--{}", tensor.replace('_', "-"))
}

/// The shape in which ONNX holds a convolution's weights: `[filters, channels / groups, kernel…]`.
fn onnx_shape(workload: &Workload, ours: &[usize]) -> Option<Vec<usize>> {
    match (workload.rule(), ours) {
        ("depthwise_conv", [kernel @ .., filters]) => Some([&[*filters, 1], kernel].concat()),
        ("nn:conv", [kernel @ .., channels, filters]) => {
            Some([&[*filters, *channels], kernel].concat())
        }
        _ => None,
    }
}
