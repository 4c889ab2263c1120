//! The operators that pick elements, or join tensors.

use super::call::Rule::{Many, One};
use super::call::{Call, Rules};
use super::tensor::{Int, Known, Tensor, axis_of};
use crate::element::ElementType;

pub(super) const RULES: Rules = &[
    (
        "Concat",
        One(|call| concat(call, &call.inputs()?, call.int("axis", 1))),
    ),
    ("ms.QLinearConcat", One(quantised_concat)),
    ("Split", Many(split)),
    ("Slice", One(slice)),
    ("Gather", One(|call| gather(call, call.int("axis", 0)))),
    (
        "GatherElements",
        One(|call| call.input(0)?.reshaped(call.input(1)?.shape().to_vec())),
    ),
    ("GatherND", One(gather_slices)),
    ("ms.GatherBlockQuantized", One(gather_quantised)),
    ("Shape", One(shape)),
    ("Size", One(size)),
];

pub(super) fn concat(call: Call, inputs: &[&Tensor], along: Int) -> Known<Tensor> {
    let first = inputs
        .first()
        .ok_or_else(|| call.fault("it joins nothing"))?;
    let axis = axis_of(along, first.rank())?;
    let fits = |input: &&Tensor| {
        input.rank() == first.rank()
            && (0..first.rank()).all(|at| at == axis || input.shape()[at] == first.shape()[at])
    };
    if !inputs.iter().all(fits) {
        return Err(call.fault("the shapes of its inputs differ"));
    }
    let output = first.with_extent(along, inputs.iter().map(|input| input.shape()[axis]).sum())?;
    let output = output.feature_map(inputs.iter().any(|input| input.is_feature_map));
    Ok(output.with_each(|mut index| {
        for input in inputs {
            if index[axis] < input.shape()[axis] {
                return input.at(&index);
            }
            index[axis] -= input.shape()[axis];
        }
        None
    }))
}

/// After the output's scale and zero point, each tensor comes with its own.
fn quantised_concat(call: Call) -> Known<Tensor> {
    let inputs: Vec<_> = call.inputs()?.into_iter().skip(2).step_by(3).collect();
    Ok(concat(call, &inputs, call.int("axis", 1))?.mapped(|_| None))
}

fn split(call: Call) -> Known<Vec<Tensor>> {
    let extent = call.input(0)?.extent(call.int("axis", 0))?;
    let count = call.node.outputs.len().max(1) as Int;
    let most = (extent + count - 1) / count;
    let even = || {
        (0..count)
            .map(|part| most.min(extent - part * most))
            .collect()
    };
    let sizes = call.ints("split", 1)?.filter(|sizes| !sizes.is_empty());
    parts(call, &sizes.unwrap_or_else(even))
}

/// The first input, cut along the node's `axis`.
pub(super) fn parts(call: Call, sizes: &[Int]) -> Known<Vec<Tensor>> {
    let (input, along) = (call.input(0)?, call.int("axis", 0));
    let (axis, extent) = (axis_of(along, input.rank())?, input.extent(along)?);
    if sizes.iter().sum::<Int>() != extent {
        return Err(call.fault(&format!("its parts don't add up to {extent}")));
    }
    let mut end = 0;
    let part = |&size: &Int| {
        end += size;
        Ok(input.with_extent(along, size)?.with_each(|mut index| {
            index[axis] += end - size;
            input.at(&index)
        }))
    };
    sizes.iter().map(part).collect()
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

/// For each axis of a `Slice`'s input: the first index, the step, and how many it takes.
pub(crate) fn slice_walks(call: Call) -> Known<Vec<[Int; 3]>> {
    let input = call.input(0)?;
    let (starts, ends) = (
        call.required_ints("starts", 1)?,
        call.required_ints("ends", 2)?,
    );
    let axes = (call.axes(3, input.rank())?)
        .unwrap_or_else(|| (0..input.rank()).take(starts.len()).collect());
    let steps = (call.ints("steps", 4)?).unwrap_or_else(|| vec![1; starts.len()]);
    if [ends.len(), axes.len(), steps.len()] != [starts.len(); 3] || steps.contains(&0) {
        return Err(call.fault("its starts, ends, axes and steps don't agree"));
    }
    let mut walks: Vec<_> = input.shape().iter().map(|&extent| [0, 1, extent]).collect();
    for (at, &axis) in axes.iter().enumerate() {
        let (first, count) = sliced(input.shape()[axis], starts[at], ends[at], steps[at]);
        walks[axis] = [first, steps[at], count];
    }
    Ok(walks)
}

fn slice(call: Call) -> Known<Tensor> {
    let (input, walks) = (call.input(0)?, slice_walks(call)?);
    let shape = walks.iter().map(|&[.., count]| count).collect();
    Ok(input.reshaped(shape)?.with_each(|index| {
        let source = (index.iter().zip(&walks)).map(|(at, [first, step, _])| first + at * step);
        input.at(&source.collect::<Vec<_>>())
    }))
}

fn gather(call: Call, axis: Int) -> Known<Tensor> {
    let (input, indices) = (call.input(0)?, call.input(1)?);
    let axis = axis_of(axis, input.rank())?;
    let shape = [
        &input.shape()[..axis],
        indices.shape(),
        &input.shape()[axis + 1..],
    ];
    Ok(input.reshaped(shape.concat())?.with_each(|index| {
        let (own, inner) = index[axis..].split_at(indices.rank());
        let at = indices.at(own)? as Int;
        let at = if at < 0 { at + input.shape()[axis] } else { at };
        input.at(&[&index[..axis], &[at], inner].concat())
    }))
}

fn gather_slices(call: Call) -> Known<Tensor> {
    let (input, indices) = (call.input(0)?, call.input(1)?);
    let taken = usize::try_from(call.int("batch_dims", 0) + indices.extent(-1)?).ok();
    let inner = (taken.and_then(|taken| input.shape().get(taken..)))
        .ok_or_else(|| call.fault("its indices name too many axes"))?;
    Tensor::new(
        input.element,
        [&indices.shape()[..indices.rank() - 1], inner].concat(),
    )
}

/// A table of bytes may hold several elements in each.
fn gather_quantised(call: Call) -> Known<Tensor> {
    let output = gather(call, call.int("gather_axis", 0))?;
    let packed = match output.element {
        ElementType::U8 => 8 / call.int("bits", 4).max(1),
        _ => 1,
    };
    Ok(output
        .with_extent(-1, output.extent(-1)? * packed)?
        .retyped(call.input(2)?.element))
}

fn shape(call: Call) -> Known<Tensor> {
    let extents = call.input(0)?.shape();
    let rank = extents.len() as Int;
    let (first, count) = sliced(rank, call.int("start", 0), call.int("end", rank), 1);
    let taken = extents.iter().skip(first as usize).take(count as usize);
    Tensor::list(
        ElementType::I64,
        taken.map(|&extent| extent as f64).collect(),
    )
}

fn size(call: Call) -> Known<Tensor> {
    let count = call.input(0)?.count() as f64;
    Ok(Tensor::new(ElementType::I64, Vec::new())?.with_each(|_| Some(count)))
}
