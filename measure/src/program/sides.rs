//! Two builds of a program as one measurer, for a comparison.

use std::path::Path;
use std::time::{Duration, Instant};

use kerntune_db::Metrics;
use kerntune_space::{Schedule, Workload};
use kerntune_tuner::{Cause, Failure, Measurer, Remarks};

use super::commands::Commands;
use super::error::ProgramError;
use super::launch::{Launcher, Sample};
use super::placeholders::Filling;
use super::results::Tolerance;
use super::spec::Spec;
use super::template::{Invocation, Template};
use crate::cancel::Cancel;

/// The commands before and after a change, which the two [`schedules`](Self::schedules) stand for.
/// A sample fails where their results differ.
pub struct Sides {
    commands: [Template; 2],
    tolerance: Tolerance,
    launcher: Launcher,
    began: Instant,
    /// Each side's command for the open workload, and its first run.
    filled: [Invocation; 2],
    firsts: [Option<Sample>; 2],
    /// Those of the last run.
    metrics: Metrics,
}

impl Sides {
    /// Each `{name}` in a command must be a key of each of the workloads. `spec` says what the
    /// commands get, and how their output is read and checked.
    pub fn new(
        [before, after]: [&str; 2],
        workloads: &[Workload],
        spec: Spec,
        cancel: Cancel,
    ) -> Result<Self, ProgramError> {
        let mut shared = Commands::new(spec)?;
        let parse = |shared: &Commands| -> Result<_, ProgramError> {
            let parse = |flag, text| Template::parse(flag, text, shared.environment.clone());
            Ok([parse("--before", before)?, parse("--after", after)?])
        };
        let (mut secrets, schedule) = (shared.secrets(), &Schedule::default());
        for command in parse(&shared)? {
            command.add_secrets_to(&mut secrets);
            for workload in workloads {
                command.check(Filling::new(workload, schedule))?;
            }
        }
        Ok(Self {
            launcher: Launcher::new(&mut shared, secrets, cancel)?,
            commands: parse(&shared)?,
            tolerance: shared.tolerance,
            began: Instant::now(),
            filled: Default::default(),
            firsts: [None, None],
            metrics: Metrics::new(),
        })
    }

    /// What to sample for the command before, and for the one after.
    pub fn schedules() -> [Schedule; 2] {
        ["before", "after"].map(|side| Schedule::default().with("side", side))
    }

    /// What is wrong with a side's run, given the first runs of both.
    fn flaw(&self, side: usize, sample: &Sample) -> Option<String> {
        let mut firsts = self.firsts.iter().flatten();
        if firsts.any(|first| first.timed_by != sample.timed_by) {
            return Some(format!(
                "some runs print a time and others don't{}",
                sample.shown
            ));
        }
        let (what, results, expected) = match (&self.firsts[side], &self.firsts[1 - side]) {
            (Some(own), _) => ("the result changes from run to run", sample, own),
            (None, Some(before)) if side == 1 => ("the result has changed", sample, before),
            (None, Some(after)) => ("the result has changed", after, sample),
            (None, None) => return None,
        };
        let how = results
            .results
            .difference(&expected.results, self.tolerance)?;
        Some(format!("{what}: {how}{}", results.shown))
    }
}

impl Measurer for Sides {
    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    fn is_interrupted(&self) -> bool {
        self.launcher.cancel.is_cancelled()
    }

    fn open(&mut self, workload: &Workload, _: Duration) -> Result<(), Failure> {
        let schedule = Schedule::default();
        self.filled = self
            .commands
            .each_ref()
            .map(|command| command.fill(Filling::new(workload, &schedule)));
        self.firsts = [None, None];
        Ok(())
    }

    fn sample(&mut self, schedule: &Schedule, limit: Duration) -> Result<f64, Failure> {
        let side = usize::from(*schedule == Self::schedules()[1]);
        let sample = self
            .launcher
            .sample(&self.filled[side], Path::new(""), limit)?;
        if let Some(flaw) = self.flaw(side, &sample) {
            return Err(self.launcher.failure(Cause::WrongResult, &flaw, ""));
        }
        let us = sample.us;
        self.metrics.clone_from(&sample.metrics);
        self.firsts[side].get_or_insert(sample);
        Ok(us)
    }

    fn metrics(&self) -> Metrics {
        self.metrics.clone()
    }

    fn remarks(&self) -> Remarks {
        let mut remarks = Remarks::default();
        if let Some(first) = &self.firsts[0] {
            (remarks.timed_by, remarks.unchecked) =
                (Some(first.timed_by), first.results.is_empty());
        }
        remarks
    }
}
