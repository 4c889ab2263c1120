//! One workload to tune.

use std::time::Duration;

use kerntune_db::{Db, Definition, Record};
use kerntune_space::internal::WorkloadDetails;
use kerntune_space::{Space, Target, Workload};

use crate::log::format;
use crate::strategy::Prior;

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
            deciding_samples: None,
            stored: None,
            stale: None,
            hints: Vec::new(),
            priors: Vec::new(),
            same_priors: false,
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
    pub fn with_expected_us(mut self, us: f64) -> Self {
        self.0.expected_us = Some(us);
        self
    }

    /// Sets about how long to tune where there is neither a budget nor a number of trials.
    /// Without it, tuning goes on until new schedules have stopped paying.
    #[must_use]
    pub fn with_allowance(mut self, allowance: Duration) -> Self {
        self.0.allowance_s = Some(allowance.as_secs_f64());
        self
    }

    /// Where there is no budget, lets choosing among the trials take about as long as this many
    /// samples of the best one, at the most. It never prevents a confirmation.
    #[must_use]
    pub fn with_deciding_samples(mut self, samples: u32) -> Self {
        self.0.deciding_samples = Some(samples);
        self
    }

    /// Adds what the database knows. The search reads it from here, and so finds it in the log again.
    pub(crate) fn informed_by(
        self,
        db: Option<&Db>,
        target: &Target,
        requirements: &[String],
    ) -> format::Task {
        let Self(mut task) = self;
        task.definition = (task.definition).map(|own| own.with_requirements(requirements));
        if let Some(db) = db {
            task.definition = task
                .definition
                .map(|definition| definition.beside(db.path()));
            if let Some(record) = db.get(&task.workload, target) {
                task.stored = still_valid(record, &task, db);
                task.stale = (task.stored.is_none()).then(|| task.space.nearest(record.schedule()));
            }
            let related = db.related(&task.workload, target, HINTS).into_iter();
            task.hints = related.map(|record| record.schedule().clone()).collect();
        }
        task
    }
}

/// The record as one of the task's, if nothing has changed that bears on its schedule's time. A
/// change to the values of a knob or to the conditions doesn't, while the space has the schedule.
fn still_valid(record: &Record, task: &format::Task, db: &Db) -> Option<Record> {
    let schedule = task.space.validate(record.schedule()).ok()?;
    // A value that is spelled otherwise reaches a program as another word.
    let is_kept = |(knob, value)| record.schedule().get(knob) == Some(value);
    if !schedule.iter().all(is_kept) {
        return None;
    }
    let record = record.clone().with_schedule(schedule);
    if !db.is_stale(&record, task.definition.as_ref()) {
        return Some(record);
    }
    let current = task.definition.clone()?;
    let in_old_space = current
        .clone()
        .with_space(record.definition()?.space().clone());
    (!db.is_stale(&record, Some(&in_old_space))).then(|| record.with_definition(current))
}
