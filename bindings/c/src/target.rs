//! What a schedule was tuned for.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use kerntune_space::{Cache, Objective, Target};

use crate::arguments::{c_str, create, required, utf8};
use crate::error::{KerntuneStatus, guard};

/// This CPU, with the `--threads`, `--cache` and `--tag` of `kerntune tune`. Where a call takes one,
/// null stands for one thread, a warm cache and no tags.
pub(crate) struct KerntuneTarget(Target);

pub(crate) fn or_host(target: Option<&KerntuneTarget>) -> Target {
    target.map_or_else(Target::host, |target| target.0.clone())
}

/// Makes a target whose schedules may use up to `threads` threads.
#[unsafe(no_mangle)]
extern "C" fn kerntune_target_new(
    threads: usize,
    cold_cache: bool,
    target: Option<&mut MaybeUninit<*mut KerntuneTarget>>,
) -> KerntuneStatus {
    let cache = if cold_cache { Cache::Cold } else { Cache::Warm };
    create(target, || {
        Ok(KerntuneTarget(
            Target::host().with_threads(threads).with_cache(cache),
        ))
    })
}

/// Adds `--tag name=value`. No other thread may use the target meanwhile.
#[unsafe(no_mangle)]
unsafe extern "C" fn kerntune_target_set_tag(
    target: Option<&mut KerntuneTarget>,
    name: *const c_char,
    value: *const c_char,
) -> KerntuneStatus {
    // SAFETY: the header asks for C strings.
    let (name, value) = unsafe { (c_str(name), c_str(value)) };
    guard(|| {
        let KerntuneTarget(target) = required(target, "target")?;
        *target = (target.clone()).with_tag(utf8(name, "name")?, utf8(value, "value")?);
        Ok(())
    })
}

/// Asks for the records of `--minimize metric` or `--maximize metric`. No other thread may use the target meanwhile.
#[unsafe(no_mangle)]
unsafe extern "C" fn kerntune_target_set_objective(
    target: Option<&mut KerntuneTarget>,
    metric: *const c_char,
    maximize: bool,
) -> KerntuneStatus {
    // SAFETY: the header asks for a C string.
    let metric = unsafe { c_str(metric) };
    guard(|| {
        let KerntuneTarget(target) = required(target, "target")?;
        let metric = utf8(metric, "metric")?;
        *target = target.clone().with_objective(match maximize {
            true => Objective::maximize(metric),
            false => Objective::minimize(metric),
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn kerntune_target_free(target: Option<Box<KerntuneTarget>>) {
    drop(target);
}
