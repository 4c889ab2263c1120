//! What sums, means, their gradients and global pooling have in common.

use crate::op::{Fold, Reduce, Window};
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
    /// Whether this broadcasts a gradient.
    pub backward: bool,
    /// Whether its rule is one of pooling.
    pub pooling: bool,
    /// Kept and reduced in turn, outermost first. An extent may be one.
    pub(crate) runs: Vec<Run>,
}

impl From<&Reduce> for Reduction {
    fn from(reduce: &Reduce) -> Self {
        Self {
            statistic: if reduce.mean {
                Statistic::Mean
            } else {
                Statistic::Sum
            },
            input: reduce.dtype,
            output: reduce.output().dtype(),
            add: reduce.add,
            backward: reduce.backward,
            pooling: false,
            runs: runs(&reduce.shape, |axis| reduce.axes.contains(&axis)),
        }
    }
}

/// The window is taken to be global.
impl From<&Window> for Reduction {
    fn from(window: &Window) -> Self {
        let first = if window.layout == Layout::Nchw { 2 } else { 1 };
        let spatial = first..first + window.axes.len();
        Self {
            statistic: if window.fold == Fold::Max {
                Statistic::Max
            } else {
                Statistic::Mean
            },
            input: window.dtype,
            output: window.dtype,
            add: 0.0,
            backward: false,
            pooling: true,
            runs: runs(window.input().shape(), |axis| spatial.contains(&axis)),
        }
    }
}

impl Reduction {
    /// The loops: kept and reduced in turn, outermost first, each of two steps or more.
    pub fn loops(&self) -> Vec<Run> {
        merged(self.runs.iter().copied().filter(|run| run.extent > 1))
    }

    /// The contiguous axis, even where its extent is one.
    pub(super) fn innermost(&self) -> Run {
        self.runs[self.runs.len() - 1]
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
