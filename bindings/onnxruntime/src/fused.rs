//! The node that stands for a claimed group, and what it does at each run.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};

use kerntune_graph::{Model, Port, StepTime};
use kerntune_kernels::{Threads, View as Elements, ViewMut};

use crate::api::{Api, Exported, Handle, Status, VERSION, call, fetch};
use crate::error::{Error, Result};
use crate::sys::{OrtKernelContext, OrtNodeComputeContext, OrtNodeComputeInfo};
use crate::team::with_team;
use crate::tensor::View;

/// Weights of so many bytes are worth a pass over the heap.
const LARGE_WEIGHTS: usize = 8 << 20;

/// What a program that holds the provider itself can learn of it.
#[derive(Default)]
pub(crate) struct Observer {
    pub(crate) nodes: AtomicUsize,
    /// While this is a list, each run adds the times of its steps.
    profile: Mutex<Option<Vec<StepTime>>>,
}

impl Observer {
    pub(crate) fn count(&self, nodes: usize) {
        self.nodes.fetch_add(nodes, Ordering::Relaxed);
    }

    pub(crate) fn profile(&self) -> MutexGuard<'_, Option<Vec<StepTime>>> {
        self.profile.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Fused {
    pub(crate) api: Api,
    pub(crate) model: Model,
    /// Where each of the model's inputs stands among the node's.
    pub(crate) inputs: Vec<usize>,
    pub(crate) threads: usize,
    /// The bytes of weights that the runtime frees once the session is made.
    pub(crate) dropped_bytes: usize,
    pub(crate) first_run: Once,
    pub(crate) observer: Option<Arc<Observer>>,
}

type Object = Exported<OrtNodeComputeInfo, Fused>;

impl Fused {
    pub(crate) fn export(self) -> *mut OrtNodeComputeInfo {
        let table = OrtNodeComputeInfo {
            ort_version_supported: VERSION,
            CreateState: Some(create_no_state),
            Compute: Some(compute),
            ReleaseState: Some(release_no_state),
        };
        Object::export(table, self)
    }

    fn run(&self, context: Handle<OrtKernelContext>) -> Result<()> {
        if self.dropped_bytes >= LARGE_WEIGHTS {
            self.first_run.call_once(trim_heap);
        }
        let inputs = self.inputs.iter().map(|&at| input(context, at));
        let inputs: Vec<_> = inputs.collect::<Result<_>>()?;
        let shapes: Vec<_> = inputs.iter().map(|input| &input.shape[..]).collect();
        let plan = self.model.plan(&shapes).map_err(Error::failed)?;
        let places = plan.outputs().iter().enumerate();
        let places: Vec<_> = places
            .map(|(at, port)| output(context, at, port))
            .collect::<Result<_>>()?;
        let copies = Vec::from_iter(inputs.iter().map(|input| copy_if_unfit(input, &places)));
        let inputs = (inputs.iter().zip(&copies).enumerate()).map(|(at, (input, copy))| {
            let copied = copy
                .as_ref()
                .map(|copy| &Elements::new(copy).bytes()[..input.bytes.len()]);
            let elements = input
                .element
                .held()
                .and_then(|dtype| Elements::from_bytes(dtype, copied.unwrap_or(input.bytes)));
            elements.ok_or_else(|| {
                Error::invalid(format_args!(
                    "input {at} is not a tensor of float32 or of bytes"
                ))
            })
        });
        let inputs: Vec<_> = inputs.collect::<Result<_>>()?;
        let outputs =
            (places.into_iter().zip(plan.outputs()).enumerate()).map(|(at, (place, port))| {
                // SAFETY: the outputs are this call's alone, and no input that is read overlaps one.
                ViewMut::from_bytes(port.dtype, unsafe { &mut *place }).ok_or_else(|| {
                    Error::invalid(format_args!(
                        "the buffer of output {at} is not aligned for {}",
                        port.dtype
                    ))
                })
            });
        let outputs: Vec<_> = outputs.collect::<Result<_>>()?;
        let observer = self.observer.as_deref();
        let is_profiled = observer.is_some_and(|observer| observer.profile().is_some());
        let run = |threads: &dyn Threads| match is_profiled {
            true => plan.profile(&inputs, outputs, threads),
            false => plan.run(&inputs, outputs, threads).map(|()| Vec::new()),
        };
        let steps = with_team(
            self.threads,
            |join| gather(context, self.threads, join),
            run,
        )
        .map_err(Error::failed)?;
        if let Some(profile) = observer
            .map(Observer::profile)
            .as_deref_mut()
            .and_then(Option::as_mut)
        {
            profile.extend(steps);
        }
        Ok(())
    }
}

/// glibc keeps what the runtime has freed, where packed weights, which have pages of their own, can't reuse it.
fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it gives back only pages that are free.
    unsafe {
        libc::malloc_trim(0)
    };
}

/// Has so many of the session's threads call `join`, which doesn't panic.
fn gather(context: Handle<OrtKernelContext>, count: usize, join: &(dyn Fn() + Sync)) {
    unsafe extern "C" fn enter(join: *mut c_void, _: usize) {
        // SAFETY: it is the address of `gather`'s argument.
        unsafe { (*join.cast::<&(dyn Fn() + Sync)>())() }
    }
    let join = ptr::from_ref(&join).cast_mut().cast();
    // SAFETY: it returns once every call has. Should it fail, the caller works alone.
    let _ = unsafe {
        call!(
            context.api,
            KernelContext_ParallelFor(context.as_ptr(), Some(enter), count, 0, join)
        )
    };
}

fn input(context: Handle<OrtKernelContext>, at: usize) -> Result<View> {
    let api = context.api;
    // SAFETY: the context is live.
    let value = unsafe { fetch!(api, KernelContext_GetInput(context.as_ptr(), at)) }?;
    // SAFETY: an input lives as long as the context.
    let view = (!value.is_null()).then(|| View::of(unsafe { api.handle(value) }));
    (view.transpose()?).ok_or_else(|| Error::invalid(format_args!("input {at} is not a tensor")))
}

/// Has the runtime allocate an output.
fn output(context: Handle<OrtKernelContext>, at: usize, port: &Port) -> Result<*mut [u8]> {
    let (api, length) = (context.api, port.bytes());
    let extents: Vec<_> = port.shape.iter().map(|&extent| extent as i64).collect();
    // SAFETY: the context is live, and the list has the length that is passed.
    let value = unsafe {
        fetch!(
            api,
            KernelContext_GetOutput(
                context.as_ptr().cast_mut(),
                at,
                extents.as_ptr(),
                extents.len()
            )
        )
    }?;
    if length == 0 {
        return Ok(ptr::slice_from_raw_parts_mut(
            NonNull::<f32>::dangling().as_ptr().cast(),
            0,
        ));
    }
    if value.is_null() {
        return Err(Error::failed(format_args!(
            "there is no place for output {at}"
        )));
    }
    // SAFETY: the value is a live tensor.
    let start = unsafe { fetch!(api, GetTensorMutableData(value)) }?;
    Ok(ptr::slice_from_raw_parts_mut(start.cast(), length))
}

/// An input's bytes in words, where the program has bound an output to the same buffer or it is not aligned.
fn copy_if_unfit(input: &View, outputs: &[*mut [u8]]) -> Option<Vec<i32>> {
    let (start, end) = (
        input.bytes.as_ptr().addr(),
        input.bytes.as_ptr().addr() + input.bytes.len(),
    );
    let overlaps = |output: &*mut [u8]| output.addr() < end && start < output.addr() + output.len();
    let word = |bytes: &[u8]| {
        i32::from_ne_bytes(std::array::from_fn(|at| {
            bytes.get(at).copied().unwrap_or(0)
        }))
    };
    let is_aligned = start.is_multiple_of(input.element.bytes().unwrap_or(1));
    (!is_aligned || outputs.iter().any(overlaps)).then(|| input.bytes.chunks(4).map(word).collect())
}

unsafe extern "C" fn compute(
    fused: *mut OrtNodeComputeInfo,
    _: *mut c_void,
    context: *mut OrtKernelContext,
) -> Status {
    // SAFETY: the runtime passes our node.
    let fused = unsafe { Object::state(fused) };
    // SAFETY: the context lives through the call.
    fused
        .api
        .guard(|| fused.run(unsafe { fused.api.handle(context) }))
}

unsafe extern "C" fn create_no_state(
    _: *mut OrtNodeComputeInfo,
    _: *mut OrtNodeComputeContext,
    state: *mut *mut c_void,
) -> Status {
    // SAFETY: it is the runtime's place for the result.
    unsafe { *state = ptr::null_mut() };
    ptr::null_mut()
}

extern "C" fn release_no_state(_: *mut OrtNodeComputeInfo, _: *mut c_void) {}
