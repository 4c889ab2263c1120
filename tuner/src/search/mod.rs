//! Tunes one workload: explore, race, break ties, confirm, and time the winner afresh.

mod confirm;
mod explore;
mod goal;
mod race;
mod scale;
mod scores;
mod state;
mod steady;
mod ties;
mod trials;
mod verdict;

pub(crate) use explore::Advance;
pub(crate) use scores::Scores;
pub(crate) use state::Search;
pub(crate) use trials::Trials;
