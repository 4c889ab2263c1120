//! Threads that a C caller lends.

use std::any::Any;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, PoisonError};

use kerntune_kernels::Threads;

/// One part of a kernel's work.
type KerntuneWork = unsafe extern "C" fn(job: *mut c_void, part: usize);

/// Your own threads, such as OpenMP's or a runtime's pool.
#[repr(C)]
pub(crate) struct KerntuneThreads {
    /// Calls `work(job, part)` for each `part` below `parts`, side by side, and returns when all are
    /// done. No part waits for another, so any number of threads will do. It must not throw.
    run: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            parts: usize,
            work: KerntuneWork,
            job: *mut c_void,
        ),
    >,
    /// Passed to `run`.
    context: *mut c_void,
}

struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    /// A panic waits here until the caller's frames are off the stack.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Threads for KerntuneThreads {
    fn run(&self, parts: usize, work: &(dyn Fn(usize) + Sync)) {
        let Some(run) = self.run else {
            return (0..parts).for_each(work);
        };
        let job = Job {
            work,
            panic: Mutex::default(),
        };
        // SAFETY: only C makes this type, and its `run` returns once it is done with the job.
        unsafe {
            run(
                self.context,
                parts,
                run_part,
                (&raw const job).cast_mut().cast(),
            )
        };
        if let Ok(Some(panic)) = job.panic.into_inner() {
            resume_unwind(panic);
        }
    }
}

unsafe extern "C" fn run_part(job: *mut c_void, part: usize) {
    // SAFETY: it is the job above, which is `Sync` and lives until `run` returns.
    let job = unsafe { &*job.cast::<Job<'_>>() };
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (job.work)(part))) {
        *job.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::{KerntuneStatus, guard};

    #[test]
    fn a_panic_in_a_part_does_not_unwind_through_the_pool() {
        unsafe extern "C" fn run(
            _: *mut c_void,
            parts: usize,
            work: KerntuneWork,
            job: *mut c_void,
        ) {
            // SAFETY: `work` gets its own job.
            (0..parts).for_each(|part| unsafe { work(job, part) });
        }
        let threads = KerntuneThreads {
            run: Some(run),
            context: std::ptr::null_mut(),
        };
        let status = guard(|| {
            threads.run(3, &|part| assert_ne!(part, 1));
            Ok(())
        });
        assert_eq!(status, KerntuneStatus::Internal);
    }
}
