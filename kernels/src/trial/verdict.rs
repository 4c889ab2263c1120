//! Holds an output against the reference.

use std::collections::HashMap;
use std::ops::Range;

use kerntune_space::{Element, View};
use twox_hash::XxHash3_64;

use crate::PlanError;
use crate::element::with_type;
use crate::reference::{Expected, Operands, Reference};

/// The reference of an output this long is kept. Longer ones are computed again, this many at a time.
const KEPT: usize = 1 << 18;
/// Every float made of these bytes is a NaN.
pub(super) const POISON: u8 = 0xff;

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
pub(super) struct Verdicts {
    /// The outputs that are checked, if not all are.
    sample: Option<Vec<Range<usize>>>,
    /// Digests of the outputs that have passed. Most schedules give the same bits.
    passed: Vec<u64>,
    /// For each error tile.
    expected: HashMap<[usize; 3], Vec<Expected>>,
}

impl Verdicts {
    pub(super) fn new(reference: &dyn Reference) -> Self {
        Self {
            sample: reference.sample(),
            passed: Vec::new(),
            expected: HashMap::new(),
        }
    }

    pub(super) fn judge(
        &mut self,
        reference: &dyn Reference,
        operands: &Operands<'_>,
        output: View<'_>,
    ) -> Result<(), Mismatch> {
        with_type!(output.dtype(), |T| {
            let output: &[T] = bytemuck::cast_slice(output.bytes());
            match self.sample {
                Some(_) => self.judge_sample(reference, operands, output),
                None => self.judge_all(reference, operands, output),
            }
        })
    }

    fn judge_all<T: Element>(
        &mut self,
        reference: &dyn Reference,
        operands: &Operands<'_>,
        output: &[T],
    ) -> Result<(), Mismatch> {
        let seed = operands
            .error_tile
            .iter()
            .fold(0, |seed, &extent| seed << 8 | extent as u64);
        let digest = XxHash3_64::oneshot_with_seed(seed, bytemuck::cast_slice(output));
        if self.passed.contains(&digest) {
            return Ok(());
        }
        let (len, mut passing) = (output.len(), Vec::new());
        let expected = if len > KEPT {
            &mut passing
        } else {
            self.expected.entry(operands.error_tile).or_default()
        };
        for start in (0..len).step_by(KEPT) {
            let range = start..len.min(start + KEPT);
            if len > KEPT || expected.is_empty() {
                expected.clear();
                reference.expect(operands, range.clone(), expected);
            }
            compare(output, range, expected)?;
        }
        self.passed.push(digest);
        Ok(())
    }

    /// Checks the sample, and any other output that is NaN, as one is that was never written.
    fn judge_sample<T: Element>(
        &mut self,
        reference: &dyn Reference,
        operands: &Operands<'_>,
        output: &[T],
    ) -> Result<(), Mismatch> {
        const CHUNK: usize = 256;
        let expect = |ranges: &[Range<usize>]| {
            let mut expected = Vec::new();
            reference.expect_each(operands, ranges, &mut expected);
            expected
        };
        let sample = self.sample.as_deref().unwrap_or_default();
        let expected = self
            .expected
            .entry(operands.error_tile)
            .or_insert_with(|| expect(sample));
        let mut expected = &expected[..];
        for range in sample {
            compare(output, range.clone(), &expected[..range.len()])?;
            expected = &expected[range.len()..];
        }
        for (chunk, start) in output.chunks(CHUNK).zip((0..).step_by(CHUNK)) {
            if chunk.iter().fold(false, |any, x| any | x.widen().is_nan()) {
                let range = start..start + chunk.len();
                compare(output, range.clone(), &expect(&[range]))?;
            }
        }
        Ok(())
    }
}

fn compare<T: Element>(
    output: &[T],
    range: Range<usize>,
    expected: &[Expected],
) -> Result<(), Mismatch> {
    assert_eq!(range.len(), expected.len());
    match range
        .zip(expected)
        .find(|&(index, expected)| !expected.admits(output[index]))
    {
        None => Ok(()),
        Some((index, expected)) => Err(Mismatch::Value {
            index,
            found: output[index].widen(),
            expected: expected.value,
        }),
    }
}
