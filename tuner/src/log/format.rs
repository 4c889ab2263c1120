//! The lines of a log, as they stand on disk. `docs/log-format.md` describes them.

use std::path::PathBuf;

use kerntune_db::{Definition, Metrics, Objective, Record};
use kerntune_space::internal::Requirement;
use kerntune_space::{Schedule, Space, Target, Workload};
use serde::{Deserialize, Serialize};

use crate::measurer::{Failure, Remarks};
use crate::strategy::Prior;

/// The latest version of this format.
pub(crate) const VERSION: u32 = 2;
/// Raise this with any change that makes the search decide otherwise on the same samples.
pub(crate) const SEARCH_VERSION: u32 = 2;

/// The first line.
#[derive(Serialize, Deserialize)]
pub(crate) enum Header {
    KerntuneLog { version: u32 },
}

/// Each further line. `at` is the budget's clock in microseconds, once the step was over.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Event {
    Start(Box<Start>),
    Task(Box<Task>),
    Resume(Limits),
    Open {
        task: usize,
        at: u64,
    },
    Propose {
        trial: usize,
        schedule: Schedule,
    },
    Built {
        trial: usize,
        at: u64,
    },
    Checked {
        trial: usize,
        at: u64,
    },
    Sample {
        trial: usize,
        us: f64,
        at: u64,
        /// Only where they have changed since the task was opened.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        remarks: Option<Remarks>,
        #[serde(default, skip_serializing_if = "Metrics::is_empty")]
        metrics: Metrics,
    },
    Failed {
        trial: Option<usize>,
        failure: Failure,
        at: u64,
    },
    OutOfTime {
        at: u64,
    },
    Reviewed(Box<Reviewed>),
    Race,
    Final {
        trials: Vec<usize>,
    },
    Winner {
        trial: usize,
    },
    Verdict(Box<Verdict>),
    End,
    /// No part of the search, which never sees it.
    Rehearsed(Box<Record>),
}

impl Event {
    pub(crate) fn clock(&self) -> Option<u64> {
        match *self {
            Self::Open { at, .. }
            | Self::Built { at, .. }
            | Self::Checked { at, .. }
            | Self::Sample { at, .. }
            | Self::Failed { at, .. }
            | Self::OutOfTime { at } => Some(at),
            Self::Reviewed(ref reviewed) => Some(reviewed.at),
            _ => None,
        }
    }
}

/// The settings that hold for a whole run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Start {
    pub(crate) search: u32,
    pub(crate) seed: u64,
    pub(crate) strategy: String,
    pub(crate) target: Target,
    /// The objectives after the target's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) further_objectives: Vec<Objective>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) requirements: Vec<Requirement>,
    pub(crate) limits: Limits,
    /// The log's own name, as the records give it.
    pub(crate) log: Option<String>,
    /// How many `Task` lines follow.
    pub(crate) tasks: usize,
}

impl Start {
    pub(crate) fn objectives(&self) -> impl Iterator<Item = &Objective> {
        std::iter::once(self.target.objective()).chain(&self.further_objectives)
    }

    /// Whether the fastest schedule wins, whatever its metrics.
    pub(crate) fn is_for_time_alone(&self) -> bool {
        self.objectives().all(Objective::is_time) && self.requirements.is_empty()
    }

    /// The oldest version that holds the run. The first release would take any winner for the fastest.
    pub(crate) fn version(&self) -> u32 {
        if self.is_for_time_alone() { 1 } else { VERSION }
    }
}

/// The settings that a resumed run may change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub(crate) budget_s: Option<f64>,
    /// The clock's time from which the budget counts.
    pub(crate) budget_from_s: f64,
    pub(crate) trials: Option<usize>,
    pub(crate) timeout_s: Option<f64>,
    pub(crate) jobs: usize,
    /// The measurer's digest of what results are held against.
    #[serde(default)]
    pub(crate) checks: u64,
}

/// A workload, and all that the search was told about it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Task {
    pub(crate) workload: Workload,
    #[serde(default)]
    pub(crate) rule_version: u32,
    pub(crate) count: u64,
    pub(crate) space: Space,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) definition: Option<Definition>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) expected_us: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) allowance_s: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) deciding_samples: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stored: Option<Record>,
    /// The schedule of a record that is stale, fitted to the space.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stale: Option<Schedule>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) hints: Vec<Schedule>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) priors: Vec<Prior>,
    /// Stands on disk for the priors of the task before, which are large.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) same_priors: bool,
}

impl Task {
    /// Whether a record's schedule is one of the space's, just as that writes it.
    pub(crate) fn admits(&self, record: &Record) -> bool {
        self.space.validate(record.schedule()).as_ref() == Ok(record.schedule())
    }
}

/// What the measurer made of the trials together. It is written only where there is news.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reviewed {
    /// Whether the exploring is over.
    pub(crate) last: bool,
    pub(crate) wrong: Vec<(usize, Failure)>,
    pub(crate) undecided: bool,
    /// Why no trial can be trusted.
    pub(crate) failure: Option<Failure>,
    pub(crate) remarks: Option<Remarks>,
    pub(crate) outputs: Vec<PathBuf>,
    pub(crate) at: u64,
}

/// How the tuning of one task ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub(crate) task: usize,
    pub(crate) trials: usize,
    pub(crate) failed: usize,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) unmet: usize,
    pub(crate) noisy: bool,
    /// Of the task's samples, so that a change to one that swayed no decision still shows.
    pub(crate) digest: u64,
    pub(crate) record: Option<Record>,
    /// The stored record, if its result proved wrong and no schedule took its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) withdrawn: Option<Record>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// The first line, with its newline.
pub(crate) fn header(version: u32) -> String {
    line(&Header::KerntuneLog { version }) + "\n"
}

/// One line of RON, without its newline.
pub(crate) fn line(value: &impl Serialize) -> String {
    ron::to_string(value).expect("RON can spell every type of the log")
}
