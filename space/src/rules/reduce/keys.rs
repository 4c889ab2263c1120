//! The keys of the reductions.

use crate::WorkloadError;
use crate::op::Reduce;
use crate::rules::rule::Rule;
use crate::workload::keys::{Keys, Role};
use crate::workload::line::join;

const MAX_RANK: usize = 8;

pub(crate) const RULES: &[Rule<Reduce>] = &[
    REDUCE_SUM,
    REDUCE_MEAN,
    REDUCE_SUM_BACKWARD,
    REDUCE_MEAN_BACKWARD,
];

const REDUCE_SUM: Rule<Reduce> = Rule {
    name: "reduce_sum",
    version: 1,
    keys: &["shape", "dtype", "axes", "add"],
    read: |keys| read(keys, false, false),
};

const REDUCE_MEAN: Rule<Reduce> = Rule {
    name: "reduce_mean",
    read: |keys| read(keys, true, false),
    ..REDUCE_SUM
};

const REDUCE_SUM_BACKWARD: Rule<Reduce> = Rule {
    name: "reduce_sum_backward",
    version: 1,
    keys: &["shape", "dtype", "axes"],
    read: |keys| read(keys, false, true),
};

const REDUCE_MEAN_BACKWARD: Rule<Reduce> = Rule {
    name: "reduce_mean_backward",
    read: |keys| read(keys, true, true),
    ..REDUCE_SUM_BACKWARD
};

fn read(keys: &mut Keys<'_>, mean: bool, backward: bool) -> Result<Reduce, WorkloadError> {
    let dtype = keys.dtype()?;
    if backward && !dtype.is_float() {
        return Err(keys.refuse("dtype", "a gradient is f32, f16 or bf16"));
    }
    let shape = keys.shape()?;
    if shape.len() > MAX_RANK {
        return Err(keys.refuse(
            "shape",
            format!("a reduction has at most {MAX_RANK} dimensions"),
        ));
    }
    let axes = axes(keys, shape.len())?;
    keys.keep("axes", join(&axes, ","), Role::Kind);
    let add = keys.neutral_number("add", 0.0)?;
    if add != 0.0 && !dtype.is_float() {
        return Err(keys.refuse(
            "add",
            format!("only floats take a constant, and the type is {dtype}"),
        ));
    }
    Ok(Reduce {
        dtype,
        shape,
        axes,
        mean,
        backward,
        add,
    })
}

fn axes(keys: &Keys<'_>, rank: usize) -> Result<Vec<usize>, WorkloadError> {
    let Some(text) = keys.text("axes") else {
        return Ok((0..rank).collect());
    };
    let mut axes = Vec::new();
    for item in text.split(',') {
        let (least, most) = (-(rank as isize), rank as isize - 1);
        let axis = (item.parse::<isize>().ok())
            .filter(|axis| (least..=most).contains(axis))
            .ok_or_else(|| {
                keys.refuse(
                    "axes",
                    format!("`{item}` is not an axis of this shape, from {least} to {most}"),
                )
            })?
            .rem_euclid(rank as isize) as usize;
        if axes.contains(&axis) {
            return Err(keys.refuse("axes", format!("axis {axis} is given twice")));
        }
        axes.push(axis);
    }
    axes.sort_unstable();
    Ok(axes)
}
