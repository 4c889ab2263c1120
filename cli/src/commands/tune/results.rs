//! What `tune` prints: progress, a line or a row for each workload, and the total.

use std::path::Path;
use std::time::Duration;

use kerntune_measure::program::Spec;
use kerntune_space::Objective;
use kerntune_space::internal::WorkloadDetails;
use kerntune_tuner::{Cause, Outcome, Progress};

use super::progress::Bar;
use super::row::Tuned;
use crate::error::{Result, Status};
use crate::output::{self, counted, micros};
use crate::table::Table;
use crate::workloads::Entry;

pub(super) struct Results<'a> {
    entries: &'a [Entry],
    objective: Objective,
    has_front: bool,
    json: bool,
    progress: Bar,
    outcomes: Vec<Outcome>,
    /// A reader that has gone doesn't stop the tuning, whose real product is the database.
    printed: Result<()>,
}

impl<'a> Results<'a> {
    pub(super) fn new(entries: &'a [Entry], tasks: usize, spec: &Spec, json: bool) -> Self {
        Self {
            entries,
            objective: spec.objectives.first().cloned().unwrap_or_default(),
            has_front: spec.objectives.len() > 1,
            json,
            progress: Bar::new(tasks, spec.budget),
            outcomes: Vec::new(),
            printed: Ok(()),
        }
    }

    pub(super) fn follow(&mut self, progress: Progress<'_>) {
        self.progress.follow(progress, self.objective.metric());
        let Progress::Finished(outcome) = progress else {
            return;
        };
        self.progress.bar.suspend(|| {
            warn_of_failures(outcome);
            if outcome.remarks().starved {
                output::warn(format_args!(
                    "the machine held back cores while `{}` was tuned, so nothing was confirmed; tune again when it is quiet",
                    outcome.workload()
                ));
            }
            if self.json && self.printed.is_ok() {
                let mut entries = self.entries.iter().filter(|entry| answers(outcome, entry));
                self.printed = entries.try_for_each(|entry| output::json(&Tuned::new(entry, outcome, &self.objective)));
            }
        });
        self.outcomes.push(outcome.clone());
    }

    pub(super) fn finish(self, elapsed: Duration, log: &Path) -> Result<Status> {
        self.progress.bar.finish_and_clear();
        self.printed?;
        let line = |entry| {
            let outcome = self
                .outcomes
                .iter()
                .find(|outcome| answers(outcome, entry))?;
            Some(Tuned::new(entry, outcome, &self.objective))
        };
        let lines: Vec<Tuned> = self.entries.iter().filter_map(line).collect();
        if !self.json {
            let value = output::heading_of(&self.objective);
            let mut table = Table::new([
                "workload",
                "+schedule",
                &value,
                ">95%",
                ">gain",
                ">95%",
                ">trials",
            ]);
            lines.iter().for_each(|line| table.row(line.row()));
            table.print()?;
        }
        summarise(&lines, elapsed);
        if self.has_front
            && self
                .outcomes
                .iter()
                .any(|outcome| outcome.record().is_some())
        {
            output::note(format_args!(
                "for the Pareto front, run: kerntune trials {} --front",
                log.display()
            ));
        }
        let unreached = self
            .outcomes
            .iter()
            .filter(|o| o.record().is_none() && o.first_failure().is_none())
            .count();
        if unreached > 0 {
            output::warn(format_args!(
                "the budget ended before {} could be timed; add --resume and a longer --budget to go on",
                counted(unreached, "workload")
            ));
        }
        Ok(Status::failed_if(
            self.outcomes.iter().any(|o| o.schedule().is_none()),
        ))
    }
}

fn answers(outcome: &Outcome, entry: &Entry) -> bool {
    outcome.workload().key() == entry.workload.key()
}

fn warn_of_failures(outcome: &Outcome) {
    let (workload, Some(failure)) = (outcome.workload(), outcome.first_failure()) else {
        return;
    };
    if failure.cause() == Cause::Unmet {
        if outcome.record().is_none() {
            output::error(format_args!(
                "no schedule of `{workload}` that was tried meets --require. The first: {}",
                failure.detail()
            ));
        }
    } else if outcome.record().is_none() && outcome.unmet() > 0 {
        output::error(format_args!(
            "no schedule of `{workload}` that works meets --require. The first failure of another: {failure}"
        ));
    } else if outcome.record().is_none() {
        output::error(format_args!(
            "`{workload}` has no working schedule. The first failure: {failure}"
        ));
    } else if outcome.default_failed() {
        output::warn(format_args!(
            "the default schedule of `{workload}` failed, so no gain is given: {failure}"
        ));
    } else {
        let failed = counted(outcome.failed(), "schedule");
        output::warn(format_args!(
            "{failed} of `{workload}` failed, as the log shows. The first: {failure}"
        ));
    }
}

fn summarise(lines: &[Tuned], elapsed: Duration) {
    let tuned = lines
        .iter()
        .filter(|line| line.figures.median_us.is_some())
        .count();
    if tuned == 0 {
        return;
    }
    let mut summary = format!("tuned {} in {elapsed:.1?}", counted(tuned, "workload"));
    let times = lines.iter().filter_map(|line| {
        Some((
            f64::from(line.count),
            line.figures.default_us?,
            line.figures.median_us?,
        ))
    });
    let (before, after) = times.fold((0.0, 0.0), |sum, (count, before, after)| {
        (sum.0 + count * before, sum.1 + count * after)
    });
    if after > 0.0 {
        summary += &format!(
            "; each timed alone, they add up to {} before, {} after ({:.2}×)",
            micros(before),
            micros(after),
            before / after
        );
    }
    output::note(summary);
    let noisy = lines.iter().filter(|line| line.noisy).count();
    if noisy > 0 {
        let noisy = counted(noisy, "workload");
        output::warn(format_args!(
            "the machine was too noisy to decide {noisy}; tune again when it is quiet, or for longer"
        ));
    }
}
