//! Drops a copy where the steps that write its source can write its destination: a part of a
//! concatenation, or one of the model's outputs.

use super::program::{Program, Step};
use super::view::View;

pub(super) fn drop_copies(program: &mut Program) {
    let mut users = program.users();
    let mut is_kept = vec![true; program.steps.len()];
    // The last first, so that a concatenation has its place before its parts get theirs.
    for at in (0..program.steps.len()).rev() {
        let copy = &program.steps[at];
        if !(copy.op.is_copy() && program.is_whole(&copy.inputs[0])) {
            continue;
        }
        let Some(target) = Rows::of(&copy.inputs[0], &copy.output) else {
            continue;
        };
        let mut others = users[target.from].clone();
        others.retain(|&other| other != at && is_kept[other]);
        let moved = others
            .iter()
            .map(|&other| target.views_of(&program.steps[other]));
        let Some(moved) = moved.collect::<Option<Vec<_>>>() else {
            continue;
        };
        for (&other, mut views) in others.iter().zip(moved) {
            let step = &mut program.steps[other];
            step.output = views.pop().expect("the output is last");
            step.inputs = views;
        }
        users[target.to].extend(others);
        is_kept[at] = false;
    }
    let mut is_kept = is_kept.into_iter();
    program.steps.retain(|_| is_kept.next() == Some(true));
}

/// Where a buffer would lie within another: in runs of `len` elements, `stride` apart.
struct Rows {
    from: usize,
    to: usize,
    offset: usize,
    len: usize,
    stride: usize,
}

impl Rows {
    fn of(source: &View, destination: &View) -> Option<Self> {
        let destination = destination.permuted(&source.order());
        let count = destination.count();
        let mut len = 1;
        for (extent, stride) in destination.long_axes().rev() {
            match stride == len {
                true => len *= extent,
                false => break,
            }
        }
        Some(Self {
            from: source.buffer,
            to: destination.buffer,
            offset: destination.offset,
            len,
            stride: destination.reshaped(&[count / len, len])?.row_stride()?,
        })
    }

    /// A step's views once the buffer has moved, if its kernel takes them.
    fn views_of(&self, step: &Step) -> Option<Vec<View>> {
        let moved = |view: &View| match view.buffer == self.from {
            true => self.moved(view).filter(|view| step.op.takes(view)),
            false => Some(view.clone()),
        };
        let views: Vec<View> = step.views().map(moved).collect::<Option<_>>()?;
        let (output, inputs) = views.split_last()?;
        inputs
            .iter()
            .all(|input| input.buffer != output.buffer)
            .then_some(views)
    }

    fn moved(&self, view: &View) -> Option<View> {
        let place = |at: usize| at / self.len * self.stride + at % self.len;
        // No sum of steps may carry from one run into the next.
        let reach = view
            .long_axes()
            .map(|(extent, stride)| (extent - 1) * (stride % self.len));
        (view.offset % self.len + reach.sum::<usize>() < self.len).then(|| View {
            buffer: self.to,
            dtype: view.dtype,
            offset: self.offset + place(view.offset),
            shape: view.shape.clone(),
            strides: view.strides.iter().map(|&stride| place(stride)).collect(),
        })
    }
}
