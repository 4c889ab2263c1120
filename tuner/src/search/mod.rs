//! Tunes one workload: explore, race, break ties, confirm, and time the winner afresh.

mod confirm;
mod explore;
mod race;
mod scores;
mod state;
mod ties;
mod trials;
mod verdict;

pub(crate) use scores::Scores;
pub(crate) use state::Search;
pub(crate) use trials::Trials;
