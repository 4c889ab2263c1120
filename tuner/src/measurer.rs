//! The one trait through which built-in rules, closures, programs and recorded spaces are timed.

use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use kerntune_db::Metrics;
use kerntune_space::{Schedule, Workload};
use serde::{Deserialize, Serialize};

/// Builds, checks and times schedules, and owns the clock.
///
/// The search calls [`open`](Self::open) for a workload. Each new schedule is then built, checked
/// and sampled, and those that do well are sampled many times more, in turns. A schedule that has
/// failed is never asked for again. A resumed search builds again what it still needs, but checks
/// nothing twice.
///
/// `limit` is the longest that a call may take. A measurer that can stop its work fails with
/// [`Cause::Timeout`] at that point; one that can't may ignore it.
pub trait Measurer {
    /// The budget's clock: the time since the run began.
    fn now(&self) -> Duration;

    /// The date to put in a record.
    fn date(&self) -> SystemTime {
        SystemTime::now()
    }

    /// Whether the user has asked to stop. The search asks before each step and each proposal.
    fn is_interrupted(&self) -> bool {
        false
    }

    /// Turns to `workload`, and frees what the one before held. A workload may be opened again.
    fn open(&mut self, workload: &Workload, limit: Duration) -> Result<(), Failure>;

    /// How many schedules [`build`](Self::build) should be given at once.
    fn jobs(&self) -> usize {
        1
    }

    /// Builds the schedules side by side, and gives a result for each, in order.
    fn build(&mut self, schedules: &[Schedule], _limit: Duration) -> Vec<Result<(), Failure>> {
        vec![Ok(()); schedules.len()]
    }

    /// Holds a schedule's result against the reference, where [`sample`](Self::sample) doesn't.
    fn check(&mut self, _schedule: &Schedule, _limit: Duration) -> Result<(), Failure> {
        Ok(())
    }

    /// Takes one sample: the time of one call in microseconds, which must be above zero.
    fn sample(&mut self, schedule: &Schedule, limit: Duration) -> Result<f64, Failure>;

    /// The other figures of the sample that was just taken, such as a size. They are kept with the
    /// trial, and objectives and requirements may name them.
    fn metrics(&self) -> Metrics {
        Metrics::new()
    }

    /// What holds for the samples of the open workload. The search asks after each one.
    fn remarks(&self) -> Remarks {
        Remarks::default()
    }

    /// Judges the schedules that work so far by one another's results, where there is no reference.
    ///
    /// The search asks after each batch of new schedules, and a last time before it picks a winner,
    /// with a `limit` of zero if the budget is spent. An error fails every schedule.
    fn review(
        &mut self,
        _working: &[&Schedule],
        _is_last: bool,
        _limit: Duration,
    ) -> Result<Review, Failure> {
        Ok(Review::default())
    }

    /// Files that the commands turned out to write, which the record must not take for sources.
    fn outputs(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// A digest of what results are held against, such as a reference and a tolerance. It must be
    /// the same in every process. A run that is resumed with another one checks everything again.
    fn check_digest(&self) -> u64 {
        0
    }
}

/// What the results of several schedules show together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Review {
    /// The schedules that are wrong, each by its place among those that were reviewed.
    pub wrong: Vec<(usize, Failure)>,
    /// Whether the right result is still open. New schedules are then drawn at random, as a search
    /// for fast ones would favour those that skip work.
    pub undecided: bool,
}

/// What a measurer says about its samples of one workload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Remarks {
    /// Where a program's times come from.
    pub timed_by: Option<TimedBy>,
    /// Whether there was no result to hold against a reference.
    pub unchecked: bool,
    /// Whether the machine held back cores that the target has. The winner then stays unconfirmed.
    pub starved: bool,
}

/// Where a program's times come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TimedBy {
    /// It prints them.
    Program,
    /// It prints none, so each whole run is timed.
    Clock,
}

/// Why a schedule can't win.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Cause {
    /// The workload could not be set up.
    Setup,
    /// The schedule could not be built or planned.
    Build,
    /// It crashed, panicked, or ended with an error.
    Crash,
    /// It ran past its limit.
    Timeout,
    /// Its result differs from the reference.
    WrongResult,
    /// The user asked to stop. This ends the run, and is not held against the schedule.
    Interrupted,
    /// No schedule can be measured truly. This ends the run with [`TuneError::Measurer`](crate::TuneError::Measurer).
    Fatal,
    /// A sample lacks a metric that an objective or a requirement names.
    NoMetric,
    /// It works, but its metrics break a requirement.
    Unmet,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Setup => "set-up failed",
            Self::Build => "build failed",
            Self::Crash => "crashed",
            Self::Timeout => "timed out",
            Self::WrongResult => "wrong result",
            Self::Interrupted => "interrupted",
            Self::Fatal => "cannot go on",
            Self::NoMetric => "metric missing",
            Self::Unmet => "requirement not met",
        })
    }
}

/// A cause, and what the user needs to act on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{cause}: {detail}")]
pub struct Failure {
    cause: Cause,
    detail: String,
}

impl Failure {
    /// `detail` goes into the log whole, so give a command and the end of its output, not all of it.
    pub fn new(cause: Cause, detail: impl Into<String>) -> Self {
        let detail = detail.into();
        Self { cause, detail }
    }

    /// The kind of failure.
    pub fn cause(&self) -> Cause {
        self.cause
    }

    /// What happened, in the measurer's words.
    pub fn detail(&self) -> &str {
        &self.detail
    }
}
