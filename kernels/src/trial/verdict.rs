//! Holds an output against the reference.

use std::ops::Range;

use kerntune_space::Dtype;
use kerntune_space::op::Op;
use twox_hash::XxHash3_64;

use super::Data;
use crate::element::{Elements, with_type};
use crate::{Element, PlanError, Weights, reduce, window};

/// The reference of an output this long is kept. Longer ones are computed again, this many at a time.
const KEPT: usize = 1 << 18;

/// The error allowed in a sum, as a share of the sum of its terms' magnitudes.
pub(crate) const TOLERANCE: f64 = 1e-5;

/// One output of a reference.
#[derive(Clone, Copy)]
pub(crate) struct Expected {
    pub(crate) value: f64,
    /// The error allowed before a float is rounded to its type.
    pub(crate) slack: f64,
}

impl Expected {
    pub(crate) fn exactly(value: f64) -> Self {
        Self { value, slack: 0.0 }
    }

    fn admits<T: Element>(self, found: T) -> bool {
        let found = found.widen();
        // Half a unit in the last place, relative and among the subnormals.
        let (relative, least) = match T::DTYPE {
            Dtype::F32 => (2f64.powi(-24), 2f64.powi(-150)),
            Dtype::F16 => (2f64.powi(-11), 2f64.powi(-25)),
            Dtype::Bf16 => (2f64.powi(-8), 2f64.powi(-134)),
            _ => (0.0, 0.0),
        };
        (found - self.value).abs()
            <= self.slack + (self.value.abs() + self.slack) * relative + least
            || found == T::narrow(self.value).widen()
            || found.is_nan() && self.value.is_nan()
    }
}

/// Why a plan failed its check.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Mismatch {
    /// An output differs from the reference's.
    #[error("output {index} is {found}, and the reference gives {expected}")]
    #[non_exhaustive]
    Value {
        /// The first such element.
        index: usize,
        /// The plan's result.
        found: f64,
        /// The reference's.
        expected: f64,
    },
    /// The plan could not run on the trial's tensors.
    #[error(transparent)]
    Plan(#[from] PlanError),
}

/// What is known of the right output of one shape.
#[derive(Default)]
pub(super) struct Verdicts {
    /// Digests of the outputs that have passed. Most schedules give the same bits.
    passed: Vec<u64>,
    expected: Vec<Expected>,
}

impl Verdicts {
    pub(super) fn judge(
        &mut self,
        op: &Op,
        input: Elements<'_>,
        data: Data,
        weights: Weights<'_>,
        output: Elements<'_>,
    ) -> Result<(), Mismatch> {
        let digest = XxHash3_64::oneshot(output.bytes);
        if self.passed.contains(&digest) {
            return Ok(());
        }
        let len = output.len();
        for start in (0..len).step_by(KEPT) {
            let range = start..len.min(start + KEPT);
            if len > KEPT || self.expected.is_empty() {
                self.expected.clear();
                reference(op, input, data, weights, range.clone(), &mut self.expected);
            }
            with_type!(output.dtype, |T| compare::<T>(
                &bytemuck::cast_slice(output.bytes)[range],
                &self.expected,
                start
            ))?;
        }
        if len > KEPT {
            self.expected = Vec::new();
        }
        self.passed.push(digest);
        Ok(())
    }
}

fn reference(
    op: &Op,
    input: Elements<'_>,
    data: Data,
    weights: Weights<'_>,
    range: Range<usize>,
    to: &mut Vec<Expected>,
) {
    match op {
        Op::Window(window) => window::reference::expect(window, input, weights, range, to),
        Op::Reduce(sum) => reduce::reference::expect(sum, input, data, range, to),
    }
}

fn compare<T: Element>(found: &[T], expected: &[Expected], start: usize) -> Result<(), Mismatch> {
    assert_eq!(found.len(), expected.len());
    match found
        .iter()
        .zip(expected)
        .position(|(&found, expected)| !expected.admits(found))
    {
        None => Ok(()),
        Some(at) => Err(Mismatch::Value {
            index: start + at,
            found: found[at].widen(),
            expected: expected[at].value,
        }),
    }
}
