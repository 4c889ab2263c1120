//! Which schedule to try next. A strategy proposes and never measures.

mod model;
mod plain;
mod prior;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use kerntune_space::{Schedule, Space};
use rand_chacha::ChaCha8Rng;

pub use prior::Prior;

/// The names of the strategies. The first is the default.
pub const STRATEGIES: [&str; 3] = ["model", "exhaustive", "random"];

/// There is no strategy of this name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown strategy `{0}`; the strategies are {names}", names = STRATEGIES.join(", "))]
pub struct UnknownStrategy(String);

/// A schedule that was tried.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Observation {
    /// As its space writes it.
    pub(crate) schedule: Schedule,
    /// Its time, on a scale that all observations share. `None` for a failure.
    pub(crate) cost: Option<f64>,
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

/// Makes a strategy. `hints` are winners of related workloads, the most promising first, and may
/// come from other spaces.
pub(crate) fn by_name(
    name: &str,
    hints: &[Schedule],
    priors: &[Prior],
) -> Result<Box<dyn Strategy>, UnknownStrategy> {
    Ok(match name {
        "exhaustive" => Box::new(plain::Exhaustive::default()),
        "model" => Box::new(model::Model::new(hints, priors)),
        "random" => Box::new(plain::Random::default()),
        _ => return Err(UnknownStrategy(name.into())),
    })
}

/// The schedules that were tried or proposed.
#[derive(Default)]
struct Taken {
    schedules: HashSet<Schedule>,
    /// How much of the history is among them.
    observed: usize,
}

impl Taken {
    fn update(&mut self, history: &[Observation]) {
        let new = history.iter().skip(self.observed);
        self.schedules
            .extend(new.map(|observation| observation.schedule.clone()));
        self.observed = history.len();
    }

    /// Takes the schedule if it is free.
    fn claim(&mut self, schedule: &Schedule) -> bool {
        self.schedules.insert(schedule.clone())
    }
}
