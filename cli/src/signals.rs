//! SIGINT and SIGTERM, for the commands that have something to clean up.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use kerntune_tuner::{Cause, Failure};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::error::{Result, Status};

/// How often a wait looks for signals. Waits are counted in ticks, so time that passes while the
/// whole job is suspended brings no time-out.
pub(crate) const TICK: Duration = Duration::from_millis(10);

static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// From now on these signals don't end the process. Whatever waits must ask for [`pending`].
pub(crate) fn catch() -> Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_usize(signal, Arc::clone(&RECEIVED), signal as usize)?;
    }
    Ok(())
}

/// The signal that has asked us to stop.
pub(crate) fn pending() -> Option<i32> {
    Some(RECEIVED.load(Ordering::Relaxed) as i32).filter(|&signal| signal != 0)
}

/// Fails as a measurer must once a signal is pending.
pub(crate) fn check() -> Result<(), Failure> {
    pending().map_or(Ok(()), |signal| {
        Err(Failure::new(Cause::Interrupted, format!("signal {signal}")))
    })
}

/// How a command ends that would otherwise end with `status`.
pub(crate) fn or(status: Status) -> Status {
    pending().map_or(status, Status::Signal)
}
