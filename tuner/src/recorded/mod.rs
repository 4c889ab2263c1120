//! Recorded spaces: the files of other tuners, as priors and as tests of the search.

mod error;
mod json;
mod log;
mod meaning;
mod numbers;
mod recording;
mod results;
mod simulation;
mod table;
#[cfg(test)]
mod tests;

pub use error::RecordingError;
pub use recording::Recording;
pub use simulation::{Score, simulate};
