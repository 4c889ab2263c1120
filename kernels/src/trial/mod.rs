//! Seeded tensors on which to check and time a workload's schedules.
//!
//! Each tensor touches a guard page, so a kernel that leaves it faults.

mod data;
mod pages;
mod verdict;

use std::collections::HashMap;
use std::ops::Range;

use kerntune_space::op::Op;
use kerntune_space::{Dtype, Schedule, Target, Workload};

pub use data::Data;
pub use verdict::Mismatch;
pub(crate) use verdict::{Expected, TOLERANCE};

use crate::element::Elements;
use crate::plan::fixed;
use crate::weights::wanted;
use crate::{Plan, PlanError, Tensor, Weights};
use pages::Pages;
use verdict::Verdicts;

/// Every float made of these bytes is a NaN.
const POISON: u8 = 0xff;

/// Why a workload's tensors could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrialError {
    /// The tensors are larger than the memory that is free.
    #[error("its tensors need {:.1} GiB of memory, and {:.1} GiB are available", gibibytes(*.needed), gibibytes(*.available))]
    #[non_exhaustive]
    Memory {
        /// The bytes of the tensors.
        needed: u64,
        /// The bytes that are free.
        available: u64,
    },
    /// The shape to turn to is outside the trial's ranges.
    #[error("`{0}` is not one of the trial's shapes")]
    Shape(Workload),
    /// The workload has no kernel.
    #[error(transparent)]
    Plan(#[from] PlanError),
}

fn gibibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 30)
}

/// Checks that the tensors of a workload, at the top of its ranges, fit in the memory that is free now.
pub fn fits(workload: &Workload) -> Result<(), TrialError> {
    let op = workload
        .op()
        .ok_or_else(|| PlanError::NotBuiltIn(workload.rule().to_owned()))?;
    // Constants are widened to be packed, and again for the reference.
    let constants: usize = wanted(op)
        .into_iter()
        .flatten()
        .map(|(dtype, len)| len * (dtype.bytes() + 12))
        .sum();
    let (needed, available) = (
        (sizes(op).iter().sum::<usize>() + constants) as u64,
        pages::available(),
    );
    if needed <= available {
        Ok(())
    } else {
        Err(TrialError::Memory { needed, available })
    }
}

/// The bytes of the input and the output.
fn sizes(op: &Op) -> [usize; 2] {
    [
        op.stored_input_len() * op.input().dtype().bytes(),
        op.output().bytes(),
    ]
}

/// One set of tensors for a workload, and what is known of their right output.
pub struct Trial {
    whole: Workload,
    data: Data,
    seed: u64,
    input: Pages,
    output: Pages,
    scratch: Option<Pages>,
    shape: Shape,
    /// The other shapes of a range that have been turned to.
    earlier: HashMap<Workload, Shape>,
}

/// One shape's share of the tensors.
struct Shape {
    workload: Workload,
    input: (Dtype, Range<usize>),
    output: (Dtype, Range<usize>),
    constants: [Option<Tensor>; 3],
    verdicts: Verdicts,
}

impl Shape {
    fn new(
        workload: Workload,
        data: Data,
        seed: u64,
        tensors: [&Pages; 2],
    ) -> Result<Self, PlanError> {
        let op = fixed(&workload)?;
        let [input, output] = [0, 1].map(|i| placed(data, sizes(op)[i], tensors[i]));
        Ok(Self {
            input: (op.input().dtype(), input),
            output: (op.output().dtype(), output),
            constants: data::constants(op, data, seed),
            verdicts: Verdicts::default(),
            workload,
        })
    }
}

/// Where `bytes` lie so as to touch the guard page that `data` names.
fn placed(data: Data, bytes: usize, pages: &Pages) -> Range<usize> {
    let room = pages.bytes().len();
    if data == Data::Whole {
        0..bytes
    } else {
        room - bytes..room
    }
}

fn weights(constants: &[Option<Tensor>; 3]) -> Weights<'_> {
    let [taps, bias, scales] = constants
        .each_ref()
        .map(|tensor| tensor.as_ref().map(Tensor::elements));
    Weights {
        taps,
        bias,
        scales,
        channels_first: false,
    }
}

impl Trial {
    /// Makes the tensors. For a range they are those of its largest shape, which is also the one to start on.
    pub fn new(workload: &Workload, data: Data, seed: u64) -> Result<Self, TrialError> {
        fits(workload)?;
        let top: Vec<u64> = workload
            .extents()
            .iter()
            .map(|extent| *extent.end())
            .collect();
        let top = workload
            .with_extents(&top)
            .map_err(|_| TrialError::Shape(workload.clone()))?;
        let op = fixed(&top)?;
        let [input, output] =
            sizes(op).map(|bytes| Pages::new(bytes).ok_or(PlanError::Memory(bytes)));
        let (mut input, output) = (input?, output?);
        data::fill_input(op, data, seed, input.bytes_mut());
        let shape = Shape::new(top, data, seed, [&input, &output])?;
        Ok(Self {
            whole: workload.clone(),
            data,
            seed,
            input,
            output,
            scratch: None,
            shape,
            earlier: HashMap::new(),
        })
    }

    /// Turns to another shape of the range, on the same memory.
    pub fn reshape(&mut self, workload: &Workload) -> Result<(), TrialError> {
        if *workload == self.shape.workload {
            return Ok(());
        }
        let shape = match self.earlier.remove(workload) {
            Some(shape) => shape,
            None if !self.whole.contains(workload) => {
                return Err(TrialError::Shape(workload.clone()));
            }
            None => Shape::new(
                workload.clone(),
                self.data,
                self.seed,
                [&self.input, &self.output],
            )?,
        };
        let left = std::mem::replace(&mut self.shape, shape);
        self.earlier.insert(left.workload.clone(), left);
        Ok(())
    }

    /// Plans `schedule` for the shape that the trial has turned to, with the trial's weights.
    pub fn plan(&self, schedule: &Schedule, target: &Target) -> Result<Plan, PlanError> {
        Plan::new(&self.shape.workload, schedule, target, self.weights())
    }

    pub(crate) fn weights(&self) -> Weights<'_> {
        weights(&self.shape.constants)
    }

    /// Runs `plan` on a poisoned output and scratch memory, and holds the result against the reference.
    pub fn check(&mut self, plan: &Plan) -> Result<(), Mismatch> {
        self.output_mut().fill(POISON);
        scratch(&mut self.scratch, self.data, plan)?.fill(POISON);
        self.try_run(plan)?;
        self.judge()
    }

    /// The shape that the trial has turned to.
    pub fn workload(&self) -> &Workload {
        &self.shape.workload
    }

    /// The input, for a kernel that runs elsewhere.
    pub fn input(&self) -> &[u8] {
        &self.input.bytes()[self.shape.input.1.clone()]
    }

    /// The weights, the bias and the scales, where the rule has them.
    pub fn constants(&self) -> &[Option<Tensor>; 3] {
        &self.shape.constants
    }

    /// Where such a kernel's result goes before it is [judged](Self::judge).
    pub fn output_mut(&mut self) -> &mut [u8] {
        &mut self.output.bytes_mut()[self.shape.output.1.clone()]
    }

    /// Holds the output against the reference.
    pub fn judge(&mut self) -> Result<(), Mismatch> {
        let Shape {
            workload,
            input,
            output,
            constants,
            verdicts,
        } = &mut self.shape;
        let input = Elements {
            dtype: input.0,
            bytes: &self.input.bytes()[input.1.clone()],
        };
        let output = Elements {
            dtype: output.0,
            bytes: &self.output.bytes()[output.1.clone()],
        };
        verdicts.judge(
            fixed(workload)?,
            input,
            self.data,
            weights(constants),
            output,
        )
    }

    /// The call to time.
    ///
    /// # Panics
    /// Where [`check`](Self::check) would fail for another reason than the result.
    pub fn run(&mut self, plan: &Plan) {
        self.try_run(plan)
            .expect("the plan was made for this trial");
    }

    fn try_run(&mut self, plan: &Plan) -> Result<(), PlanError> {
        let Shape { input, output, .. } = &self.shape;
        let input = Elements {
            dtype: input.0,
            bytes: &self.input.bytes()[input.1.clone()],
        };
        plan.run_erased(
            input,
            output.0,
            &mut self.output.bytes_mut()[output.1.clone()],
            scratch(&mut self.scratch, self.data, plan)?,
        )
    }

    /// Drops the tensors, and the plan's weights, from every cache.
    pub fn evict(&self, plan: &Plan) {
        pages::evict(self.input());
        pages::evict(&self.output.bytes()[self.shape.output.1.clone()]);
        pages::evict(plan.constants());
    }
}

/// Exactly as much scratch memory as `plan` asks for.
fn scratch<'a>(
    pages: &'a mut Option<Pages>,
    data: Data,
    plan: &Plan,
) -> Result<&'a mut [u8], PlanError> {
    let bytes = plan.scratch_bytes();
    if bytes == 0 {
        return Ok(&mut []);
    }
    let pages = match pages.take().filter(|pages| pages.bytes().len() >= bytes) {
        Some(enough) => pages.insert(enough),
        None => pages.insert(
            (bytes as u64 <= pages::available())
                .then(|| Pages::new(bytes))
                .flatten()
                .ok_or(PlanError::Memory(bytes))?,
        ),
    };
    let range = placed(data, bytes, pages);
    Ok(&mut pages.bytes_mut()[range])
}
