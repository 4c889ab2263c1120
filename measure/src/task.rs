//! A built-in workload as a task: what it is likely to cost, and how long it is worth tuning.

use std::time::Duration;

use kerntune_space::{Space, Target, Workload};
use kerntune_tuner::{Prior, Task, TuneError};

use crate::error::MeasureError;
use crate::{device, memory};

/// The task of a built-in workload, for [`Tuner::tune`](kerntune_tuner::Tuner::tune) with a
/// [`Connection`](crate::Connection).
///
/// A workload that the target can't run has a task too. It fails when its turn comes, and spares the others.
pub fn task(workload: &Workload, target: &Target) -> Result<Task, MeasureError> {
    task_with_priors(workload, target, |_| Vec::new())
}

/// The same, with the results from elsewhere that `priors` gives for its space.
pub fn task_with_priors(
    workload: &Workload,
    target: &Target,
    priors: impl FnOnce(&Space) -> Vec<Prior>,
) -> Result<Task, MeasureError> {
    let (priors, space) = match device::space(workload, target) {
        Ok(space) => (priors(&space), space),
        Err(MeasureError::CannotRun { .. }) => (
            Vec::new(),
            Space::builder().build().map_err(TuneError::from)?,
        ),
        Err(error) => return Err(error),
    };
    Ok(Task::new(workload.clone(), space)
        .with_priors(priors)
        .with_expected_us(expected_us(workload))
        .with_allowance(allowance(workload, target)))
}

/// The space of a workload that the target has a kernel and the memory for.
pub fn runnable_space(workload: &Workload, target: &Target) -> Result<Space, MeasureError> {
    let space = device::space(workload, target)?;
    memory::fits(workload)?;
    Ok(space)
}

/// The bytes that one call reads and writes, at the top of any range.
pub fn bytes_moved(workload: &Workload) -> f64 {
    workload.cost().map_or(0.0, |cost| cost.bytes)
}

/// A rough time of one call. Only the ratios between workloads matter.
fn expected_us(workload: &Workload) -> f64 {
    const BYTES_PER_US: f64 = 30e3;
    const OPERATIONS_PER_US: f64 = 75e3;
    (workload.cost()).map_or(0.0, |cost| {
        cost.bytes / BYTES_PER_US + cost.operations / OPERATIONS_PER_US
    })
}

/// How long to tune with no limit given. It grows more slowly than the tensors, as schedules
/// differ less once memory sets the pace: 16 MiB get 0.75 seconds, and 8 GiB about 35.
fn allowance(workload: &Workload, target: &Target) -> Duration {
    // Each trial on a GPU compiles its shaders.
    let least = if target.gpu().is_some() {
        4.0
    } else if matches!(workload.rule(), "nn:conv" | "nn:matmul") {
        // Arithmetic sets the pace here, and a call takes milliseconds.
        1.8 * (expected_us(workload) / 3000.0).max(1.0).powf(0.82)
    } else {
        0.55
    };
    let relative = bytes_moved(workload) / f64::from(16 << 20);
    // Each sample of a range runs several shapes.
    let shapes = if workload.is_range() { 3.0 } else { 1.0 };
    Duration::from_secs_f64(shapes * (least + 0.2 * relative.powf(0.82)))
}
