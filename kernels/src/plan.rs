//! A workload and a schedule, made ready to run.

use std::fmt;

use kerntune_space::op::{Op, Reduction};
use kerntune_space::{Dtype, Schedule, Target, Workload};

use crate::element::Elements;
use crate::error::{expect, require};
use crate::{Element, PlanError, Weights, reduce, window};

/// The size of a cache line, to which scratch memory and packed weights are aligned.
pub(crate) const LINE: usize = 64;

/// One schedule of one workload, with its loops laid out and its weights packed.
pub struct Plan {
    workload: Workload,
    schedule: Schedule,
    input: (Dtype, usize),
    output: (Dtype, usize),
    scratch: usize,
    kernel: Box<dyn Kernel>,
}

/// The loops of one family of operators.
pub(crate) trait Kernel: Send + Sync {
    /// The scratch memory that `run` needs.
    fn scratch_bytes(&self) -> usize;

    /// What the kernel reads besides its input, for a cold trial to evict.
    fn constants(&self) -> &[u8] {
        &[]
    }

    /// # Safety
    /// `input` and `output` must be the operator's tensors, in length and alignment. `scratch`
    /// must be `scratch_bytes` long and start on a [`LINE`].
    unsafe fn run(&self, input: &[u8], output: &mut [u8], scratch: &mut [u8]);
}

impl Plan {
    /// Checks that `schedule` is in the workload's space on `target`, and copies the weights.
    pub fn new(
        workload: &Workload,
        schedule: &Schedule,
        target: &Target,
        weights: Weights<'_>,
    ) -> Result<Self, PlanError> {
        Self::with_kernel(
            workload,
            schedule,
            target,
            weights,
            |op, schedule| match op {
                Op::Window(window) if !window.global => {
                    window::kernel(window, schedule, target, weights)
                }
                _ => reduce::kernel(&Reduction::of(op), schedule, target),
            },
        )
    }

    pub(crate) fn with_kernel(
        workload: &Workload,
        schedule: &Schedule,
        target: &Target,
        weights: Weights<'_>,
        kernel: impl FnOnce(&Op, &Schedule) -> Result<Box<dyn Kernel>, PlanError>,
    ) -> Result<Self, PlanError> {
        let op = fixed(workload)?;
        if target.gpu().is_some() {
            return Err(PlanError::Gpu);
        }
        let space = workload
            .space(target)
            .ok_or_else(|| PlanError::NotBuiltIn(workload.rule().to_owned()))?;
        let schedule = space.validate(schedule)?;
        let (input, output) = (op.input(), op.output());
        require(
            "narrow",
            cfg!(feature = "narrow") || input.dtype() == Dtype::F32,
        )?;
        weights.check(op)?;
        let kernel = kernel(op, &schedule)?;
        Ok(Self {
            workload: workload.clone(),
            schedule,
            input: (input.dtype(), op.stored_input_len()),
            output: (output.dtype(), output.len()),
            scratch: kernel.scratch_bytes(),
            kernel,
        })
    }

    /// The elements of the input. For one stored in blocks, that includes the slack of edge blocks.
    pub fn input_len(&self) -> usize {
        self.input.1
    }

    /// The elements of the output.
    pub fn output_len(&self) -> usize {
        self.output.1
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
        self.run_erased(
            Elements::new(input),
            O::DTYPE,
            bytemuck::cast_slice_mut(output),
            scratch,
        )
    }

    /// `output` is aligned for `dtype`.
    pub(crate) fn run_erased(
        &self,
        input: Elements<'_>,
        dtype: Dtype,
        output: &mut [u8],
        scratch: &mut [u8],
    ) -> Result<(), PlanError> {
        expect("input", input, self.input.0, self.input.1)?;
        expect(
            "output",
            Elements {
                dtype,
                bytes: output,
            },
            self.output.0,
            self.output.1,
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
        // SAFETY: the types and lengths were checked just now, and the scratch memory is aligned.
        unsafe {
            self.kernel
                .run(input.bytes, output, &mut scratch[skipped..][..self.scratch])
        };
        Ok(())
    }

    #[cfg_attr(not(feature = "trial"), expect(dead_code))]
    pub(crate) fn constants(&self) -> &[u8] {
        self.kernel.constants()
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

/// A numeric knob of a validated schedule; `None` where it is a word or the space lacks it.
pub(crate) fn number(schedule: &Schedule, knob: &str) -> Option<usize> {
    schedule.get(knob)?.as_int()?.try_into().ok()
}

/// A knob of a validated schedule as text; empty where the space lacks it.
pub(crate) fn word<'a>(schedule: &'a Schedule, knob: &str) -> &'a str {
    schedule
        .get(knob)
        .and_then(|value| value.as_str())
        .unwrap_or("")
}
