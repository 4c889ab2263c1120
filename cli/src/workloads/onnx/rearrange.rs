//! The operators that only move elements. Exports compute shapes with them, so small values are followed too.

use super::call::Call;
use super::infer::broadcast;
use super::tensor::{ElementType, Int, Known, Tensor, axis_of};

pub(super) fn output(call: Call) -> Known<Tensor> {
    let operator: fn(Call, &Tensor) -> Known<Tensor> =
        match call.node.op.as_str() {
            "Reshape" => reshape,
            "Flatten" => flatten,
            "Squeeze" => squeeze,
            "Unsqueeze" => unsqueeze,
            "Transpose" => transpose,
            "Concat" => concat,
            "Slice" => slice,
            "Gather" => gather,
            "Shape" => shape,
            "Size" => |_, input| {
                Ok(Tensor::new(ElementType::I64, Vec::new())?
                    .with_each(|_| Some(input.count() as f64)))
            },
            "Expand" => expand,
            "Tile" => tile,
            "Pad" => pad,
            "Range" => range,
            "DepthToSpace" | "SpaceToDepth" => move_blocks,
            _ => return Err(call.fault("shapes are not inferred through this operator")),
        };
    operator(call, call.input(0)?)
}

/// The same elements in another shape.
fn viewed(call: Call, input: &Tensor, shape: Vec<Int>) -> Known<Tensor> {
    let mut output = input
        .reshaped(shape)?
        .with_values(|_| input.values().map(<[f64]>::to_vec));
    output.is_feature_map &= output.shape() == input.shape();
    if output.count() == input.count() {
        Ok(output)
    } else {
        Err(call.fault(&format!(
            "{:?} can't be reshaped to {:?}",
            input.shape(),
            output.shape()
        )))
    }
}

fn reshape(call: Call, input: &Tensor) -> Known<Tensor> {
    let mut shape = call.required_ints("shape", 1)?;
    if call.int("allowzero", 0) == 0 {
        shape
            .iter_mut()
            .zip(input.shape())
            .filter(|(new, _)| **new == 0)
            .for_each(|(new, old)| *new = *old);
    }
    if let Some(free) = shape.iter().position(|&extent| extent == -1) {
        shape[free] = 1;
        shape[free] = input.count() / input.reshaped(shape.clone())?.count().max(1);
    }
    viewed(call, input, shape)
}

fn flatten(call: Call, input: &Tensor) -> Known<Tensor> {
    let axis = call.int("axis", 1);
    let (outer, inner) = input
        .shape()
        .split_at(axis_of(axis, input.rank() + usize::from(axis >= 0))?);
    viewed(
        call,
        input,
        vec![outer.iter().product(), inner.iter().product()],
    )
}

fn squeeze(call: Call, input: &Tensor) -> Known<Tensor> {
    let axes = call.axes(1, input.rank())?;
    let goes = |at, extent| axes.as_ref().map_or(extent == 1, |axes| axes.contains(&at));
    let kept = input
        .shape()
        .iter()
        .enumerate()
        .filter(|&(at, &extent)| !goes(at, extent));
    viewed(call, input, kept.map(|(_, &extent)| extent).collect())
}

fn unsqueeze(call: Call, input: &Tensor) -> Known<Tensor> {
    let rank = input.rank() + call.required_ints("axes", 1)?.len();
    let axes = call.axes(1, rank)?.unwrap_or_default();
    let mut extents = input.shape().iter().copied();
    let shape = (0..rank).map(|at| {
        if axes.contains(&at) {
            Some(1)
        } else {
            extents.next()
        }
    });
    viewed(
        call,
        input,
        shape
            .collect::<Option<_>>()
            .ok_or_else(|| call.fault("an axis repeats"))?,
    )
}

fn transpose(call: Call, input: &Tensor) -> Known<Tensor> {
    let order: Vec<usize> = match call.attribute("perm") {
        Some(order) => order
            .iter()
            .map(|&axis| axis_of(axis, input.rank()))
            .collect::<Known<_>>()?,
        None => (0..input.rank()).rev().collect(),
    };
    if order.len() != input.rank() || !(0..input.rank()).all(|axis| order.contains(&axis)) {
        return Err(call.fault("`perm` is not an order of the axes"));
    }
    let output = Tensor::new(
        input.element,
        order.iter().map(|&axis| input.shape()[axis]).collect(),
    )?;
    Ok(output.with_each(|index| {
        let mut source = index.clone();
        order
            .iter()
            .zip(index)
            .for_each(|(&axis, at)| source[axis] = at);
        input.at(&source)
    }))
}

fn with_extent(input: &Tensor, axis: usize, extent: Int) -> Vec<Int> {
    let mut shape = input.shape().to_vec();
    shape[axis] = extent;
    shape
}

fn concat(call: Call, first: &Tensor) -> Known<Tensor> {
    let (inputs, axis) = (call.inputs()?, axis_of(call.int("axis", 1), first.rank())?);
    if inputs.iter().any(|input| {
        input.rank() != first.rank() || with_extent(input, axis, 0) != with_extent(first, axis, 0)
    }) {
        return Err(call.fault("the shapes of its inputs differ"));
    }
    let mut output = first.reshaped(with_extent(
        first,
        axis,
        inputs.iter().map(|input| input.shape()[axis]).sum(),
    ))?;
    output.is_feature_map = inputs.iter().any(|input| input.is_feature_map);
    Ok(output.with_each(|mut index| {
        for input in &inputs {
            if index[axis] < input.shape()[axis] {
                return input.at(&index);
            }
            index[axis] -= input.shape()[axis];
        }
        None
    }))
}

pub(super) fn split(call: Call) -> Known<Vec<Tensor>> {
    let input = call.input(0)?;
    let axis = axis_of(call.int("axis", 0), input.rank())?;
    let (extent, parts) = (input.shape()[axis], call.node.outputs.len().max(1) as Int);
    let most = (extent + parts - 1) / parts;
    let sizes = call.ints("split", 1)?.unwrap_or_else(|| {
        (0..parts)
            .map(|part| most.min(extent - part * most))
            .collect()
    });
    if sizes.iter().sum::<Int>() != extent {
        return Err(call.fault(&format!("the parts {sizes:?} don't add up to {extent}")));
    }
    let part = |at: usize| {
        Ok(input
            .reshaped(with_extent(input, axis, sizes[at]))?
            .with_each(|mut index| {
                index[axis] += sizes[..at].iter().sum::<Int>();
                input.at(&index)
            }))
    };
    (0..sizes.len()).map(part).collect()
}

/// The first index of a slice of `extent`, and how many it takes.
fn sliced(extent: Int, start: Int, end: Int, step: Int) -> (Int, Int) {
    let [start, end] = [start, end].map(|at| if at < 0 { at + extent } else { at });
    let (start, end) = match step {
        1.. => (start.clamp(0, extent), end.clamp(0, extent)),
        _ => (start.max(0).min(extent - 1), end.clamp(-1, extent - 1)),
    };
    (start, ((end - start + step - step.signum()) / step).max(0))
}

fn slice(call: Call, input: &Tensor) -> Known<Tensor> {
    let (starts, ends) = (
        call.required_ints("starts", 1)?,
        call.required_ints("ends", 2)?,
    );
    let axes = call
        .axes(3, input.rank())?
        .unwrap_or_else(|| (0..input.rank()).take(starts.len()).collect());
    let steps = call
        .ints("steps", 4)?
        .unwrap_or_else(|| vec![1; starts.len()]);
    if [ends.len(), axes.len(), steps.len()] != [starts.len(); 3] || steps.contains(&0) {
        return Err(call.fault("its starts, ends, axes and steps don't agree"));
    }
    let mut shape = input.shape().to_vec();
    let mut walks = vec![(0, 1); input.rank()];
    for (at, &axis) in axes.iter().enumerate() {
        let (first, count) = sliced(input.shape()[axis], starts[at], ends[at], steps[at]);
        (shape[axis], walks[axis]) = (count, (first, steps[at]));
    }
    Ok(input.reshaped(shape)?.with_each(|index| {
        input.at(&index
            .iter()
            .zip(&walks)
            .map(|(at, (first, step))| first + at * step)
            .collect::<Vec<_>>())
    }))
}

fn gather(call: Call, input: &Tensor) -> Known<Tensor> {
    let (indices, axis) = (call.input(1)?, axis_of(call.int("axis", 0), input.rank())?);
    let shape = [
        &input.shape()[..axis],
        indices.shape(),
        &input.shape()[axis + 1..],
    ]
    .concat();
    Ok(input.reshaped(shape)?.with_each(|index| {
        let (own, inner) = index[axis..].split_at(indices.rank());
        let at = indices.at(own)? as Int;
        input.at(&[
            &index[..axis],
            &[if at < 0 { at + input.shape()[axis] } else { at }],
            inner,
        ]
        .concat())
    }))
}

fn shape(call: Call, input: &Tensor) -> Known<Tensor> {
    let rank = input.rank() as Int;
    let (first, count) = sliced(rank, call.int("start", 0), call.int("end", rank), 1);
    Tensor::list(
        ElementType::I64,
        input
            .shape()
            .iter()
            .skip(first as usize)
            .take(count as usize)
            .map(|&e| e as f64)
            .collect(),
    )
}

fn expand(call: Call, input: &Tensor) -> Known<Tensor> {
    let shape = broadcast(call, input.shape(), &call.required_ints("shape", 1)?)?;
    Ok(input.reshaped(shape)?.with_each(|index| input.at(&index)))
}

fn tile(call: Call, input: &Tensor) -> Known<Tensor> {
    let repeats = call.required_ints("repeats", 1)?;
    if repeats.len() != input.rank() {
        return Err(call.fault("it has no count for each axis"));
    }
    input.reshaped(
        input
            .shape()
            .iter()
            .zip(repeats)
            .map(|(extent, repeats)| extent * repeats)
            .collect(),
    )
}

fn pad(call: Call, input: &Tensor) -> Known<Tensor> {
    let pads = call.required_ints("pads", 1)?;
    let axes = call
        .axes(3, input.rank())?
        .unwrap_or_else(|| (0..input.rank()).collect());
    if pads.len() != 2 * axes.len() {
        return Err(call.fault("it has no start and end for each axis"));
    }
    let mut shape = input.shape().to_vec();
    axes.iter()
        .enumerate()
        .for_each(|(at, &axis)| shape[axis] += pads[at] + pads[at + axes.len()]);
    input.reshaped(shape)
}

fn range(call: Call, first: &Tensor) -> Known<Tensor> {
    let scalar = |name, at| {
        call.floats(name, at)?
            .and_then(|values| values.first().copied())
            .ok_or_else(|| call.fault("a bound is missing"))
    };
    let (start, limit, delta) = (
        scalar("start", 0)?,
        scalar("limit", 1)?,
        scalar("delta", 2)?,
    );
    let count = ((limit - start) / delta).ceil().max(0.0) as Int;
    Ok(first
        .reshaped(vec![count])?
        .with_each(|index| Some(start + index[0] as f64 * delta)))
}

fn move_blocks(call: Call, input: &Tensor) -> Known<Tensor> {
    let (&[n, c, h, w], block @ 1..=0xffff) = (input.shape(), call.int("blocksize", 0)) else {
        return Err(call.fault("it needs four axes and a block size"));
    };
    let shape = match call.node.op.as_str() {
        "DepthToSpace" => vec![n, c / (block * block), h * block, w * block],
        _ => vec![n, c * block * block, h / block, w / block],
    };
    let output = input.reshaped(shape)?;
    if output.count() == input.count() {
        Ok(output)
    } else {
        Err(call.fault("the block size doesn't divide the shape"))
    }
}
