//! One workload's result, as a line of JSON or a row of the table.

use kerntune_space::{Objective, Schedule, Target, Workload};
use kerntune_tuner::{Outcome, TimedBy};
use serde::Serialize;

use crate::figures::Figures;
use crate::output::{self, metric};
use crate::workloads::Entry;

#[derive(Serialize)]
pub(super) struct Tuned<'a> {
    workload: &'a Workload,
    schedule: Option<&'a Schedule>,
    objective: &'a str,
    maximized: bool,
    #[serde(flatten)]
    pub(super) figures: Figures,
    pub(super) noisy: bool,
    timed_by: Option<TimedBy>,
    unchecked: bool,
    trials: usize,
    failed: usize,
    unmet: usize,
    space_size: Option<u128>,
    pub(super) count: u32,
    #[serde(skip)]
    target: Option<&'a Target>,
}

impl<'a> Tuned<'a> {
    pub(super) fn new(entry: &'a Entry, outcome: &'a Outcome, objective: &'a Objective) -> Self {
        Self {
            workload: &entry.workload,
            schedule: outcome.schedule(),
            objective: objective.metric(),
            maximized: objective.is_maximized(),
            figures: outcome.record().map(Figures::of).unwrap_or_default(),
            noisy: outcome.noisy(),
            timed_by: outcome.remarks().timed_by,
            unchecked: outcome.remarks().unchecked,
            trials: outcome.trials(),
            failed: outcome.failed(),
            unmet: outcome.unmet(),
            space_size: outcome.space_size(),
            count: entry.count,
            target: outcome.record().map(|record| record.target()),
        }
    }

    /// A built-in rule has a dozen knobs, so only those that the search has changed are shown.
    fn summary(&self, schedule: &Schedule) -> String {
        let Some(space) = self.target.and_then(|target| self.workload.space(target)) else {
            return schedule.to_string();
        };
        let is_changed =
            |(knob, value): &(&str, &_)| space.default_schedule().get(knob) != Some(*value);
        let changes: Schedule = schedule.iter().filter(is_changed).collect();
        match changes.iter().len() {
            0 => "default".to_owned(),
            _ => format!("default with {changes}"),
        }
    }

    /// Few enough columns for a window of 80.
    pub(super) fn row(&self) -> [String; 7] {
        let mut schedule =
            (self.schedule).map_or_else(|| "none".to_owned(), |own| self.summary(own));
        let (failed, has_winner) = (format!("{} failed", self.failed), self.schedule.is_some());
        let notes = [
            (has_winner && !self.figures.confirmed, "unconfirmed"),
            (self.noisy, "noisy"),
            (
                self.timed_by == Some(TimedBy::Clock) && self.objective == Objective::TIME,
                "timed by the clock",
            ),
            (has_winner && self.unchecked, "unchecked"),
            (self.failed > 0, &failed),
            (self.unmet > 0, &format!("{} broke --require", self.unmet)),
        ];
        for (_, note) in notes.iter().filter(|(applies, _)| *applies) {
            schedule += &format!(" ({note})");
        }
        [
            match self.count {
                1 => self.workload.to_string(),
                count => format!("{} ({count} times)", self.workload),
            },
            schedule,
            self.figures
                .value
                .map(|value| metric(self.objective, value))
                .unwrap_or_default(),
            output::margin([
                self.figures.value_low,
                self.figures.value,
                self.figures.value_high,
            ]),
            self.figures
                .gain
                .map(|gain| format!("{gain:.2}×"))
                .unwrap_or_default(),
            output::margin([
                self.figures.gain_low,
                self.figures.gain,
                self.figures.gain_high,
            ]),
            self.space_size.map_or_else(
                || self.trials.to_string(),
                |size| format!("{}/{size}", self.trials),
            ),
        ]
    }
}
