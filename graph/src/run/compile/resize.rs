//! Nearest and linear resizing, one axis at a time.
//!
//! Positions are computed in `f32`, as in ONNX Runtime, so that a tie falls to the same neighbour.

use kerntune_kernels::internal::Sample;

use super::builder::{Builder, order_for, shape_of};
use crate::run::error::RunError;
use crate::run::view::{View, plain};
use crate::shapes::{Call, NO_INPUT};

pub(super) fn resize(builder: &mut Builder, call: Call, mut view: View) -> Result<View, RunError> {
    let tensor = call.output()?;
    let (shape, order) = (shape_of(tensor), order_for(tensor, &view));
    if shape == view.shape {
        return Ok(view);
    }
    if view.count() == 0 {
        return Err(call.fault("an empty tensor can't be resized").into());
    }
    let mut scales: Vec<f32> = shape
        .iter()
        .zip(&view.shape)
        .map(|(&new, &old)| new as f32 / old as f32)
        .collect();
    if call
        .floats("sizes", 3)?
        .is_none_or(|sizes| sizes.is_empty())
    {
        let axes = call
            .axes(NO_INPUT, view.rank())?
            .unwrap_or_else(|| plain(view.rank()));
        let given = call.floats("scales", 2)?.unwrap_or_default();
        axes.into_iter()
            .zip(given)
            .for_each(|(axis, scale)| scales[axis] = scale as f32);
    }
    // What shrinks comes first. Then the inner axes, so that the largest pass has the longest rows.
    let mut axes: Vec<usize> = order
        .iter()
        .rev()
        .copied()
        .filter(|&axis| scales[axis] != 1.0)
        .collect();
    axes.sort_by_key(|&axis| scales[axis] > 1.0);
    for axis in axes {
        let extents = [view.shape[axis], shape[axis]];
        let samples = (0..shape[axis]).map(|at| {
            sample(
                call,
                position(call, at, scales[axis], extents),
                extents[0] - 1,
            )
        });
        view = builder.resampled(&view, &order, axis, samples.collect());
    }
    Ok(view)
}

/// Where an output lies in the input.
fn position(call: Call, at: usize, scale: f32, [old, new]: [usize; 2]) -> f32 {
    let at = at as f32;
    match call.text("coordinate_transformation_mode") {
        "align_corners" | "pytorch_half_pixel" if new == 1 => 0.0,
        "align_corners" => at * (old - 1) as f32 / (new - 1) as f32,
        "asymmetric" => at / scale,
        "tf_half_pixel_for_nn" => (at + 0.5) / scale,
        _ => (at + 0.5) / scale - 0.5,
    }
}

fn sample(call: Call, position: f32, last: usize) -> Sample {
    let position = position.clamp(0.0, last as f32);
    let (below, fraction) = ((position as usize).min(last), position.fract());
    let goes_up = match (call.text("mode"), call.text("nearest_mode")) {
        _ if below == last || fraction == 0.0 => false,
        ("linear", _) => return Sample::Between(below, below + 1, fraction),
        (_, "floor") => false,
        (_, "ceil") => true,
        (_, "round_prefer_ceil") => fraction >= 0.5,
        _ => fraction > 0.5,
    };
    Sample::At(below + usize::from(goes_up))
}
