//! What a strategy is told, and what it answers.

use kerntune_space::{Schedule, Space};
use rand_chacha::ChaCha8Rng;

use super::prior::Prior;

/// What is known before the first trial. Any of it may come from other spaces.
#[derive(Default)]
pub(crate) struct Leads {
    /// The winners of related workloads, the most promising first.
    pub(crate) hints: Vec<Schedule>,
    /// The user's results from elsewhere.
    pub(crate) priors: Vec<Prior>,
    /// The trials of this run's nearest earlier workloads, the nearest first.
    pub(crate) earlier: Vec<Prior>,
}

/// A schedule that was tried.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Observation {
    /// As its space writes it.
    pub(crate) schedule: Schedule,
    /// Its cost in the first objective, on a scale that all observations share. `None` for a failure.
    pub(crate) cost: Option<f64>,
    /// Its costs in the objectives after the first. They may have any sign.
    pub(crate) further_costs: Vec<f64>,
    /// By how much it meets each requirement. One below zero is broken.
    pub(crate) margins: Vec<f64>,
}

impl Observation {
    pub(crate) fn new(schedule: Schedule, cost: Option<f64>) -> Self {
        Self {
            schedule,
            cost,
            further_costs: Vec::new(),
            margins: Vec::new(),
        }
    }
}

/// Searches one space.
pub(crate) trait Strategy {
    /// A schedule that is neither in the history nor was proposed before, until none is left.
    /// From call to call the history may grow at its end, and its costs may be revised.
    fn propose(
        &mut self,
        space: &Space,
        history: &[Observation],
        rng: &mut ChaCha8Rng,
    ) -> Option<Schedule>;

    /// Says what a trial takes, so that the strategy can think less where trials are cheap.
    fn set_trial_us(&mut self, _trial_us: f64) {}
}
