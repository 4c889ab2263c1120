//! The operators that give elements another shape. Exports compute shapes with them, so small values are followed too.

use super::call::Rule::One;
use super::call::{Call, Rules};
use super::tensor::{Int, Known, Tensor, axis_of};

pub(super) const RULES: Rules = &[
    ("Reshape", One(reshape)),
    ("Flatten", One(flatten)),
    ("Squeeze", One(squeeze)),
    ("Unsqueeze", One(unsqueeze)),
    ("Transpose", One(transpose)),
    ("Expand", One(expand)),
    ("Tile", One(tile)),
    ("Pad", One(pad)),
    ("DepthToSpace SpaceToDepth", One(move_blocks)),
    ("Col2Im", One(fold_columns)),
];

/// The same elements in another shape.
pub(super) fn viewed(call: Call, input: &Tensor, shape: Vec<Int>) -> Known<Tensor> {
    let mut output = (input.reshaped(shape)?).with_values(|_| input.values().map(<[f64]>::to_vec));
    output.is_feature_map &= output.shape() == input.shape();
    if output.count() != input.count() {
        return Err(call.fault(&format!(
            "{:?} can't be reshaped to {:?}",
            input.shape(),
            output.shape()
        )));
    }
    Ok(output)
}

fn reshape(call: Call) -> Known<Tensor> {
    let (input, mut shape) = (call.input(0)?, call.required_ints("shape", 1)?);
    if !call.flag("allowzero") {
        (shape.iter_mut().zip(input.shape()))
            .filter(|(new, _)| **new == 0)
            .for_each(|(new, old)| *new = *old);
    }
    if let Some(free) = shape.iter().position(|&extent| extent == -1) {
        shape[free] = 1;
        shape[free] = input.count() / input.reshaped(shape.clone())?.count().max(1);
    }
    viewed(call, input, shape)
}

fn flatten(call: Call) -> Known<Tensor> {
    let (input, axis) = (call.input(0)?, call.int("axis", 1));
    let (outer, inner) =
        (input.shape()).split_at(axis_of(axis, input.rank() + usize::from(axis >= 0))?);
    viewed(
        call,
        input,
        vec![outer.iter().product(), inner.iter().product()],
    )
}

fn squeeze(call: Call) -> Known<Tensor> {
    let input = call.input(0)?;
    let axes = call.axes(1, input.rank())?.filter(|axes| !axes.is_empty());
    let goes = |at, extent| axes.as_ref().map_or(extent == 1, |axes| axes.contains(&at));
    let kept = (input.shape().iter().enumerate()).filter(|&(at, &extent)| !goes(at, extent));
    viewed(call, input, kept.map(|(_, &extent)| extent).collect())
}

fn unsqueeze(call: Call) -> Known<Tensor> {
    let input = call.input(0)?;
    let rank = input.rank() + call.required_ints("axes", 1)?.len();
    let mut shape = vec![None; rank];
    for axis in call.axes(1, rank)?.unwrap_or_default() {
        shape[axis] = Some(1);
    }
    let mut extents = input.shape().iter().copied();
    let shape: Option<_> = (shape.iter())
        .map(|extent| extent.or_else(|| extents.next()))
        .collect();
    viewed(
        call,
        input,
        shape.ok_or_else(|| call.fault("an axis repeats"))?,
    )
}

/// The input's axis for each of a `Transpose`'s.
pub(crate) fn permutation(call: Call) -> Known<Vec<usize>> {
    let input = call.input(0)?;
    let order: Vec<usize> = match call.attribute("perm") {
        Some(order) => (order.iter())
            .map(|&axis| axis_of(axis, input.rank()))
            .collect::<Known<_>>()?,
        None => (0..input.rank()).rev().collect(),
    };
    if order.len() != input.rank() || !(0..input.rank()).all(|axis| order.contains(&axis)) {
        return Err(call.fault("`perm` is not an order of the axes"));
    }
    Ok(order)
}

fn transpose(call: Call) -> Known<Tensor> {
    let (input, order) = (call.input(0)?, permutation(call)?);
    let shape = order.iter().map(|&axis| input.shape()[axis]).collect();
    Ok(Tensor::new(input.element, shape)?.with_each(|index| {
        let mut source = index.clone();
        (order.iter().zip(index)).for_each(|(&axis, at)| source[axis] = at);
        input.at(&source)
    }))
}

fn expand(call: Call) -> Known<Tensor> {
    let input = call.input(0)?;
    let shape = call.broadcast(input.shape(), &call.required_ints("shape", 1)?)?;
    Ok(input.reshaped(shape)?.with_each(|index| input.at(&index)))
}

fn tile(call: Call) -> Known<Tensor> {
    let (input, repeats) = (call.input(0)?, call.required_ints("repeats", 1)?);
    if repeats.len() != input.rank() {
        return Err(call.fault("it has no count for each axis"));
    }
    let shape = (input.shape().iter().zip(repeats)).map(|(extent, repeats)| extent * repeats);
    Ok(input.reshaped(shape.collect())?.with_each(|index| {
        let source = (index.iter().zip(input.shape())).map(|(at, extent)| at % extent);
        input.at(&source.collect::<Vec<_>>())
    }))
}

/// What a `Pad` adds before and after each axis.
pub(crate) fn pad_widths(call: Call) -> Known<Vec<[Int; 2]>> {
    let (input, pads) = (call.input(0)?, call.required_ints("pads", 1)?);
    let axes = (call.axes(3, input.rank())?).unwrap_or_else(|| (0..input.rank()).collect());
    if pads.len() != 2 * axes.len() {
        return Err(call.fault("it has no start and end for each axis"));
    }
    let mut widths = vec![[0; 2]; input.rank()];
    (axes.iter().enumerate())
        .for_each(|(at, &axis)| widths[axis] = [pads[at], pads[at + axes.len()]]);
    Ok(widths)
}

fn pad(call: Call) -> Known<Tensor> {
    let (input, widths) = (call.input(0)?, pad_widths(call)?);
    let padded =
        (input.shape().iter().zip(widths)).map(|(extent, [before, after])| before + extent + after);
    input.reshaped(padded.collect())
}

fn move_blocks(call: Call) -> Known<Tensor> {
    let input = call.input(0)?;
    let (&[n, c, h, w], block @ 1..=0xffff) = (input.shape(), call.int("blocksize", 0)) else {
        return Err(call.fault("it needs four axes and a block size"));
    };
    let output = input.reshaped(match call.op() {
        "DepthToSpace" => vec![n, c / (block * block), h * block, w * block],
        _ => vec![n, c * block * block, h / block, w / block],
    })?;
    if output.count() != input.count() {
        return Err(call.fault("the block size doesn't divide the shape"));
    }
    Ok(output)
}

fn fold_columns(call: Call) -> Known<Tensor> {
    let input = call.input(0)?;
    let block = input
        .reshaped(call.required_ints("block_shape", 2)?)?
        .count();
    let leading = vec![input.extent(0)?, input.extent(1)? / block.max(1)];
    input.reshaped([leading, call.required_ints("image_shape", 1)?].concat())
}
