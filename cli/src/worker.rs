//! This program as its own worker.

use std::time::Instant;

use kerntune_measure::{Connection, Worker};
use kerntune_space::Target;

use crate::error::{At, Result};
use crate::{host, signals};

/// Starts `kerntune worker`, for a run that a signal stops.
pub(crate) fn connect(target: &Target, began: Instant) -> Result<Connection> {
    let mut words = host::own_command().at("cannot find this program, to start its worker")?;
    words.push("worker".into());
    let worker = Worker::command(words.remove(0), words).with_cancel(signals::token());
    Ok(worker.connect(target, began)?)
}
