//! The search, statistics and log of kerntune.

mod strategy;

pub use strategy::{Prior, STRATEGIES, UnknownStrategy};
