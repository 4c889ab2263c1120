//! What `tune` prints: progress, a line or a row for each workload, and the total.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use kerntune_space::internal::WorkloadDetails;
use kerntune_space::{Schedule, Workload};
use kerntune_tuner::{Outcome, Progress, TimedBy};
use serde::Serialize;

use crate::error::{Result, Status};
use crate::figures::Figures;
use crate::output::{self, counted, micros};
use crate::table::Table;
use crate::workloads::Entry;

/// One workload, as a line of JSON or a row of the table.
#[derive(Serialize)]
struct Tuned<'a> {
    workload: &'a Workload,
    schedule: Option<&'a Schedule>,
    #[serde(flatten)]
    figures: Figures,
    noisy: bool,
    timed_by: Option<TimedBy>,
    unchecked: bool,
    trials: usize,
    failed: usize,
    space_size: Option<u128>,
    count: u32,
}

impl<'a> Tuned<'a> {
    fn new(entry: &'a Entry, outcome: &'a Outcome) -> Self {
        Self {
            workload: &entry.workload,
            schedule: outcome.schedule(),
            figures: outcome.record().map(Figures::of).unwrap_or_default(),
            noisy: outcome.noisy(),
            timed_by: outcome.remarks().timed_by,
            unchecked: outcome.remarks().unchecked,
            trials: outcome.trials(),
            failed: outcome.failed(),
            space_size: outcome.space_size(),
            count: entry.count,
        }
    }

    /// Few enough columns for a window of 80.
    fn row(&self) -> [String; 7] {
        let mut schedule = (self.schedule).map_or_else(|| "none".to_owned(), Schedule::to_string);
        let (failed, has_winner) = (format!("{} failed", self.failed), self.schedule.is_some());
        let notes = [
            (has_winner && !self.figures.confirmed, "unconfirmed"),
            (self.noisy, "noisy"),
            (self.timed_by == Some(TimedBy::Clock), "timed by the clock"),
            (has_winner && self.unchecked, "unchecked"),
            (self.failed > 0, &failed),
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
            self.figures.median_us.map(micros).unwrap_or_default(),
            output::margin([
                self.figures.low_us,
                self.figures.median_us,
                self.figures.high_us,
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

pub(super) struct Results<'a> {
    entries: &'a [Entry],
    json: bool,
    /// It shows on a terminal only.
    bar: ProgressBar,
    outcomes: Vec<Outcome>,
    /// A reader that has gone doesn't stop the tuning, whose real product is the database.
    printed: Result<()>,
}

impl<'a> Results<'a> {
    pub(super) fn new(entries: &'a [Entry], tasks: usize, json: bool) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed:>3} {wide_msg}");
        let bar = crate::host::progress_bar(tasks as u64)
            .with_style(style.expect("the template is valid"));
        Self {
            entries,
            json,
            bar,
            outcomes: Vec::new(),
            printed: Ok(()),
        }
    }

    pub(super) fn follow(&mut self, progress: Progress<'_>) {
        match progress {
            Progress::Tuning {
                workload, trials, ..
            } if !self.bar.is_hidden() => {
                self.bar
                    .set_message(format!("trial {trials:<4} {}", output::one_line(workload)));
            }
            Progress::Finished(outcome) => {
                self.bar.inc(1);
                self.bar.suspend(|| {
                    warn_of_failures(outcome);
                    if outcome.remarks().starved {
                        output::warn(format_args!(
                            "the machine held back cores while `{}` was tuned, so nothing was confirmed; tune again when it is quiet",
                            outcome.workload()
                        ));
                    }
                    if self.json && self.printed.is_ok() {
                        let mut entries =
                            self.entries.iter().filter(|entry| answers(outcome, entry));
                        self.printed =
                            entries.try_for_each(|entry| output::json(&Tuned::new(entry, outcome)));
                    }
                });
                self.outcomes.push(outcome.clone());
            }
            _ => {}
        }
    }

    pub(super) fn finish(self, elapsed: Duration) -> Result<Status> {
        self.bar.finish_and_clear();
        self.printed?;
        let line = |entry| {
            Some(Tuned::new(
                entry,
                self.outcomes
                    .iter()
                    .find(|outcome| answers(outcome, entry))?,
            ))
        };
        let lines: Vec<Tuned> = self.entries.iter().filter_map(line).collect();
        if !self.json {
            let mut table = Table::new([
                "workload", "schedule", ">time", ">95%", ">gain", ">95%", ">trials",
            ]);
            lines.iter().for_each(|line| table.row(line.row()));
            table.print()?;
        }
        summarise(&lines, elapsed);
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
    if outcome.record().is_none() {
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
            "; total time {} before, {} after ({:.2}×)",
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
