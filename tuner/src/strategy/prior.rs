//! Results from elsewhere that a search may start from.

use kerntune_space::Schedule;
use serde::{Deserialize, Serialize};

/// The times of a kernel's schedules on another device, or for another shape.
///
/// Only their order matters, so any unit will do. Knobs are matched by name, whatever the letter
/// case. The search finds out for itself how far the prior can be trusted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prior {
    results: Vec<(Schedule, Option<f64>)>,
}

impl Prior {
    /// Takes each schedule with its time, or with `None` where it failed.
    pub fn new(results: impl IntoIterator<Item = (Schedule, Option<f64>)>) -> Self {
        Prior {
            results: results.into_iter().collect(),
        }
    }
}
