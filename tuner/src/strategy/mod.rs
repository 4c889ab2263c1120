//! Which schedule to try next. A strategy proposes and never measures.

mod interface;
mod model;
mod plain;
mod prior;
#[cfg(test)]
mod tests;

pub(crate) use interface::{Leads, Observation, Strategy};
pub(crate) use plain::Random;
pub use prior::Prior;

/// The names of the strategies. The first is the default.
pub const STRATEGIES: [&str; 3] = ["model", "exhaustive", "random"];

/// There is no strategy of this name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown strategy `{0}`; the strategies are {names}", names = STRATEGIES.join(", "))]
pub struct UnknownStrategy(String);

pub(crate) fn by_name(name: &str, leads: Leads) -> Result<Box<dyn Strategy>, UnknownStrategy> {
    Ok(match name {
        "exhaustive" => Box::new(plain::Exhaustive::default()),
        "model" => Box::new(model::Model::new(leads)),
        "random" => Box::new(plain::Random::default()),
        _ => return Err(UnknownStrategy(name.into())),
    })
}
