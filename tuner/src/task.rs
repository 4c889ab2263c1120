//! One workload to tune, and what became of it.

use std::time::Duration;

use kerntune_db::{Db, Definition, Record};
use kerntune_space::{Schedule, Space, Target, Workload};

use crate::log::format::{self, Verdict};
use crate::{Failure, Prior};

/// How many winners of similar workloads a search starts from.
pub(crate) const HINTS: usize = 4;

/// A workload to tune, and the space to search.
#[derive(Clone, Debug)]
pub struct Task(format::Task);

impl Task {
    /// A workload that occurs once.
    pub fn new(workload: Workload, space: Space) -> Self {
        let definition = (!workload.is_builtin()).then(|| Definition::new(space.clone()));
        Self(format::Task {
            rule_version: workload.rule_version(),
            workload,
            count: 1,
            space,
            definition,
            expected_us: None,
            allowance_s: None,
            stored: None,
            hints: Vec::new(),
            priors: Vec::new(),
        })
    }

    /// Sets how often the workload occurs, which weighs in a shared budget.
    #[must_use]
    pub fn with_count(mut self, count: u64) -> Self {
        self.0.count = count;
        self
    }

    /// Sets the user's rule to keep in the record, where there is more to it than its space.
    #[must_use]
    pub fn with_definition(mut self, definition: Definition) -> Self {
        self.0.definition = Some(definition);
        self
    }

    /// Gives the search results from elsewhere, such as another device, to start from.
    #[must_use]
    pub fn with_priors(mut self, priors: Vec<Prior>) -> Self {
        self.0.priors = priors;
        self
    }

    /// Gives a rough time of one call, in microseconds. Without it, a shared budget starts by
    /// timing the default schedule.
    #[must_use]
    #[doc(hidden)]
    pub fn with_expected_us(mut self, us: f64) -> Self {
        self.0.expected_us = Some(us);
        self
    }

    /// Sets about how long to tune where there is neither a budget nor a number of trials.
    /// Without it, tuning goes on until new schedules have stopped paying.
    #[must_use]
    #[doc(hidden)]
    pub fn with_allowance(mut self, allowance: Duration) -> Self {
        self.0.allowance_s = Some(allowance.as_secs_f64());
        self
    }

    /// Adds what the database knows. The search reads it from here, and so finds it in the log again.
    pub(crate) fn informed_by(self, db: Option<&Db>, target: &Target) -> format::Task {
        let Self(mut task) = self;
        if let Some(db) = db {
            let fresh = db
                .get(&task.workload, target)
                .filter(|record| !db.is_stale(record, task.definition.as_ref()));
            task.stored = fresh.filter(|record| task.admits(record)).cloned();
            let related = db.related(&task.workload, target, HINTS).into_iter();
            task.hints = related.map(|record| record.schedule().clone()).collect();
        }
        task
    }
}

/// What tuning one workload came to.
#[derive(Clone, Debug)]
pub struct Outcome {
    workload: Workload,
    count: u64,
    space_size: Option<u128>,
    verdict: Verdict,
    failure: Option<Failure>,
    default_failed: bool,
    /// The default of a built-in rule, unless something has failed.
    untimed: Option<Schedule>,
}

impl Outcome {
    pub(crate) fn new(
        task: &format::Task,
        verdict: Verdict,
        failure: Option<Failure>,
        default_failed: bool,
    ) -> Self {
        let is_sure = task.workload.is_builtin() && failure.is_none();
        Self {
            workload: task.workload.clone(),
            count: task.count,
            space_size: task.space.quick_count(),
            untimed: is_sure.then(|| task.space.default_schedule().clone()),
            verdict,
            failure,
            default_failed,
        }
    }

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

    /// The winner. Where the budget ended before a built-in workload was timed, its default.
    pub fn schedule(&self) -> Option<&Schedule> {
        self.record()
            .map(Record::schedule)
            .or(self.untimed.as_ref())
    }

    /// How many distinct schedules were tried, those that failed included.
    pub fn trials(&self) -> usize {
        self.verdict.trials
    }

    /// How many schedules failed.
    pub fn failed(&self) -> usize {
        self.verdict.failed
    }

    /// How many schedules the space holds, if they can be counted quickly.
    pub fn space_size(&self) -> Option<u128> {
        self.space_size
    }

    /// Whether the samples were too noisy to decide in the time that there was.
    pub fn noisy(&self) -> bool {
        self.verdict.noisy
    }

    /// Why the set-up failed, or else the first schedule that did.
    pub fn first_failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    /// Whether the default schedule failed. The record then has no gain.
    pub fn default_failed(&self) -> bool {
        self.default_failed
    }
}
