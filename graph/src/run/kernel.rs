//! The kernel of a step.

use std::borrow::Cow;

use bytemuck::{cast_slice, cast_slice_mut};
use kerntune_kernels::internal::{Bytewise, Elementwise, Resample};
use kerntune_kernels::{Plan, PlanError, Threads, ViewMut, Weights};
use kerntune_space::{Dtype, Element, Schedule, Target, Workload};

use super::program::{LayerWeights, Op, Taps};
use super::view::View;

/// The most tensors that a step reads.
pub(super) const MOST_INPUTS: usize = 4;

pub(super) enum Kernel {
    /// With the type of each input, and of the output last.
    Layer(Plan, Vec<Dtype>),
    Elementwise(Elementwise),
    Bytewise(Bytewise),
    Resample(Resample, Dtype),
}

impl Kernel {
    /// `views` ends with the output. A layer needs `tuned`: its workload at those views, and the schedule.
    pub(super) fn new(
        op: &Op,
        views: &[View],
        tuned: Option<(&Workload, &Schedule)>,
        target: &Target,
    ) -> Result<Self, PlanError> {
        let strides: Vec<&[usize]> = views.iter().map(|view| &view.strides[..]).collect();
        Ok(match op {
            Op::Layer(_, weights) => {
                let (workload, schedule) = tuned.expect("a layer has a schedule");
                Self::Layer(
                    layer(workload, schedule, weights.as_ref(), views, target)?,
                    views.iter().map(|view| view.dtype).collect(),
                )
            }
            &Op::Elementwise(combine, epilogue) => Self::Elementwise(Elementwise::new(
                (combine, epilogue),
                &views[0].shape,
                &strides,
                target,
            )?),
            Op::Bytewise(op) => {
                Self::Bytewise(Bytewise::new(op, &views[0].shape, &strides, target)?)
            }
            Op::Resample(axis, samples) => {
                let (outer, inner) = views[0].shape.split_at(*axis);
                let shape = [
                    outer.iter().product(),
                    inner[0],
                    inner[1..].iter().product(),
                ];
                Self::Resample(
                    Resample::new(shape, samples.clone(), target)?,
                    views[0].dtype,
                )
            }
        })
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        match self {
            Self::Layer(plan, _) => plan.scratch_bytes(),
            Self::Elementwise(_) | Self::Bytewise(_) | Self::Resample(..) => 0,
        }
    }

    /// Each tensor runs from its first element to its last.
    pub(super) fn run<'a>(
        &self,
        inputs: impl Iterator<Item = &'a [u8]>,
        output: &mut [u8],
        scratch: &mut [u8],
        threads: &dyn Threads,
    ) {
        let (mut slices, mut count) = ([&[][..]; MOST_INPUTS], 0);
        for (slice, input) in slices.iter_mut().zip(inputs) {
            (*slice, count) = (input, count + 1);
        }
        match self {
            Self::Layer(plan, dtypes) => {
                const ALIGNED: &str = "each tensor is aligned for its type";
                let views: [_; MOST_INPUTS] = std::array::from_fn(|at| {
                    let at = at.min(count - 1);
                    kerntune_kernels::View::from_bytes(dtypes[at], slices[at]).expect(ALIGNED)
                });
                let output = ViewMut::from_bytes(dtypes[count], output).expect(ALIGNED);
                let ran = plan.run_with(&views[..count], output, scratch, threads);
                ran.expect("the plan was built for these views");
            }
            Self::Elementwise(kernel) => {
                let floats: [&[f32]; MOST_INPUTS] =
                    std::array::from_fn(|at| cast_slice(slices[at.min(count - 1)]));
                kernel.run(&floats[..count], cast_slice_mut(output), threads);
            }
            Self::Bytewise(kernel) => kernel.run(&slices[..count], output, threads),
            Self::Resample(kernel, Dtype::F32) => {
                kernel.run(cast_slice(slices[0]), cast_slice_mut(output), threads)
            }
            Self::Resample(kernel, _) => kernel.pick(slices[0], output, threads),
        }
    }
}

/// As a kernel takes them. Floats go to `scaled` first.
fn borrowed<'a, 'b: 'a>(weights: &'b LayerWeights, scaled: &'a mut Cow<'b, [f32]>) -> Weights<'a> {
    fn ordered<T: Element>(taps: &[T], has_filters_first: bool) -> Weights<'_> {
        if has_filters_first {
            Weights::onnx(taps)
        } else {
            Weights::new(taps)
        }
    }
    let bytes = match &weights.taps {
        Taps::Floats(taps) => {
            *scaled = taps.scaled(weights.has_filters_first);
            return ordered(scaled, weights.has_filters_first).with_bias(&weights.bias);
        }
        Taps::Bytes(bytes) => bytes,
    };
    let mut all = ordered(&bytes.taps, weights.has_filters_first);
    if bytes.zeros.iter().any(|&zero| zero != 0) {
        all = all.with_zero_points(&bytes.zeros);
    }
    if !bytes.scales.is_empty() {
        all = all.with_scales(&bytes.scales);
    }
    match &bytes.whole_bias {
        Some(bias) => all.with_bias(bias),
        None => all.with_bias(&weights.bias),
    }
}

fn layer(
    workload: &Workload,
    schedule: &Schedule,
    weights: Option<&LayerWeights>,
    views: &[View],
    target: &Target,
) -> Result<Plan, PlanError> {
    let mut scaled = Cow::default();
    let shared = match weights {
        Some(weights) => weights.packed.of(borrowed(weights, &mut scaled)),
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
