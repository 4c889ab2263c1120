//! A workload and a schedule, made ready to run.

use std::fmt;

use kerntune_space::internal::WorkloadDetails;
use kerntune_space::internal::op::Op;
use kerntune_space::{Dtype, Element, Schedule, Target, View, ViewMut, Weights, Workload};

use crate::buffer::LINE;
use crate::error::{expect, require};
use crate::kernel::{Call, Kernel, Request};
use crate::strided::{Compacted, Rows};
use crate::{PlanError, Rayon, SharedWeights, Threads, families};

/// One schedule of one workload, with its loops laid out and its weights packed.
pub struct Plan {
    workload: Workload,
    schedule: Schedule,
    inputs: Vec<Rows>,
    output: Rows,
    scratch: usize,
    kernel: Box<dyn Kernel>,
}

/// A plan in the making, which may share its packed weights and have gaps between its tensors' rows.
///
/// A row is the last axis of a tensor, so the channels of one pixel where those are last. With a row
/// stride, a layer can read some columns of a wider tensor, or write into a concatenation.
#[must_use]
pub struct PlanBuilder<'a> {
    workload: &'a Workload,
    schedule: &'a Schedule,
    target: &'a Target,
    weights: &'a SharedWeights<'a>,
    row_strides: Vec<(&'static str, usize)>,
}

impl PlanBuilder<'_> {
    /// Sets the elements from one row to the next, of `"output"` or one of [`Workload::inputs`].
    /// Its view then runs from its first element to its last.
    pub fn row_stride(mut self, tensor: &'static str, stride: usize) -> Self {
        self.row_strides.push((tensor, stride));
        self
    }

    /// Checks that the schedule is in the workload's space on the target, and packs the weights.
    pub fn build(self) -> Result<Plan, PlanError> {
        self.build_with(|op, request| families::of(op).kernel(request))
    }

    pub(crate) fn build_with(
        self,
        kernel: impl FnOnce(&Op, &Request<'_>) -> Result<Box<dyn Kernel>, PlanError>,
    ) -> Result<Plan, PlanError> {
        let Self {
            workload,
            target,
            weights,
            ..
        } = self;
        let op = fixed(workload)?;
        if target.gpu().is_some() {
            return Err(PlanError::Gpu);
        }
        let schedule = op.space(target, false).validate(self.schedule)?;
        require(
            "narrow",
            cfg!(feature = "narrow") || op.input().dtype() == Dtype::F32,
        )?;
        weights.check(op)?;
        let mut tensors = self.tensors(op)?;
        let is_copied = |tensor, rows: &Rows| {
            rows.stride > rows.len && !families::of(op).takes_row_stride(&schedule, tensor)
        };
        let copied: Vec<_> = (tensors.iter().enumerate())
            .map(|(tensor, rows)| is_copied(tensor, rows).then_some(*rows))
            .collect();
        let row_strides: Vec<_> = (tensors.iter().zip(&copied))
            .map(|(rows, copied)| copied.map_or(rows.stride, |_| rows.len))
            .collect();
        let request = Request {
            schedule: &schedule,
            target,
            weights,
            row_strides: &row_strides,
        };
        let mut kernel = kernel(op, &request)?;
        if copied.iter().any(Option::is_some) {
            kernel = Box::new(Compacted { kernel, copied });
        }
        Ok(Plan {
            workload: workload.clone(),
            schedule,
            output: tensors.pop().expect("the output is last"),
            inputs: tensors,
            scratch: kernel.scratch_bytes(),
            kernel,
        })
    }

    /// Each input, and then the output.
    fn tensors(&self, op: &Op) -> Result<Vec<Rows>, PlanError> {
        let specs = op.inputs().into_iter().chain([("output", op.output())]);
        let mut tensors: Vec<Rows> = specs
            .map(|(name, spec)| Rows {
                name,
                dtype: spec.dtype(),
                count: spec.len() / spec.row_len(),
                len: spec.row_len(),
                stride: spec.row_len(),
            })
            .collect();
        if matches!(op, Op::Window(window) if window.block.is_some()) {
            // Blocks have no rows.
            let len = op.stored_input_len();
            tensors[0] = Rows {
                count: 1,
                len,
                stride: len,
                ..tensors[0]
            };
        }
        for &(name, stride) in &self.row_strides {
            let rows = tensors.iter_mut().find(|rows| rows.name == name);
            let rows = rows.ok_or(PlanError::Unused(name))?;
            if stride < rows.len || stride > isize::MAX as usize / 16 / rows.count {
                return Err(PlanError::RowStride {
                    name,
                    stride,
                    len: rows.len,
                });
            }
            if rows.count > 1 {
                rows.stride = stride;
            }
        }
        Ok(tensors)
    }
}

impl Plan {
    /// Checks that `schedule` is in the workload's space on `target`, and copies the weights.
    pub fn new(
        workload: &Workload,
        schedule: &Schedule,
        target: &Target,
        weights: Weights<'_>,
    ) -> Result<Self, PlanError> {
        Self::builder(workload, schedule, target, &SharedWeights::new(weights)).build()
    }

    /// Starts a plan that shares `weights` with others, or whose tensors have row strides.
    pub fn builder<'a>(
        workload: &'a Workload,
        schedule: &'a Schedule,
        target: &'a Target,
        weights: &'a SharedWeights<'a>,
    ) -> PlanBuilder<'a> {
        PlanBuilder {
            workload,
            schedule,
            target,
            weights,
            row_strides: Vec::new(),
        }
    }

    /// The elements of the first input. For one stored in blocks, that includes the slack of edge blocks.
    pub fn input_len(&self) -> usize {
        self.inputs[0].span()
    }

    /// The elements of the output.
    pub fn output_len(&self) -> usize {
        self.output.span()
    }

    /// The scratch memory that [`run`](Self::run) needs, at any alignment and with any contents.
    pub fn scratch_bytes(&self) -> usize {
        if self.scratch == 0 {
            0
        } else {
            self.scratch + LINE - 1
        }
    }

    /// Computes `output` from `input`, on the caller's rayon pool, and allocates nothing.
    ///
    /// Any alignment works. Tensors that start on 64 bytes, as the tuner's do, are the fastest.
    pub fn run<I: Element, O: Element>(
        &self,
        input: &[I],
        output: &mut [O],
        scratch: &mut [u8],
    ) -> Result<(), PlanError> {
        self.run_with(&[View::new(input)], ViewMut::new(output), scratch, &Rayon)
    }

    /// Computes `output` from each of [`Workload::inputs`], on `threads`, and allocates nothing.
    pub fn run_with(
        &self,
        inputs: &[View<'_>],
        output: ViewMut<'_>,
        scratch: &mut [u8],
        threads: &dyn Threads,
    ) -> Result<(), PlanError> {
        if inputs.len() != self.inputs.len() {
            return Err(match self.inputs.get(inputs.len()) {
                Some(rows) => PlanError::Missing(rows.name),
                None => PlanError::Unused("further input"),
            });
        }
        for (rows, &view) in self.inputs.iter().zip(inputs) {
            expect(rows.name, view, rows.dtype, rows.span())?;
        }
        expect(
            "output",
            output.as_view(),
            self.output.dtype,
            self.output.span(),
        )?;
        if scratch.len() < self.scratch_bytes() {
            return Err(PlanError::Scratch {
                needed: self.scratch_bytes(),
                found: scratch.len(),
            });
        }
        let skipped = if self.scratch == 0 {
            0
        } else {
            scratch.as_ptr().addr().wrapping_neg() % LINE
        };
        let call = Call {
            inputs,
            output: output.into_bytes(),
            scratch: &mut scratch[skipped..][..self.scratch],
            threads,
        };
        // SAFETY: the types and lengths were checked just now, and the scratch memory is aligned.
        unsafe { self.kernel.run(call) };
        Ok(())
    }

    #[cfg_attr(not(feature = "trial"), expect(dead_code))]
    pub(crate) fn kernel(&self) -> &dyn Kernel {
        &*self.kernel
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plan({}: {})", self.workload, self.schedule)
    }
}

/// The operator of a built-in workload with no range.
pub(crate) fn fixed(workload: &Workload) -> Result<&Op, PlanError> {
    let op = workload
        .op()
        .ok_or_else(|| PlanError::NotBuiltIn(workload.rule().to_owned()))?;
    if workload.is_range() {
        Err(PlanError::Range(workload.clone()))
    } else {
        Ok(op)
    }
}
