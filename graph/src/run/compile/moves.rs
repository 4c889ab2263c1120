//! The nodes that only pick and arrange elements.

use kerntune_kernels::internal::Sample;

use super::builder::{Builder, order_for, shape_of};
use super::resize::resize;
use crate::run::error::RunError;
use crate::run::view::{View, inverse};
use crate::shapes::{Call, Int, axis_of, pad_widths, permutation, slice_walks};

/// The steps of such a node. It moves the bytes behind a tensor where it can, and leaves their function for later.
pub(super) fn emit(builder: &mut Builder, call: Call) -> Result<(), RunError> {
    let op = call.node.op.as_str();
    if op == "Concat" {
        let parts = (0..call.node.inputs.len()).map(|at| builder.input(call, at));
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        let output = concat(builder, call, &parts)?;
        builder.define(&call.node.outputs[0], output);
        return Ok(());
    }
    call.input(0)?;
    let (mut coded, mut filling) = (builder.coded(&call.node.inputs[0])?, 0.0);
    if op == "Pad" && matches!(call.text("mode"), "" | "constant") {
        let value = call
            .floats("value", 2)?
            .and_then(|values| values.first().copied())
            .unwrap_or(0.0);
        let byte = coded
            .as_ref()
            .and_then(|coded| coded.byte_for(value as f32));
        (coded, filling) = (coded.filter(|_| byte.is_some()), byte.unwrap_or(value));
    }
    coded.take_if(|_| call.text("mode") == "linear");
    let input = match &coded {
        Some(coded) => coded.bytes.clone(),
        None => builder.input(call, 0)?,
    };
    let outputs = match op {
        "Split" => split(call, &input)?,
        "Expand" => vec![input.broadcast(&shape_of(call.output()?))],
        "Gather" => vec![gather(builder, call, &input)?],
        "Pad" => vec![pad(builder, call, input, filling)?],
        "Resize" => vec![resize(builder, call, input)?],
        "Slice" => vec![slice(builder, call, input)?],
        _ => vec![viewed(builder, call, input)?],
    };
    for (name, view) in call.node.outputs.iter().zip(outputs) {
        match &coded {
            Some(coded) => builder.define_coded(name, coded.moved(view)),
            None => builder.define(name, view),
        }
    }
    Ok(())
}

/// The output of a node that gives its input another shape or order of axes.
pub(super) fn viewed(builder: &mut Builder, call: Call, input: View) -> Result<View, RunError> {
    match call.node.op.as_str() {
        "Transpose" => Ok(input.permuted(&permutation(call)?)),
        "Cast" | "Dropout" | "Flatten" | "Identity" | "Reshape" | "Squeeze" | "Unsqueeze" => {
            Ok(builder.reshaped(input, &shape_of(call.output()?)))
        }
        _ => Err(call.fault("kerntune does not run this operator").into()),
    }
}

/// The input from which such a node would make `output`.
pub(super) fn unviewed(builder: &mut Builder, call: Call, output: View) -> Result<View, RunError> {
    Ok(match call.node.op.as_str() {
        "Transpose" => output.permuted(&inverse(&permutation(call)?)),
        _ => builder.reshaped(output, &shape_of(call.input(0)?)),
    })
}

fn split(call: Call, input: &View) -> Result<Vec<View>, RunError> {
    let mut parts = Vec::new();
    let (axis, mut end) = (axis_of(call.int("axis", 0), input.rank())?, 0);
    for name in &call.node.outputs {
        let part = call
            .scope
            .get(name)
            .ok_or_else(|| call.fault("a part has no name"))?;
        let start = end;
        end += part.shape()[axis] as usize;
        parts.push(input.sliced(axis, start..end));
    }
    Ok(parts)
}

fn slice(builder: &mut Builder, call: Call, mut view: View) -> Result<View, RunError> {
    for (axis, [first, step, count]) in slice_walks(call)?.into_iter().enumerate() {
        view = if step > 0 {
            view.stepped(axis, [first, step, count].map(|number| number as usize))
        } else {
            let samples = (0..count).map(|at| Sample::At((first + at * step) as usize));
            builder.resampled(&view, &view.order(), axis, samples.collect())
        };
    }
    Ok(view)
}

/// One index of an axis.
fn gather(builder: &mut Builder, call: Call, input: &View) -> Result<View, RunError> {
    let axis = axis_of(call.int("axis", 0), input.rank())?;
    let at = axis_of(call.required_int("indices", 1)?, input.shape[axis]);
    let at = at.map_err(|_| call.fault("its index is outside its input"))?;
    Ok(builder.reshaped(input.sliced(axis, at..at + 1), &shape_of(call.output()?)))
}

pub(super) fn concat(builder: &mut Builder, call: Call, parts: &[View]) -> Result<View, RunError> {
    let (tensor, largest) = (call.output()?, parts.iter().max_by_key(|part| part.count()));
    let output = builder.inner(
        parts[0].dtype,
        &shape_of(tensor),
        &order_for(tensor, largest.unwrap_or(&parts[0])),
    );
    let (axis, mut start) = (axis_of(call.int("axis", 1), output.rank())?, 0);
    for part in parts {
        builder.copy(part, &output.sliced(axis, start..start + part.shape[axis]));
        start += part.shape[axis];
    }
    Ok(output)
}

fn pad(builder: &mut Builder, call: Call, mut view: View, filling: f64) -> Result<View, RunError> {
    let (tensor, widths) = (call.output()?, pad_widths(call)?);
    // A negative width crops, and does so first.
    for (axis, &[before, after]) in widths.iter().enumerate() {
        let extent = view.shape[axis] as Int;
        let [start, end] = [-before, extent + after].map(|at| at.clamp(0, extent) as usize);
        view = view.sliced(axis, start..end.max(start));
    }
    let (shape, order) = (shape_of(tensor), order_for(tensor, &view));
    let before = |axis: usize| widths[axis][0].clamp(0, shape[axis] as Int) as usize;
    let mode = call.text("mode");
    if let "" | "constant" = mode {
        let (value, output) = (
            builder.scalar(view.dtype, filling),
            builder.inner(view.dtype, &shape, &order),
        );
        let mut inside = output.clone();
        for axis in order {
            let own = before(axis)..before(axis) + view.shape[axis];
            builder.copy(&value, &inside.sliced(axis, 0..own.start));
            builder.copy(&value, &inside.sliced(axis, own.end..shape[axis]));
            inside = inside.sliced(axis, own);
        }
        builder.copy(&view, &inside);
        return Ok(output);
    }
    if view.count() == 0 {
        return Err(call.fault("an empty tensor has no edge to repeat").into());
    }
    for &axis in order.iter().rev() {
        let last = view.shape[axis] as Int - 1;
        let source = |at: Int| match mode {
            "edge" => at.clamp(0, last),
            "wrap" => at.rem_euclid(last + 1),
            _ => last - (at.rem_euclid((2 * last).max(1)) - last).abs(),
        };
        if shape[axis] != view.shape[axis] {
            let samples = (0..shape[axis])
                .map(|at| Sample::At(source(at as Int - before(axis) as Int) as usize));
            view = builder.resampled(&view, &order, axis, samples.collect());
        }
    }
    Ok(view)
}
