//! This program as its own worker.

use std::time::Instant;

use kerntune_measure::{Connection, Worker};
use kerntune_space::Target;

use crate::error::{At, Result};
use crate::signals;

/// Starts `kerntune worker`, for a run that a signal stops.
pub(crate) fn connect(target: &Target, began: Instant) -> Result<Connection> {
    let program = std::env::current_exe().at("cannot find this program, to start its worker")?;
    let worker = Worker::command(program, ["worker"]).with_cancel(signals::token());
    Ok(worker.connect(target, began)?)
}
