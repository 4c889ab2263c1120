//! SIGINT, SIGTERM and SIGHUP, for the commands that have something to clean up.

use std::sync::LazyLock;

use kerntune_measure::Cancel;
use kerntune_measure::internal::Signals;

use crate::error::{Result, Status};
use crate::host::Host;

const SIGINT: i32 = 2;

static SIGNALS: LazyLock<Signals> = LazyLock::new(Signals::default);

/// From now on these signals don't end the process, but cancel the [`token`].
pub(crate) fn catch() -> Result<()> {
    // A host keeps its signals, and cancels its own token.
    if Host::current().is_none() {
        SIGNALS.catch()?;
    }
    Ok(())
}

pub(crate) fn token() -> Cancel {
    Host::current().map_or_else(|| SIGNALS.token(), |host| host.cancel)
}

/// The signal that has asked us to stop.
pub(crate) fn pending() -> Option<i32> {
    match Host::current() {
        Some(host) => host.cancel.is_cancelled().then_some(SIGINT),
        None => SIGNALS.received(),
    }
}

/// How a command ends that would otherwise end with `status`.
pub(crate) fn or(status: Status) -> Status {
    pending().map_or(status, Status::Signal)
}
