//! A user's program as a measurer.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use kerntune_space::{Schedule, Workload};
use kerntune_tuner::{Cause, Failure, Measurer};
use tempfile::TempDir;

use super::builds::Builds;
use super::execute::{Finished, execute};
use super::results::difference;
use super::template::{EXE, Filling, Template};
use crate::error::{At, Result};
use crate::output;

/// How to build, run and check a program.
#[derive(Clone)]
pub(super) struct Commands {
    pub(super) build: Option<Template>,
    pub(super) run: Template,
    pub(super) reference: Option<Template>,
    pub(super) tolerance: Option<f64>,
    pub(super) jobs: usize,
}

/// What every run of one workload is held against.
#[derive(Default)]
struct Standard {
    results: Option<String>,
    /// Whether the first run printed its time. A wall time can't be compared with that.
    times_itself: Option<bool>,
    /// The schedule that sets the results where there is no reference.
    default: Option<Schedule>,
    default_tried: bool,
}

pub(crate) struct Runner {
    commands: Commands,
    builds: Option<Builds>,
    standards: HashMap<Workload, Standard>,
    workload: Option<Workload>,
    /// The limit of a build or a reference, which may come up in the middle of a short sample.
    long_limit: Duration,
    began: Instant,
    folder: TempDir,
}

impl Runner {
    pub(super) fn new(commands: Commands, began: Instant) -> Result<Self> {
        let folder = TempDir::with_prefix("kerntune-").at("cannot make a temporary folder")?;
        let builds = commands
            .build
            .clone()
            .map(|build| Builds::new(build, commands.run.clone(), folder.path()));
        Ok(Self {
            commands,
            builds,
            standards: HashMap::new(),
            workload: None,
            long_limit: Duration::MAX,
            began,
            folder,
        })
    }

    /// Holds a workload's runs against the reference, or else against this schedule. Without
    /// this, runs are only timed.
    pub(crate) fn set_default(&mut self, workload: &Workload, default: &Schedule) {
        self.standards.entry(workload.clone()).or_default().default = Some(default.clone());
    }

    pub(crate) fn has_reference(&self) -> bool {
        self.commands.reference.is_some()
    }

    fn workload(&self) -> Workload {
        self.workload.clone().expect("a workload is opened first")
    }

    fn standard(&mut self) -> &mut Standard {
        self.standards.entry(self.workload()).or_default()
    }

    fn exes(&mut self, schedules: &[Schedule]) -> Vec<Result<String, Failure>> {
        let workload = self.workload();
        match &mut self.builds {
            Some(builds) => builds.ensure(&workload, schedules, self.long_limit),
            None => vec![Ok(String::new()); schedules.len()],
        }
    }

    fn execute(
        &self,
        command: &Template,
        schedule: &Schedule,
        exe: &str,
        limit: Duration,
    ) -> Result<Finished, Failure> {
        let words = command.fill(Filling {
            workload: &self.workload(),
            schedule,
            exe: Some(exe),
        });
        execute(&words, limit, Cause::Crash, self.folder.path())
    }

    pub(super) fn run(
        &mut self,
        schedule: &Schedule,
        limit: Duration,
    ) -> Result<(Finished, f64), Failure> {
        let exe = self.exes(std::slice::from_ref(schedule)).remove(0)?;
        let mut finished = self.execute(&self.commands.run, schedule, &exe, limit)?;
        let us = finished.time_us()?;
        Ok((finished, us))
    }

    fn run_reference(&mut self, reference: &Template) -> Result<String, Failure> {
        let default = self.standard().default.clone().unwrap_or_default();
        let exe = match reference.names(EXE) {
            true => self.exes(std::slice::from_ref(&default)).remove(0)?,
            false => String::new(),
        };
        let mut finished = self.execute(reference, &default, &exe, self.long_limit)?;
        let results = Some(finished.results()).filter(|results| !results.is_empty());
        results.ok_or_else(|| finished.failure(Cause::WrongResult, "it printed no `result=` line"))
    }
}

impl Measurer for Runner {
    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    fn is_interrupted(&self) -> bool {
        crate::signals::pending().is_some()
    }

    fn open(&mut self, workload: &Workload, limit: Duration) -> Result<(), Failure> {
        (self.workload, self.long_limit) = (Some(workload.clone()), limit);
        if let Some(reference) = self
            .commands
            .reference
            .clone()
            .filter(|_| self.standard().results.is_none())
        {
            let results =
                self.run_reference(&reference)
                    .map_err(|failure| match failure.cause() {
                        Cause::Interrupted => failure,
                        _ => {
                            Failure::new(Cause::Setup, format!("--reference: {}", failure.detail()))
                        }
                    })?;
            self.standard().results = Some(results);
        }
        Ok(())
    }

    fn jobs(&self) -> usize {
        self.commands.jobs
    }

    fn build(&mut self, schedules: &[Schedule], limit: Duration) -> Vec<Result<(), Failure>> {
        self.long_limit = limit;
        let jobs = self.jobs();
        schedules
            .chunks(jobs)
            .flat_map(|batch| self.exes(batch))
            .map(|exe| exe.map(drop))
            .collect()
    }

    fn sample(&mut self, schedule: &Schedule, limit: Duration) -> Result<f64, Failure> {
        // The default comes first, except in a resumed run.
        let standard = self.standard();
        let is_first =
            standard.results.is_none() && !std::mem::replace(&mut standard.default_tried, true);
        if let Some(default) = standard
            .default
            .clone()
            .filter(|default| is_first && default != schedule)
        {
            let _ = self.sample(&default, self.long_limit);
        }
        let (mut finished, us) = self.run(schedule, limit)?;
        if self.standard().default.is_none() {
            return Ok(us);
        }
        let (results, tolerance) = (finished.results(), self.commands.tolerance);
        let standard = self.standard();
        if standard.results.is_none()
            && !results.is_empty()
            && standard
                .default
                .as_ref()
                .is_some_and(|default| default != schedule)
        {
            output::warn(format_args!(
                "the default gave no result, so that of `{schedule}` counts as right; --reference is safer"
            ));
        }
        if let Some(how) = difference(
            &results,
            standard.results.get_or_insert_with(|| results.clone()),
            tolerance,
        ) {
            return Err(finished.failure(Cause::WrongResult, &how));
        }
        if *standard.times_itself.get_or_insert(finished.times_itself()) && !finished.times_itself()
        {
            return Err(finished.failure(
                Cause::WrongResult,
                "it printed no `time_us=` line, unlike the runs before it",
            ));
        }
        Ok(us)
    }
}
