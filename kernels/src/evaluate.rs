//! One call from plain logical tensors to a result, for tools that don't know their types in advance.

use bytemuck::Zeroable;
use kerntune_space::internal::op::{Op, Window};
use kerntune_space::{Schedule, Target, View, Workload};

use crate::element::{Tensor, try_filled, with_type};
use crate::error::expect;
use crate::plan::fixed;
use crate::{Plan, PlanError, Rayon, Weights};

/// Plans and runs `schedule` once, on the tensors that [`Workload::inputs`] lists. An input that the
/// workload stores in blocks is given plain.
pub fn evaluate(
    workload: &Workload,
    schedule: &Schedule,
    target: &Target,
    inputs: &[Tensor],
    weights: Weights<'_>,
) -> Result<Tensor, PlanError> {
    let op = fixed(workload)?;
    let (logical, dtype) = (op.input(), op.output().dtype());
    let input = inputs.first().ok_or(PlanError::Missing("input"))?;
    expect("input", input.view(), logical.dtype(), logical.len())?;
    let mut output = zeros(dtype, op.output().len())?;
    let plan = Plan::new(workload, schedule, target, weights)?;
    let mut blocked = None;
    if let Op::Window(window) = op
        && let Some(block) = window.block
    {
        let blocked = blocked.insert(zeros(logical.dtype(), plan.input_len())?);
        store_in_blocks(window, block, input.view(), blocked.view_mut().into_bytes());
    }
    let mut scratch =
        try_filled(0, plan.scratch_bytes()).ok_or(PlanError::Memory(plan.scratch_bytes()))?;
    let inputs = [blocked.as_ref().unwrap_or(input)]
        .into_iter()
        .chain(&inputs[1..]);
    let inputs: Vec<_> = inputs.map(Tensor::view).collect();
    plan.run_with(&inputs, output.view_mut(), &mut scratch, &Rayon)?;
    Ok(output)
}

fn zeros(dtype: kerntune_space::Dtype, len: usize) -> Result<Tensor, PlanError> {
    with_type!(dtype, |T| try_filled(T::zeroed(), len).map(Tensor::from))
        .ok_or(PlanError::Memory(len * dtype.bytes()))
}

fn store_in_blocks(window: &Window, block: [usize; 3], plain: View<'_>, blocked: &mut [u8]) {
    let size = plain.dtype().bytes();
    let (rows, columns, stored) = (
        window.axes[0].input,
        window.axes[1].input,
        window.stored_shape(),
    );
    for (i, pixel) in plain.bytes().chunks(window.channels * size).enumerate() {
        let (image, y, x) = (i / (rows * columns), i / columns % rows, i % columns);
        for (c, run) in pixel.chunks(block[2] * size).enumerate() {
            let index = [
                image,
                y / block[0],
                x / block[1],
                c,
                y % block[0],
                x % block[1],
                0,
            ];
            let at = index
                .iter()
                .zip(&stored)
                .fold(0, |at, (index, extent)| at * extent + index);
            blocked[at * size..][..run.len()].copy_from_slice(run);
        }
    }
}
