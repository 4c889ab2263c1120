//! Refuses what would not fit, before the system kills the process for it.

use kerntune_kernels::internal::Trial;
use kerntune_space::Workload;

use crate::error::MeasureError;
use crate::os;

/// Checks that the tensors of a workload, at the top of its ranges, fit in the memory that is free now.
pub(crate) fn fits(workload: &Workload) -> Result<(), MeasureError> {
    room_for(Trial::bytes(workload)).map_err(|lack| MeasureError::CannotRun {
        workload: workload.clone(),
        reason: format!("its tensors need {lack}"),
    })
}

/// Checks that so many more bytes can be had. The error goes on from a subject, such as "it needs".
pub(crate) fn room_for(bytes: u64) -> Result<(), String> {
    /// Asking costs more than a trial on so little, and a process that lacks it can't run anyway.
    const TRIFLE: u64 = 1 << 20;
    if bytes <= TRIFLE {
        return Ok(());
    }
    let available = os::available_memory();
    if bytes <= available {
        return Ok(());
    }
    let [needed, available] = [bytes, available].map(|bytes| match bytes >> 30 {
        0 => format!("{} MiB", bytes >> 20),
        _ => format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30)),
    });
    Err(format!("{needed} of memory, and {available} are available"))
}
