//! The session's threads, lent to a plan for one call.

use std::any::Any;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;
use std::sync::{Mutex, PoisonError};

use kerntune_kernels::Threads;

use crate::api::{Handle, call};
use crate::sys::OrtKernelContext;

pub(crate) struct SessionThreads<'a>(pub(crate) Handle<'a, OrtKernelContext>);

struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    /// A panic must not unwind through the runtime's pool, so it waits here for the caller.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Threads for SessionThreads<'_> {
    fn run(&self, parts: usize, work: &(dyn Fn(usize) + Sync)) {
        if parts <= 1 {
            return (0..parts).for_each(work);
        }
        let job = Job {
            work,
            panic: Mutex::new(None),
        };
        let (context, data) = (self.0, ptr::from_ref(&job).cast_mut().cast());
        // SAFETY: it returns once every part is done, so the job outlives them.
        let ran = unsafe {
            call!(
                context.api,
                KernelContext_ParallelFor(context.as_ptr(), Some(run_part), parts, 0, data)
            )
        };
        if let Some(panic) = job
            .panic
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
        {
            resume_unwind(panic);
        }
        ran.expect("ONNX Runtime lends its threads");
    }
}

unsafe extern "C" fn run_part(job: *mut c_void, part: usize) {
    // SAFETY: it is the job of `run`, which is shared and never changed but through its lock.
    let job = unsafe { &*job.cast::<Job>() };
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (job.work)(part))) {
        *job.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
    }
}
