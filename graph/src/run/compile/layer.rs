//! The step of a layer, with its tensors as its kernel wants them.

use kerntune_kernels::internal::Combine;
use kerntune_space::internal::op::Epilogue;
use kerntune_space::{Dtype, Layout};

use super::builder::{Builder, shape_of};
use super::moves::{unviewed, viewed};
use super::weights::{Packings, fold};
use super::{attention, quantised};
use crate::fuse::{Effect, Flow};
use crate::lower::{Addend, Fused, addend, reduction_order, row_axes};
use crate::run::error::RunError;
use crate::run::program::Op;
use crate::run::view::{View, channels_last, inverse, plain};
use crate::shapes::{Call, reduced_axes};

pub(super) fn emit(
    builder: &mut Builder,
    flow: &Flow,
    layer: &Fused,
    packings: &Packings,
) -> Result<(), RunError> {
    let (head, workload) = (flow.call(layer.head), &layer.workload);
    builder.nodes = vec![layer.head];
    if head.node.op.ends_with("Attention") {
        let output = attention::emit(builder, head, workload)?;
        builder.define(&head.node.outputs[0], output);
        return Ok(());
    }
    let (shape, [input_order, order]) = (shape_of(head.output()?), orders(head)?);
    let specs = workload.inputs();
    let input = match specs[0].1.dtype() {
        Dtype::F32 => quantised::floats(builder, head, 0)?,
        _ => builder.input(head, 0)?,
    };
    let mut views = vec![input.permuted(&input_order)];
    views.extend(
        residual(builder, flow, layer)?.map(|view| view.broadcast(&shape).permuted(&order)),
    );
    if specs.len() != views.len() {
        return Err(head.fault("its weights are no constant").into());
    }
    let inputs = views
        .into_iter()
        .zip(specs)
        .map(|(view, (_, spec))| builder.rows(view, spec.shape()))
        .collect();

    let spec = workload.output().expect("a layer's rule is built in");
    let rows = builder.inner(spec.dtype(), spec.shape(), &plain(spec.shape().len()));
    builder.nodes = layer.nodes().collect();
    builder.push(
        Op::Layer(
            workload.clone(),
            fold(builder.graph, flow, layer, packings)?,
        ),
        inputs,
        rows.clone(),
    );
    if layer.siblings.is_empty() {
        return finish(
            builder,
            flow,
            layer,
            View::dense(rows.buffer, rows.dtype, &shape, &order),
        );
    }
    let mut start = 0;
    for member in layer.members() {
        let shape = shape_of(flow.call(member.head).output()?);
        let filters = start..start + shape.iter().product::<usize>() / rows.shape[0];
        start = filters.end;
        let own = builder.reshaped(rows.sliced(1, filters), &shape);
        finish(builder, flow, member, own)?;
    }
    Ok(())
}

/// Takes the output of a layer's first node to that of its last.
fn finish(
    builder: &mut Builder,
    flow: &Flow,
    layer: &Fused,
    mut output: View,
) -> Result<(), RunError> {
    let head = flow.call(layer.head);
    if addend(head)? == Addend::Apart {
        let operands = [output.clone(), builder.input(head, 2)?];
        output = builder.inner(Dtype::F32, &output.shape, &plain(output.rank()));
        builder.elementwise((Combine::Add, Epilogue::default()), &operands, &output);
    }
    for found in layer
        .matches
        .iter()
        .filter(|found| found.effects == [Effect::View])
    {
        output = viewed(builder, flow.call(found.last()), output)?;
    }
    let name = &flow.call(layer.last()).node.outputs[0];
    match head
        .node
        .quantised
        .as_deref()
        .filter(|_| head.quantised_layer().is_none())
    {
        Some(own) => quantised::finish(
            builder,
            name,
            own,
            layer.workload.inputs()[0].1.dtype(),
            output,
        ),
        None => builder.define(name, output),
    }
    Ok(())
}

/// The axes of the node's input and of its output, in the order of the workload's.
fn orders(head: Call) -> Result<[Vec<usize>; 2], RunError> {
    let (input, output) = (head.input(0)?, head.output()?);
    Ok(match head.kind() {
        "Gemm" if head.flag("transA") => [vec![1, 0], plain(2)],
        "Gemm" | "MatMul" => [plain(input.rank()), plain(output.rank())],
        op if op == "Softmax" || op.ends_with("Normalization") => {
            let (mut order, row) = (plain(input.rank()), row_axes(head)?);
            order.sort_by_key(|axis| row.contains(axis));
            [order.clone(), order]
        }
        "ReduceMean" | "ReduceSum" => {
            let (order, reduced) = (reduction_order(input, Layout::Nhwc), reduced_axes(head)?);
            let is_kept = |axis: &usize| output.rank() == input.rank() || !reduced.contains(axis);
            let kept: Vec<usize> = order.iter().copied().filter(is_kept).collect();
            // Undoing the sorting of the kept axes numbers them from 0.
            [order, inverse(&inverse(&kept))]
        }
        _ => [channels_last(input.rank()), channels_last(output.rank())],
    })
}

/// What the layer adds to its sums, with the axes of its first node's output.
fn residual(builder: &mut Builder, flow: &Flow, layer: &Fused) -> Result<Option<View>, RunError> {
    let head = flow.call(layer.head);
    if addend(head)? == Addend::Residual {
        return builder.input(head, 2).map(Some);
    }
    let Some(place) = layer
        .matches
        .iter()
        .position(|found| found.effects == [Effect::Residual])
    else {
        return Ok(None);
    };
    let (sum, earlier) = (
        flow.call(layer.matches[place].last()),
        &layer.matches[..place],
    );
    let tail = &earlier
        .last()
        .map_or(head, |found| flow.call(found.last()))
        .node
        .outputs[0];
    let other = builder.input(sum, usize::from(sum.node.inputs[0] == *tail))?;
    let mut view = other.broadcast(&shape_of(sum.output()?));
    for found in earlier
        .iter()
        .rev()
        .filter(|found| found.effects == [Effect::View])
    {
        view = unviewed(builder, flow.call(found.last()), view)?;
    }
    Ok(Some(view))
}

/// A node that could start a layer, but has no workload at this shape.
pub(super) fn without_kernel(
    builder: &mut Builder,
    call: Call,
    reason: &str,
) -> Result<(), RunError> {
    let (op, shape) = (call.kind(), shape_of(call.output()?));
    let sums_nothing = op.starts_with("Reduce") && call.input(0)?.count() == 0
        || op.ends_with("Attention") && call.input(2)?.count() == 0;
    if !sums_nothing {
        return Err(call.fault(reason).into());
    }
    // ONNX leaves the mean of nothing open, and ONNX Runtime gives 0.
    let encoding = call
        .node
        .quantised
        .as_ref()
        .and_then(|own| own.output.as_ref());
    let (dtype, zero) = encoding.map_or((Dtype::F32, 0), |own| (own.dtype(), own.zero()));
    let (zero, output) = (
        builder.scalar(dtype, zero.into()),
        builder.inner(dtype, &shape, &plain(shape.len())),
    );
    builder.copy(&zero, &output);
    builder.define(&call.node.outputs[0], output);
    Ok(())
}
