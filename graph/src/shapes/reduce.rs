//! The operators that reduce axes.

use super::call::Rule::{Many, One};
use super::call::{Call, Rules};
use super::tensor::{Known, Tensor, axis_of};
use crate::element::ElementType;

pub(super) const RULES: Rules = &[
    (
        "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum \
         ReduceSumSquare ms.QLinearReduceMean",
        One(reduction),
    ),
    (
        "GlobalAveragePool GlobalLpPool GlobalMaxPool ms.QLinearGlobalAveragePool",
        One(global_pool),
    ),
    ("ArgMax ArgMin", One(position)),
    ("TopK", Many(top)),
];

/// The axes that a `Reduce` operator folds.
pub(crate) fn reduced_axes(call: Call) -> Known<Vec<usize>> {
    let rank = call.input(0)?.rank();
    Ok(match call.axes(1, rank)? {
        Some(axes) if !axes.is_empty() => axes,
        _ if call.flag("noop_with_empty_axes") => Vec::new(),
        _ => (0..rank).collect(),
    })
}

fn reduced(input: &Tensor, axes: &[usize], keep: bool) -> Known<Tensor> {
    let extent = |(at, &extent)| {
        if axes.contains(&at) {
            keep.then_some(1)
        } else {
            Some(extent)
        }
    };
    input.reshaped(
        input
            .shape()
            .iter()
            .enumerate()
            .filter_map(extent)
            .collect(),
    )
}

fn reduction(call: Call) -> Known<Tensor> {
    let input = call.input(0)?;
    let output = reduced(input, &reduced_axes(call)?, call.int("keepdims", 1) != 0)?;
    // One value fits only an output that has just one.
    Ok(output.with_values(|_| {
        let values = input.values()?.iter().copied();
        Some(vec![match call.op() {
            "ReduceProd" => values.product(),
            "ReduceSum" => values.sum(),
            "ReduceMax" => values.reduce(f64::max)?,
            "ReduceMin" => values.reduce(f64::min)?,
            _ => return None,
        }])
    }))
}

fn global_pool(call: Call) -> Known<Tensor> {
    let (input, last) = (call.input(0)?, usize::from(call.flag("channels_last")));
    let axes: Vec<_> = (2..input.rank()).map(|axis| axis - last).collect();
    Ok(reduced(input, &axes, true)?.feature_map(last == 0))
}

fn position(call: Call) -> Known<Tensor> {
    let input = call.input(0)?;
    let axis = axis_of(call.int("axis", 0), input.rank())?;
    Ok(reduced(input, &[axis], call.int("keepdims", 1) != 0)?.retyped(ElementType::I64))
}

fn top(call: Call) -> Known<Vec<Tensor>> {
    let values = (call.input(0)?).with_extent(call.int("axis", -1), call.required_int("k", 1)?)?;
    Ok(vec![values.clone(), values.retyped(ElementType::I64)])
}
