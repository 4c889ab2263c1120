//! Sums, means and their gradients as their definitions say, in `f64`.

use std::ops::Range;

use kerntune_space::View;
use kerntune_space::internal::op::Reduce;

use crate::Element;
use crate::element::with_type;
use crate::reference::{Data, Expected, Operands, Reference, TOLERANCE};

/// The error of a quotient that is rounded to `f32` on its way to the output, as is its divisor.
const ROUNDING: f64 = 2.0 * f32::EPSILON as f64;
/// Neighbouring outputs are summed together, so that a large input is read in long runs.
const STRIP: usize = 1024;

/// An axis's extent, and its step in the tensor that is read.
type Axis = (usize, usize);

impl Reference for Reduce {
    fn expect(&self, operands: &Operands<'_>, range: Range<usize>, to: &mut Vec<Expected>) {
        expect(self, operands.inputs[0], operands.data, range, to);
    }
}

fn expect(
    reduce: &Reduce,
    input: View<'_>,
    data: Data,
    range: Range<usize>,
    to: &mut Vec<Expected>,
) {
    let divisor = if reduce.mean {
        reduce.count() as f64
    } else {
        1.0
    };
    // The error bound of a long sum would hide a dropped element. These sums have no error.
    let exact =
        reduce.backward || !reduce.dtype.is_float() || data == Data::Whole && reduce.add == 0.0;
    let mut push = |sum: f64, magnitude: f64| {
        let slack = match (exact, reduce.mean) {
            (true, false) => 0.0,
            (true, true) => ROUNDING * sum.abs(),
            (false, _) => TOLERANCE * magnitude,
        };
        to.push(Expected {
            value: sum / divisor,
            slack: slack / divisor,
        });
    };
    with_type!(reduce.dtype, |T| {
        let input: &[T] = bytemuck::cast_slice(input.bytes());
        if reduce.backward {
            gradients(reduce, input, range, &mut push)
        } else {
            sums(reduce, input, range, &mut push)
        }
    });
}

/// The axes of a tensor that has only those which `present` names. The others get a step of zero.
fn axes(reduce: &Reduce, present: impl Fn(usize) -> bool) -> Vec<Axis> {
    let step = |axis: usize| {
        (axis + 1..reduce.shape.len())
            .filter(|&inner| present(inner))
            .map(|inner| reduce.shape[inner])
            .product()
    };
    (0..reduce.shape.len())
        .map(|axis| {
            (
                reduce.shape[axis],
                if present(axis) { step(axis) } else { 0 },
            )
        })
        .collect()
}

fn offset(axes: &[Axis], index: usize) -> usize {
    match *axes {
        [] => 0,
        [(_, step)] => index * step,
        [ref outer @ .., (extent, step)] => offset(outer, index / extent) + index % extent * step,
    }
}

fn for_each_offset(axes: &[Axis], start: usize, visit: &mut impl FnMut(usize)) {
    match *axes {
        [] => visit(start),
        [(extent, step), ref inner @ ..] => {
            (0..extent).for_each(|at| for_each_offset(inner, start + at * step, visit))
        }
    }
}

fn gradients<T: Element>(
    reduce: &Reduce,
    gradient: &[T],
    range: Range<usize>,
    push: &mut impl FnMut(f64, f64),
) {
    let axes = axes(reduce, |axis| !reduce.axes.contains(&axis));
    range.for_each(|index| push(gradient[offset(&axes, index)].widen(), 0.0));
}

/// Pushes each output's sum of terms, and that of their magnitudes.
fn sums<T: Element>(
    reduce: &Reduce,
    input: &[T],
    range: Range<usize>,
    push: &mut impl FnMut(f64, f64),
) {
    let all = axes(reduce, |_| true);
    let only = |reduced: bool| {
        (0..all.len())
            .filter(|axis| reduce.axes.contains(axis) == reduced)
            .map(|axis| all[axis])
            .collect::<Vec<_>>()
    };
    let (kept, mut reduced) = (only(false), only(true));
    // Of the outputs side by side in the input, and the terms side by side, one is a single element.
    let (width, len) = (contiguous(&mut kept.clone()), contiguous(&mut reduced));
    let add = f64::from(reduce.add);
    let accumulate = |sums: &mut [f64], magnitudes: &mut [f64], elements: &[T]| {
        for ((sum, magnitude), x) in sums.iter_mut().zip(magnitudes).zip(elements) {
            *sum += x.widen() + add;
            *magnitude += (x.widen() + add).abs();
        }
    };

    let (mut sums, mut magnitudes) = (vec![0.0; STRIP], vec![0.0; STRIP]);
    let mut index = range.start;
    while index < range.end {
        let outputs = (width - index % width).min(range.end - index).min(STRIP);
        let lanes = (len / 16).clamp(outputs, outputs.max(64));
        let (sums, magnitudes) = (&mut sums[..lanes], &mut magnitudes[..lanes]);
        for_each_offset(&reduced, offset(&kept, index), &mut |at| {
            input[at..][..outputs * len]
                .chunks(lanes)
                .for_each(|elements| accumulate(sums, magnitudes, elements));
        });
        for (sums, magnitudes) in sums
            .chunks_mut(lanes / outputs)
            .zip(magnitudes.chunks_mut(lanes / outputs))
        {
            push(
                sums.iter_mut().map(std::mem::take).sum(),
                magnitudes.iter_mut().map(std::mem::take).sum(),
            );
        }
        index += outputs;
    }
}

/// Takes off the innermost axes that are contiguous together, and gives their length.
fn contiguous(axes: &mut Vec<Axis>) -> usize {
    let mut len = 1;
    while let Some((extent, _)) = axes.pop_if(|&mut (_, step)| step == len) {
        len *= extent;
    }
    len
}
