//! The trials of a run as a table.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use kerntune_measure::program::hide_environment;
use kerntune_space::{Knob, Objective};
use kerntune_tuner::Cause;
use kerntune_tuner::internal::{History, TaskHistory, TrialHistory};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::error::ReportError;
use crate::t4;

/// The trials of a run, in the order in which they were tried.
pub struct Trials {
    history: History,
    columns: Vec<(String, Column)>,
}

/// One trial. It serializes as a map from each column's name to its cell.
#[derive(Clone, Debug, PartialEq)]
pub struct TrialRow(Vec<(String, Value)>);

pub(crate) enum Column {
    Workload,
    Knob(String),
    Status,
    Metric(String),
    Samples,
    Error,
}

impl Trials {
    /// Reads a log, as far as it goes.
    pub fn from_log(log: impl AsRef<Path>) -> Result<Self, ReportError> {
        let log = log.as_ref();
        let history = History::open(log)?.ok_or_else(|| ReportError::Empty(log.to_owned()))?;
        let columns = columns(&history.tasks, &history.objectives);
        Ok(Self { history, columns })
    }

    /// Keeps each workload's Pareto front, the best on the first objective first.
    #[must_use]
    pub fn front(mut self) -> Self {
        for task in &mut self.history.tasks {
            let mut is_on = task.front(&self.history.objectives).into_iter();
            task.trials.retain(|_| is_on.next() == Some(true));
        }
        self.top(usize::MAX)
    }

    /// Keeps each workload's `count` best trials on the first objective, the best first.
    #[must_use]
    pub fn top(mut self, count: usize) -> Self {
        for task in &mut self.history.tasks {
            let winner = task.record.as_ref().map(|record| record.schedule());
            let cost = |trial: &TrialHistory| {
                self.history
                    .target
                    .objective()
                    .cost(trial.value.unwrap_or_default())
            };
            let loses = |trial: &TrialHistory| Some(&trial.schedule) != winner;
            task.trials.retain(|trial| trial.value.is_some());
            task.trials
                .sort_by(|a, b| cost(a).total_cmp(&cost(b)).then(loses(a).cmp(&loses(b))));
            task.trials.truncate(count);
        }
        self
    }

    /// `workload`, each knob, `status`, each metric with the objectives first, `samples` and `error`.
    /// A knob or a metric whose name is taken gets `knob_` or `metric_` before it.
    pub fn columns(&self) -> Vec<String> {
        self.columns.iter().map(|(name, _)| name.clone()).collect()
    }

    /// A row for each trial, with `null` where it has no such knob or metric.
    pub fn rows(&self) -> impl Iterator<Item = TrialRow> {
        self.history.tasks.iter().flat_map(move |task| {
            task.trials.iter().map(move |trial| {
                let cells = self
                    .columns
                    .iter()
                    .map(|(name, column)| (name.clone(), column.cell(task, trial)));
                TrialRow(cells.collect())
            })
        })
    }

    /// The trials in the T4 format that Kernel Tuner and KTT share. It has no place for a
    /// workload, so there is one document for each.
    pub fn t4(&self) -> impl Iterator<Item = Value> {
        let tasks = self.history.tasks.iter();
        tasks.map(|task| t4::document(task, &self.history.objectives))
    }
}

impl TrialRow {
    /// Each column's name and cell.
    pub fn cells(&self) -> &[(String, Value)] {
        &self.0
    }
}

impl Serialize for TrialRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, cell)| (name, cell)))
    }
}

impl Column {
    pub(crate) fn cell(&self, task: &TaskHistory, trial: &TrialHistory) -> Value {
        match self {
            Self::Workload => json!(task.workload),
            Self::Knob(name) => json!(trial.schedule.get(name)),
            Self::Status => json!(status(trial)),
            Self::Metric(name) => trial
                .metrics
                .get(name)
                .map_or(Value::Null, |&value| number(value)),
            Self::Samples => json!(trial.samples),
            Self::Error => json!(
                trial
                    .failure
                    .as_ref()
                    .map(|failure| hide_environment(failure.detail()))
            ),
        }
    }
}

/// A whole number, such as a size, is written without a point.
fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 1e15 {
        json!(value as i64)
    } else {
        json!(value)
    }
}

fn status(trial: &TrialHistory) -> &'static str {
    match trial.failure.as_ref().map(|failure| failure.cause()) {
        None => "ok",
        Some(Cause::Build) => "build",
        Some(Cause::Crash) => "crash",
        Some(Cause::Timeout) => "timeout",
        Some(Cause::WrongResult) => "wrong_result",
        Some(Cause::NoMetric) => "no_metric",
        Some(Cause::Unmet) => "unmet",
        Some(_) => "setup",
    }
}

/// Whether a metric only repeats a knob or a key, as where a program prints its arguments.
fn is_echo(task: &TaskHistory, trial: &TrialHistory, name: &str, value: f64) -> bool {
    let mut keys = task.workload.params();
    trial
        .schedule
        .get(name)
        .is_some_and(|own| own.as_float() == Some(value))
        || keys.any(|(key, own)| key == name && own.parse() == Ok(value))
}

/// The objectives, the time, and then the rest.
fn metric_names<'a>(tasks: &'a [TaskHistory], objectives: &'a [Objective]) -> Vec<&'a str> {
    let mut rest = BTreeSet::new();
    for task in tasks {
        for trial in &task.trials {
            let telling = trial
                .metrics
                .iter()
                .filter(|(name, value)| !is_echo(task, trial, name, **value));
            rest.extend(telling.map(|(name, _)| name.as_str()));
        }
    }
    let first = objectives
        .iter()
        .map(Objective::metric)
        .chain([Objective::TIME]);
    let mut seen = HashSet::new();
    first
        .chain(rest)
        .filter(|name| seen.insert(*name))
        .collect()
}

pub(crate) fn columns(tasks: &[TaskHistory], objectives: &[Objective]) -> Vec<(String, Column)> {
    let mut taken = HashSet::from(["workload", "status", "samples", "error"].map(String::from));
    let mut free_name = |prefix: &str, name: &str| {
        let mut name = name.to_owned();
        while !taken.insert(name.clone()) {
            name.insert_str(0, prefix);
        }
        name
    };
    let mut columns = vec![("workload".into(), Column::Workload)];
    let mut seen = HashSet::new();
    let knobs = tasks.iter().flat_map(|task| task.space.knobs());
    for name in knobs.map(Knob::name).filter(|name| seen.insert(*name)) {
        columns.push((free_name("knob_", name), Column::Knob(name.into())));
    }
    columns.push(("status".into(), Column::Status));
    for name in metric_names(tasks, objectives) {
        columns.push((free_name("metric_", name), Column::Metric(name.into())));
    }
    columns.extend([
        ("samples".into(), Column::Samples),
        ("error".into(), Column::Error),
    ]);
    columns
}
