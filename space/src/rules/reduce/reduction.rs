//! What sums, means, their gradients and global pooling have in common.

use crate::op::{Fold, Op};
use crate::{Dtype, Layout};

/// What the elements along the reduced axes become.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// Their sum.
    Sum,
    /// Their mean.
    Mean,
    /// The largest.
    Max,
}

/// Neighbouring axes that are all reduced or all kept, as one.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// The product of their extents.
    pub extent: usize,
    /// Whether they are reduced.
    pub reduced: bool,
}

/// An operator that the reduction driver runs.
#[derive(Clone, Debug)]
pub struct Reduction {
    /// What it computes.
    pub statistic: Statistic,
    /// The type of the input.
    pub input: Dtype,
    /// The type of the output.
    pub output: Dtype,
    /// A constant added to each element.
    pub add: f32,
    /// Whether this spreads a gradient.
    pub backward: bool,
    /// Whether its rule is one of pooling.
    pub pooling: bool,
    /// Kept and reduced in turn, outermost first. An extent may be one.
    pub(crate) runs: Vec<Run>,
}

impl Reduction {
    /// `op` as a reduction, where a window is taken to be global.
    pub fn of(op: &Op) -> Self {
        let (input, output) = (op.input(), op.output().dtype());
        let (statistic, add, backward, runs) = match op {
            Op::Reduce(reduce) => {
                let statistic = if reduce.mean {
                    Statistic::Mean
                } else {
                    Statistic::Sum
                };
                (
                    statistic,
                    reduce.add,
                    reduce.backward,
                    runs(&reduce.shape, |axis| reduce.axes.contains(&axis)),
                )
            }
            Op::Window(window) => {
                let statistic = if window.fold == Fold::Max {
                    Statistic::Max
                } else {
                    Statistic::Mean
                };
                let first = if window.layout == Layout::Nchw { 2 } else { 1 };
                (
                    statistic,
                    0.0,
                    false,
                    runs(input.shape(), |axis| {
                        (first..first + window.axes.len()).contains(&axis)
                    }),
                )
            }
        };
        Self {
            statistic,
            input: input.dtype(),
            output,
            add,
            backward,
            pooling: matches!(op, Op::Window(_)),
            runs,
        }
    }

    /// The loops: kept and reduced in turn, outermost first, each of two steps or more.
    pub fn loops(&self) -> Vec<Run> {
        merged(self.runs.iter().copied().filter(|run| run.extent > 1))
    }

    /// The elements of each sum.
    pub fn count(&self) -> usize {
        self.product(true)
    }

    /// The number of sums.
    pub fn kept(&self) -> usize {
        self.product(false)
    }

    fn product(&self, reduced: bool) -> usize {
        self.runs
            .iter()
            .filter(|run| run.reduced == reduced)
            .map(|run| run.extent)
            .product()
    }
}

fn runs(shape: &[usize], reduced: impl Fn(usize) -> bool) -> Vec<Run> {
    merged(shape.iter().enumerate().map(|(axis, &extent)| Run {
        extent,
        reduced: reduced(axis),
    }))
}

fn merged(axes: impl Iterator<Item = Run>) -> Vec<Run> {
    let mut runs: Vec<Run> = axes.collect();
    runs.dedup_by(|axis, run| {
        let alike = axis.reduced == run.reduced;
        run.extent *= if alike { axis.extent } else { 1 };
        alike
    });
    runs
}
