//! What `kerntune-measure` needs to check and time plans. It is no part of the stable API.

pub use crate::fixture::clock::Clock;
pub use crate::fixture::tensors::Fixture;
