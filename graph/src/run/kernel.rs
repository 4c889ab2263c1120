//! The kernel of a step.

use kerntune_kernels::internal::{Elementwise, Resample};
use kerntune_kernels::{Plan, PlanError, Threads, ViewMut, Weights};
use kerntune_space::{Schedule, Target, Workload};

use super::program::{LayerWeights, Op};
use super::view::View;

/// The most tensors that a step reads.
pub(super) const MOST_INPUTS: usize = 4;

pub(super) enum Kernel {
    Layer(Plan),
    Elementwise(Elementwise),
    Resample(Resample),
}

impl Kernel {
    /// `views` ends with the output. A layer needs `tuned`: its workload at those views, and the schedule.
    pub(super) fn new(
        op: &Op,
        views: &[View],
        tuned: Option<(&Workload, &Schedule)>,
        target: &Target,
    ) -> Result<Self, PlanError> {
        Ok(match op {
            Op::Layer(_, weights) => {
                let (workload, schedule) = tuned.expect("a layer has a schedule");
                Self::Layer(layer(workload, schedule, weights.as_ref(), views, target)?)
            }
            &Op::Elementwise(combine, epilogue) => {
                let strides: Vec<&[usize]> = views.iter().map(|view| &view.strides[..]).collect();
                Self::Elementwise(Elementwise::new(
                    (combine, epilogue),
                    &views[0].shape,
                    &strides,
                    target,
                )?)
            }
            Op::Resample(axis, samples) => {
                let (outer, inner) = views[0].shape.split_at(*axis);
                let shape = [
                    outer.iter().product(),
                    inner[0],
                    inner[1..].iter().product(),
                ];
                Self::Resample(Resample::new(shape, samples.clone(), target)?)
            }
        })
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        match self {
            Self::Layer(plan) => plan.scratch_bytes(),
            Self::Elementwise(_) | Self::Resample(_) => 0,
        }
    }

    /// Each tensor runs from its first element to its last.
    pub(super) fn run<'a>(
        &self,
        inputs: impl Iterator<Item = &'a [f32]>,
        output: &mut [f32],
        scratch: &mut [u8],
        threads: &dyn Threads,
    ) {
        let (mut slices, mut count) = ([&[][..]; MOST_INPUTS], 0);
        for (slice, input) in slices.iter_mut().zip(inputs) {
            (*slice, count) = (input, count + 1);
        }
        match self {
            Self::Layer(plan) => {
                let views = slices.map(kerntune_kernels::View::new);
                let ran = plan.run_with(&views[..count], ViewMut::new(output), scratch, threads);
                ran.expect("the plan was built for these views");
            }
            Self::Elementwise(kernel) => kernel.run(&slices[..count], output, threads),
            Self::Resample(kernel) => kernel.run(slices[0], output, threads),
        }
    }
}

fn layer(
    workload: &Workload,
    schedule: &Schedule,
    weights: Option<&LayerWeights>,
    views: &[View],
    target: &Target,
) -> Result<Plan, PlanError> {
    let shared = match weights {
        Some(LayerWeights {
            taps,
            has_filters_first,
            bias,
            packed,
        }) => {
            let order = if *has_filters_first {
                Weights::onnx
            } else {
                Weights::new
            };
            packed.of(order(taps).with_bias(bias))
        }
        None => kerntune_kernels::SharedWeights::new(Weights::none()),
    };
    let names = workload
        .inputs()
        .into_iter()
        .map(|(name, _)| name)
        .chain(["output"]);
    let strides = names
        .zip(views)
        .map(|(name, view)| (name, view.row_stride().expect("a layer's views are rows")));
    let builder = Plan::builder(workload, schedule, target, &shared);
    strides
        .fold(builder, |builder, (name, stride)| {
            builder.row_stride(name, stride)
        })
        .build()
}
