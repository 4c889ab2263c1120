//! What the host and the worker say to each other: one line of JSON to the worker's standard input,
//! and one back on its standard output.

use std::time::Duration;

use kerntune_space::{Schedule, Target, Workload};
use kerntune_tuner::Failure;
use serde::{Deserialize, Serialize};

/// Each side starts by sending this, as a JSON string, and goes on only if the other's is the same.
/// That exchange never changes. Raise the protocol's number with any other change to this file.
pub(super) const VERSION: &str = concat!("kerntune ", env!("CARGO_PKG_VERSION"), ", protocol 1");

/// Stands before each reply, as a driver or a wrapper may print to standard output too.
pub(super) const MARK: &str = "kerntune-worker: ";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Request {
    Open(Opening),
    Check(Schedule),
    /// One sample, and more back to back until the time is over.
    Sample(Schedule, Duration),
    /// Asks whether each thread has a core now.
    Cores,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Opening {
    pub(super) workload: Workload,
    /// That of the host, under which the winner will be stored.
    pub(super) rule_version: u32,
    pub(super) target: Target,
    pub(super) contents: Contents,
}

/// What the tensors hold. It sways no time, so all samples are taken on the default.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Contents {
    /// Every digit is in use, so sums are not exact.
    pub(crate) is_random: bool,
    pub(crate) seed: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Answer {
    Done,
    Samples(Vec<f64>),
    Cores { are_all_there: bool },
}

pub(super) type Reply = Result<Answer, Failure>;
