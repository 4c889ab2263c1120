//! Seeded tensors on which to check and time a workload's schedules.
//!
//! Each tensor touches a guard page, so a kernel that leaves it faults.

mod data;
mod pages;
mod verdict;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use kerntune_space::internal::WorkloadDetails;
use kerntune_space::internal::op::Op;
use kerntune_space::{Dtype, Schedule, Target, View, ViewMut, Weights, Workload};

pub use crate::reference::Data;
pub use verdict::Mismatch;

use crate::plan::fixed;
use crate::reference::Operands;
use crate::strided::MOST_INPUTS;
use crate::{Plan, PlanError, Rayon, SharedWeights, families};
use pages::Pages;
use verdict::{POISON, Verdicts};

/// Why a workload's tensors could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrialError {
    /// The shape to turn to is outside the trial's ranges.
    #[error("`{0}` is not one of the trial's shapes")]
    Shape(Workload),
    /// The workload has no kernel.
    #[error(transparent)]
    Plan(#[from] PlanError),
}

/// The type and the bytes of each input, and then of the output.
fn sizes(op: &Op) -> Vec<(Dtype, usize)> {
    let specs = op
        .inputs()
        .into_iter()
        .map(|(_, spec)| spec)
        .chain([op.output()]);
    let mut sizes: Vec<_> = specs.map(|spec| (spec.dtype(), spec.bytes())).collect();
    sizes[0].1 = op.stored_input_len() * sizes[0].0.bytes();
    sizes
}

/// One set of tensors for a workload, and what is known of their right output.
pub struct Trial {
    whole: Workload,
    data: Data,
    seed: u64,
    inputs: Vec<Pages>,
    output: Pages,
    scratch: Option<Pages>,
    shape: Shape,
    /// The other shapes of a range that have been turned to.
    earlier: HashMap<Workload, Shape>,
}

/// One shape's share of the tensors.
struct Shape {
    workload: Workload,
    inputs: Vec<(Dtype, Range<usize>)>,
    output: (Dtype, Range<usize>),
    weights: Arc<SharedWeights<'static>>,
    verdicts: Verdicts,
}

impl Shape {
    fn new(
        workload: Workload,
        data: Data,
        weights: Arc<SharedWeights<'static>>,
        (inputs, output): (&[Pages], &Pages),
    ) -> Result<Self, PlanError> {
        let op = fixed(&workload)?;
        let tensors = sizes(op).into_iter().zip(inputs.iter().chain([output]));
        let mut inputs: Vec<_> = tensors
            .map(|((dtype, bytes), pages)| (dtype, placed(data, bytes, pages)))
            .collect();
        Ok(Self {
            output: inputs.pop().expect("the output is last"),
            inputs,
            weights,
            verdicts: Verdicts::new(families::of(op).reference()),
            workload,
        })
    }

    /// The inputs, and then spares.
    #[inline]
    fn views<'a>(&self, pages: &'a [Pages]) -> [View<'a>; MOST_INPUTS] {
        let mut views = [View::new::<u8>(&[]); MOST_INPUTS];
        for ((view, (dtype, range)), pages) in views.iter_mut().zip(&self.inputs).zip(pages) {
            *view = View::from_bytes(*dtype, &pages.bytes()[range.clone()]).expect(ALIGNED);
        }
        views
    }
}

const ALIGNED: &str = "a tensor starts or ends on a page";

fn seeded_weights(op: &Op, data: Data, seed: u64) -> Arc<SharedWeights<'static>> {
    Arc::new(SharedWeights::owning(data::constants(op, data, seed)))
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

impl Trial {
    /// The memory that a trial of this workload takes. Whether it is there is the caller's to check.
    pub fn bytes(workload: &Workload) -> u64 {
        workload.op().map_or(0, |op| {
            // Constants are widened to be packed, and again for the reference.
            let constants = op.constants().all().into_iter().flatten();
            let constants = constants.map(|spec| spec.bytes() as u64 + 12 * spec.len() as u64);
            let tensors = sizes(op).into_iter().map(|(_, bytes)| bytes as u64);
            tensors.chain(constants).fold(0, u64::saturating_add)
        })
    }

    /// Makes the tensors. For a range they are those of its largest shape, which is also the one to start on.
    pub fn new(workload: &Workload, data: Data, seed: u64) -> Result<Self, TrialError> {
        let top: Vec<u64> = workload
            .extents()
            .iter()
            .map(|extent| *extent.end())
            .collect();
        let top = workload
            .with_extents(&top)
            .map_err(|_| TrialError::Shape(workload.clone()))?;
        let op = fixed(&top)?;
        let tensors = sizes(op)
            .into_iter()
            .map(|(_, bytes)| Pages::new(bytes).ok_or(PlanError::Memory(bytes)));
        let mut inputs = tensors.collect::<Result<Vec<_>, _>>()?;
        let output = inputs.pop().expect("the output is last");
        for (input, pages) in inputs.iter_mut().enumerate() {
            data::fill_input(op, input, data, seed, pages.bytes_mut());
        }
        let weights = seeded_weights(op, data, seed);
        let shape = Shape::new(top, data, weights, (&inputs, &output))?;
        Ok(Self {
            whole: workload.clone(),
            data,
            seed,
            inputs,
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
            None => {
                let weights = match workload.weights() == self.shape.workload.weights() {
                    true => Arc::clone(&self.shape.weights),
                    false => seeded_weights(fixed(workload)?, self.data, self.seed),
                };
                Shape::new(
                    workload.clone(),
                    self.data,
                    weights,
                    (&self.inputs, &self.output),
                )?
            }
        };
        let left = std::mem::replace(&mut self.shape, shape);
        self.earlier.insert(left.workload.clone(), left);
        Ok(())
    }

    /// Plans `schedule` for the shape that the trial has turned to, with the trial's weights.
    pub fn plan(&self, schedule: &Schedule, target: &Target) -> Result<Plan, PlanError> {
        Plan::builder(
            &self.shape.workload,
            schedule,
            target,
            self.shared_weights(),
        )
        .build()
    }

    pub(crate) fn shared_weights(&self) -> &SharedWeights<'static> {
        &self.shape.weights
    }

    /// Runs `plan` on a poisoned output and scratch memory, and holds the result against the reference.
    pub fn check(&mut self, plan: &Plan) -> Result<(), Mismatch> {
        self.output_mut().fill(POISON);
        scratch(&mut self.scratch, self.data, plan)?.fill(POISON);
        self.try_run(plan)?;
        self.judge_within(plan.kernel().error_tile())
    }

    /// The shape that the trial has turned to.
    pub fn workload(&self) -> &Workload {
        &self.shape.workload
    }

    /// The input, for a kernel that runs elsewhere.
    pub fn input(&self) -> &[u8] {
        self.shape.views(&self.inputs)[0].bytes()
    }

    /// The weights, the bias and the scales, where the rule has them.
    pub fn weights(&self) -> Weights<'_> {
        self.shape.weights.views().into()
    }

    /// Where such a kernel's result goes before it is [judged](Self::judge).
    pub fn output_mut(&mut self) -> &mut [u8] {
        &mut self.output.bytes_mut()[self.shape.output.1.clone()]
    }

    /// Holds the output against the reference.
    pub fn judge(&mut self) -> Result<(), Mismatch> {
        self.judge_within([1; 3])
    }

    fn judge_within(&mut self, error_tile: [usize; 3]) -> Result<(), Mismatch> {
        let shape = &mut self.shape;
        let operands = Operands {
            inputs: &shape.views(&self.inputs)[..self.inputs.len()],
            weights: shape.weights.views(),
            data: self.data,
            error_tile,
        };
        let output = &self.output.bytes()[shape.output.1.clone()];
        let output = View::from_bytes(shape.output.0, output).expect(ALIGNED);
        let reference = families::of(fixed(&shape.workload)?).reference();
        shape.verdicts.judge(reference, &operands, output)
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
        let (dtype, range) = self.shape.output.clone();
        plan.run_with(
            &self.shape.views(&self.inputs)[..self.inputs.len()],
            ViewMut::from_bytes(dtype, &mut self.output.bytes_mut()[range]).expect(ALIGNED),
            scratch(&mut self.scratch, self.data, plan)?,
            &Rayon,
        )
    }

    /// Drops the tensors, and the plan's weights, from every cache.
    pub fn evict(&self, plan: &Plan) {
        for input in self.shape.views(&self.inputs) {
            pages::evict(input.bytes());
        }
        pages::evict(&self.output.bytes()[self.shape.output.1.clone()]);
        pages::evict(plan.kernel().constants());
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
        None => pages.insert(Pages::new(bytes).ok_or(PlanError::Memory(bytes))?),
    };
    let range = placed(data, bytes, pages);
    Ok(&mut pages.bytes_mut()[range])
}
