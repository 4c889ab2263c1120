//! What became of a workload.

use kerntune_db::Record;
use kerntune_space::{Schedule, Workload};

use crate::log::format::Verdict;
use crate::measurer::{Failure, Remarks};

/// What tuning one workload came to.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub(crate) workload: Workload,
    pub(crate) count: u64,
    pub(crate) space_size: Option<u128>,
    pub(crate) verdict: Verdict,
    pub(crate) failure: Option<Failure>,
    pub(crate) default_failed: bool,
    pub(crate) remarks: Remarks,
}

impl Outcome {
    /// The workload.
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// How often it occurs.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The winner and its figures, as stored. There is none if no schedule worked, or if the
    /// budget was spent before one had been timed.
    pub fn record(&self) -> Option<&Record> {
        self.verdict.record.as_ref()
    }

    /// The record's schedule.
    pub fn schedule(&self) -> Option<&Schedule> {
        self.record().map(Record::schedule)
    }

    /// How many distinct schedules were tried, those that failed included.
    pub fn trials(&self) -> usize {
        self.verdict.trials
    }

    /// How many schedules failed.
    pub fn failed(&self) -> usize {
        self.verdict.failed
    }

    /// How many schedules worked, but broke a requirement. They don't count as failed.
    pub fn unmet(&self) -> usize {
        self.verdict.unmet
    }

    /// How many schedules the space holds, if one was tried and they can be counted quickly.
    pub fn space_size(&self) -> Option<u128> {
        self.space_size
    }

    /// Whether the samples were too noisy to decide in the time that there was.
    pub fn noisy(&self) -> bool {
        self.verdict.noisy
    }

    /// What the measurer said about its samples.
    pub fn remarks(&self) -> Remarks {
        self.remarks
    }

    /// Why the set-up failed, or else the first schedule that did, or else the first that broke a requirement.
    pub fn first_failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    /// Whether the default schedule failed. The record then has no gain.
    pub fn default_failed(&self) -> bool {
        self.default_failed
    }
}
