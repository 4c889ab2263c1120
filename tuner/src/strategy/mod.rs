//! Which schedule to try next. A strategy proposes and never measures.

mod interface;
mod model;
mod plain;
mod prior;
#[cfg(test)]
mod tests;

use kerntune_space::Schedule;

pub(crate) use interface::{Observation, Strategy};
pub(crate) use plain::Random;
pub use prior::Prior;

/// The names of the strategies. The first is the default.
pub const STRATEGIES: [&str; 3] = ["model", "exhaustive", "random"];

/// There is no strategy of this name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown strategy `{0}`; the strategies are {names}", names = STRATEGIES.join(", "))]
pub struct UnknownStrategy(String);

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
