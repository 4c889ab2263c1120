//! The search, statistics and log of kerntune.

mod batch;
mod measurer;
mod strategy;

pub use batch::time_batch;
pub use measurer::{Cause, Failure, Measurer};
pub use strategy::{Prior, STRATEGIES, UnknownStrategy};
