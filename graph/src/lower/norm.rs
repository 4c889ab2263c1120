//! The layers of softmax and the norms.

use std::ops::Range;

use kerntune_space::{Dtype, Layout, Workload};

use super::draft::{Draft, sizes};
use crate::fuse::{Epilogue, Kernel};
use crate::shapes::{Call, Int, Known, axis_of};

/// The axes that make up a row.
pub(crate) fn row_axes(call: Call) -> Known<Range<usize>> {
    let (rank, is_softmax) = (call.input(0)?.rank(), call.kind() == "Softmax");
    // Older operator sets flatten a softmax's input from its axis on, as the norms do.
    let is_old = is_softmax && call.scope.opset < 13;
    let first = axis_of(call.int("axis", if is_old { 1 } else { -1 }), rank)?;
    Ok(first..if is_softmax && !is_old {
        first + 1
    } else {
        rank
    })
}

pub(super) fn norm(call: Call, _: Layout) -> Known<Draft> {
    let (input, axes) = (call.input(0)?, row_axes(call)?);
    if input.element.dtype()? != Dtype::F32 && call.node.quantised.is_none() {
        return Err("its rule takes only f32".into());
    }
    if call.node.outputs[1..].iter().any(|name| !name.is_empty()) {
        return Err("it also gives its statistics".into());
    }
    let len: Int = input.shape()[axes.clone()].iter().product();
    for at in (1..call.node.inputs.len()).filter(|&at| call.has_input(at)) {
        let tensor = call.input(at)?;
        let is_row = tensor.count() == 1
            || tensor.count() == len && tensor.shape().ends_with(&input.shape()[axes.clone()]);
        if !(tensor.is_constant && is_row) {
            return Err("its scale or bias is not one constant row".into());
        }
    }
    let (shape, epsilon) = (
        sizes([input.count() / len.max(1), len])?,
        call.float("epsilon", 1e-5) as f32,
    );
    let builder = match call.kind() {
        "Softmax" => return Ok(Workload::softmax(&shape).into()),
        "LayerNormalization" => Workload::layer_norm(&shape, epsilon),
        _ => Workload::rms_norm(&shape, epsilon),
    };
    Ok(Draft {
        epilogue: (axes.len() == 1).then(|| (Epilogue::new(Kernel::Norm, true), 1)),
        ..builder.into()
    })
}
