//! SIGINT, SIGTERM and SIGHUP, for the commands that have something to clean up.

use std::sync::LazyLock;

use kerntune_measure::Cancel;
use kerntune_measure::internal::Signals;

use crate::error::{Result, Status};

static SIGNALS: LazyLock<Signals> = LazyLock::new(Signals::default);

/// From now on these signals don't end the process, but cancel the [`token`].
pub(crate) fn catch() -> Result<()> {
    Ok(SIGNALS.catch()?)
}

pub(crate) fn token() -> Cancel {
    SIGNALS.token()
}

/// The signal that has asked us to stop.
pub(crate) fn pending() -> Option<i32> {
    SIGNALS.received()
}

/// How a command ends that would otherwise end with `status`.
pub(crate) fn or(status: Status) -> Status {
    pending().map_or(status, Status::Signal)
}
