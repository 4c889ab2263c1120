//! Planning a schedule, and running it.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::slice;

use kerntune_kernels::{Plan, PlanError, Rayon, Threads, View};
use kerntune_space::internal::{WeightViews, WorkloadDetails};
use kerntune_space::{Dtype, Schedule, Workload};

use crate::arguments::{KerntuneBuffer, KerntuneTensor, c_str, create, required, utf8};
use crate::error::{KerntuneStatus, Result, guard};
use crate::target::{KerntuneTarget, or_host};
use crate::threads::KerntuneThreads;

/// So many views fit on the stack, which keeps a run from allocating.
const MOST_INPUTS: usize = 8;

/// A layer's constants. Leave at zero those that it doesn't have.
#[repr(C)]
pub(crate) struct KerntuneWeights {
    /// `[kernel..., channels / groups, filters]`, or `[K, n]`. Of the workload's type if that is a float, or else `int8_t`.
    weights: KerntuneTensor,
    /// One for each output channel, or none. Of the output's type if that is a float, or else `int32_t`.
    bias: KerntuneTensor,
    /// A `float` for each output channel of a quantised layer. An `nn:` rule also takes one for all.
    scales: KerntuneTensor,
    /// Whether `weights` is `[filters, channels / groups, kernel...]` or `[n, K]`, as in ONNX and PyTorch.
    onnx_order: bool,
    /// The `int8_t` that stands for zero among a quantised `nn:` rule's weights, like the scales, or none.
    zero_points: KerntuneTensor,
}

impl KerntuneWeights {
    /// # Safety
    /// Each tensor can be read.
    unsafe fn views(&self, workload: &Workload) -> Result<WeightViews<'_>> {
        let specs = workload.op().map(|op| op.constants()).unwrap_or_default();
        let [taps, bias, scales, zero_points] = [
            ("weights", self.weights, specs.weights),
            ("bias", self.bias, specs.bias),
            ("scales", self.scales, specs.scales),
            ("zero_points", self.zero_points, specs.zero_points),
        ]
        .map(|(name, tensor, spec)| match spec {
            _ if !tensor.is_given() => Ok(None),
            // SAFETY: the caller vouches for the memory.
            Some(spec) => unsafe { tensor.view(name, spec.dtype()) }.map(Some),
            None => Err(PlanError::Unused(name).into()),
        });
        Ok(WeightViews {
            taps: taps?,
            bias: bias?,
            scales: scales?,
            zero_points: zero_points?,
            channels_first: self.onnx_order,
        })
    }
}

/// One schedule of one workload, with a packed copy of its weights.
pub(crate) struct KerntunePlan {
    plan: Plan,
    inputs: Vec<Input>,
    output: Dtype,
}

struct Input {
    name: &'static str,
    dtype: Dtype,
    len: usize,
}

/// Plans a built-in rule's line. A null `schedule` is the default, and knobs that are left out take
/// the default's values. `weights` is null if there are none, and may be freed after the call.
#[unsafe(no_mangle)]
unsafe extern "C" fn kerntune_plan_new(
    workload: *const c_char,
    schedule: *const c_char,
    target: Option<&KerntuneTarget>,
    weights: Option<&KerntuneWeights>,
    plan: Option<&mut MaybeUninit<*mut KerntunePlan>>,
) -> KerntuneStatus {
    // SAFETY: the header asks for C strings.
    let (line, schedule) = unsafe { (c_str(workload), c_str(schedule)) };
    create(plan, || {
        let workload: Workload = utf8(line, "workload")?.parse()?;
        let schedule: Schedule = utf8(schedule.or(Some(c"")), "schedule")?.parse()?;
        // SAFETY: the header asks for tensors that have their bytes.
        let views = weights.map(|weights| unsafe { weights.views(&workload) });
        let views = views.transpose()?.unwrap_or_default();
        let plan = Plan::new(&workload, &schedule, &or_host(target), views.into())?;

        let inputs = workload.inputs().into_iter().map(|(name, spec)| Input {
            name,
            dtype: spec.dtype(),
            len: spec.len(),
        });
        let mut inputs: Vec<_> = inputs.collect();
        // An input in blocks has slack.
        inputs[0].len = plan.input_len();
        let output = workload.output().expect("it has a plan").dtype();
        Ok(KerntunePlan {
            plan,
            inputs,
            output,
        })
    })
}

/// The size of input `index`, or 0 past the last. The inputs are the input itself, then the weights
/// under `constant=false`, then the residual if there is one.
#[unsafe(no_mangle)]
extern "C" fn kerntune_plan_input_bytes(plan: Option<&KerntunePlan>, index: usize) -> usize {
    (plan.and_then(|plan| plan.inputs.get(index)))
        .map_or(0, |input| input.len * input.dtype.bytes())
}

/// The size of the output.
#[unsafe(no_mangle)]
extern "C" fn kerntune_plan_output_bytes(plan: Option<&KerntunePlan>) -> usize {
    plan.map_or(0, |plan| plan.plan.output_len() * plan.output.bytes())
}

/// The scratch memory that a run needs, at any alignment and with any contents.
#[unsafe(no_mangle)]
extern "C" fn kerntune_plan_scratch_bytes(plan: Option<&KerntunePlan>) -> usize {
    plan.map_or(0, |plan| plan.plan.scratch_bytes())
}

/// Computes `output`. Neither it nor `scratch` may overlap anything else. Where `threads` is null,
/// a schedule with several threads runs on a pool of the library's own.
#[unsafe(no_mangle)]
unsafe extern "C" fn kerntune_plan_run(
    plan: Option<&KerntunePlan>,
    inputs: *const KerntuneTensor,
    input_count: usize,
    output: KerntuneBuffer,
    scratch: KerntuneBuffer,
    threads: Option<&KerntuneThreads>,
) -> KerntuneStatus {
    guard(|| {
        let plan = required(plan, "plan")?;
        required((!inputs.is_null()).then_some(()), "list of inputs")?;
        if input_count > plan.inputs.len() {
            return Err(PlanError::Unused("further input").into());
        }
        // SAFETY: it is not null, and the header asks for so many tensors.
        let inputs = unsafe { slice::from_raw_parts(inputs, input_count) };
        let mut views = [View::new::<u8>(&[]); MOST_INPUTS];
        for ((view, &tensor), input) in views.iter_mut().zip(inputs).zip(&plan.inputs) {
            output.apart("output", tensor, input.name)?;
            scratch.apart("scratch memory", tensor, input.name)?;
            // SAFETY: the header asks for tensors that have their bytes, and the run writes none of them.
            *view = unsafe { tensor.view(input.name, input.dtype) }?;
        }
        scratch.apart("scratch memory", output.as_tensor(), "output")?;
        // SAFETY: the header asks for buffers that have their bytes, and these overlap nothing.
        let (output, scratch) = unsafe {
            (
                output.view("output", plan.output)?,
                scratch.slice("scratch memory")?,
            )
        };
        let threads = threads.map_or(&Rayon as &dyn Threads, |threads| threads);
        Ok((plan.plan).run_with(&views[..input_count], output, scratch, threads)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn kerntune_plan_free(plan: Option<Box<KerntunePlan>>) {
    drop(plan);
}
