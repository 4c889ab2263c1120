//! A user's program as a measurer.

use std::collections::HashMap;
use std::path::PathBuf;
use std::slice;
use std::time::{Duration, Instant};

use kerntune_db::{Definition, Metrics};
use kerntune_space::{Schedule, Space, Workload};
use kerntune_tuner::{Cause, Failure, Measurer, Remarks, Review, Task};

use super::builds::Builds;
use super::commands::Commands;
use super::error::ProgramError;
use super::launch::Launcher;
use super::make_run::{MakeRun, has_built};
use super::placeholders::{EXE, Filling};
use super::products::ADVICE;
use super::standard::Standard;
use super::template::{Invocation, Template};
use super::typos::likely_typos;
use super::watch::{Step, Watch};
use crate::cancel::Cancel;
use crate::cores::{self, CoreWatch};

/// Builds, times and checks the schedules of a [`Program`](super::Program). Each workload is made
/// known to it first, through [`task`](Self::task) or [`add`](Self::add).
pub struct Runner {
    commands: Commands,
    run: Template,
    launcher: Launcher,
    builds: Option<Builds>,
    make_run: Option<MakeRun>,
    jobs: HashMap<Workload, Job>,
    open: Option<Workload>,
    /// The limit of a build or a reference, which may come up in the middle of a short sample.
    long_limit: Duration,
    began: Instant,
    watch: Watch,
    threads: usize,
    cores: CoreWatch,
    /// Those of the last run.
    metrics: Metrics,
}

/// One workload.
#[derive(Default)]
struct Job {
    standard: Standard,
    /// The default schedule, and one with another build if there is one.
    probes: Vec<Schedule>,
    /// Whether the default has yet to give the right result.
    awaits_default: bool,
}

impl Runner {
    pub(super) fn new(mut commands: Commands, cancel: Cancel) -> Result<Self, ProgramError> {
        let secrets = commands.secrets();
        let launcher = Launcher::new(&mut commands, secrets, cancel)?;
        let run = commands.run.clone().ok_or(ProgramError::NoRun)?;
        Ok(Self {
            launcher,
            builds: (commands.build.clone()).map(|build| Builds::new(build, run.clone())),
            make_run: MakeRun::of(&run).filter(|_| commands.build.is_none()),
            commands,
            run,
            jobs: HashMap::new(),
            open: None,
            long_limit: Duration::MAX,
            began: Instant::now(),
            watch: Watch::default(),
            threads: 1,
            cores: CoreWatch::default(),
            metrics: Metrics::new(),
        })
    }

    /// Sets the moment from which a budget counts. By default it is when the runner was made.
    #[must_use]
    pub fn with_start(self, began: Instant) -> Self {
        Self { began, ..self }
    }

    /// Says how many threads the program may use. While the machine has fewer cores to give,
    /// nothing is confirmed.
    #[must_use]
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// The task of tuning a workload. Results are held against the reference, or else against the
    /// default schedule's, or else against those that most schedules agree on.
    pub fn task(
        &mut self,
        workload: &Workload,
        definition: Definition,
    ) -> Result<Task, ProgramError> {
        let space = definition.space();
        if let Some(typo) = likely_typos(&self.commands, workload, space)
            .into_iter()
            .next()
        {
            return Err(typo.into());
        }
        self.watch.add(&self.commands, workload, space);
        self.insert(workload, space, Some(space.default_schedule().clone()));
        Ok(Task::new(workload.clone(), space.clone()).with_definition(definition))
    }

    /// Makes a workload known for timing alone. Results are checked only if there is a reference.
    pub fn add(&mut self, workload: &Workload, space: &Space) {
        self.insert(workload, space, None);
    }

    fn insert(&mut self, workload: &Workload, space: &Space, trusted: Option<Schedule>) {
        let default = space.default_schedule();
        let build = (self.commands.build.as_ref()).filter(|_| self.commands.builds_in_place());
        let knobs = space
            .knobs()
            .iter()
            .filter(|knob| build.is_some_and(|build| build.takes(knob.name())));
        let mut others = knobs.flat_map(|knob| {
            let values = knob.values().iter().take(8);
            values.map(|value| default.clone().with(knob.name(), value))
        });
        let other = others.find(|other| other != default && space.validate(other).is_ok());
        let job = Job {
            awaits_default: trusted.is_some(),
            standard: Standard::new(self.commands.tolerance, trusted),
            probes: [default.clone()].into_iter().chain(other).collect(),
        };
        self.jobs.insert(workload.clone(), job);
    }

    fn job(&mut self) -> Result<(&Workload, &mut Job), Failure> {
        let job = self
            .open
            .as_ref()
            .and_then(|open| Some((open, self.jobs.get_mut(open)?)));
        job.ok_or_else(|| Failure::new(Cause::Setup, "no workload that the runner knows is open"))
    }

    fn exes(&mut self, schedules: &[Schedule]) -> Vec<Result<String, Failure>> {
        let open = self
            .open
            .as_ref()
            .and_then(|open| self.jobs.get_key_value(open));
        let Some((builds, (workload, job))) = self.builds.as_mut().zip(open) else {
            return vec![Ok(String::new()); schedules.len()];
        };
        let (before, started) = (self.watch.before(Step::Build), builds.started());
        let exes = builds.ensure(
            &self.launcher,
            workload,
            [schedules, &job.probes],
            self.long_limit,
        );
        self.watch
            .after(Step::Build, before.filter(|_| builds.started() > started));
        exes
    }

    /// A command for a schedule, which is built first where `is_built`, and its `{exe}`.
    fn fill(
        &mut self,
        command: &Template,
        schedule: &Schedule,
        is_built: bool,
    ) -> Result<(Invocation, String), Failure> {
        let exe = is_built
            .then(|| self.exes(slice::from_ref(schedule)).remove(0))
            .transpose()?;
        let filling = Filling {
            exe: exe.as_deref(),
            ..Filling::new(self.job()?.0, schedule)
        };
        Ok((command.fill(filling), exe.unwrap_or_default()))
    }

    fn run_reference(&mut self, reference: &Template) -> Result<(), Failure> {
        let default = self.job()?.1.probes[0].clone();
        let (reference, _) = self.fill(reference, &default, reference.names(EXE))?;
        let results = self.launcher.results(&reference, self.long_limit)?;
        self.job()?.1.standard.set_reference(results);
        Ok(())
    }

    fn run(&mut self, schedule: &Schedule, limit: Duration) -> Result<f64, Failure> {
        let (run, exe) = self.fill(&self.run.clone(), schedule, true)?;
        let before = self.watch.before(Step::Run);
        let unbuilt = self.make_run.as_mut().and_then(|make| make.before(&run));
        let sample = self.launcher.sample(&run, exe.as_ref(), limit)?;
        if unbuilt.is_some_and(|before| !has_built(&before, &sample.shown)) {
            let what = format!("--run built nothing, so an old program was timed. {ADVICE}");
            return Err(self.launcher.failure(Cause::Fatal, &what, &sample.shown));
        }
        self.watch.after(Step::Run, before);
        let judged = self.job()?.1.standard.judge(schedule, &sample);
        judged.map_err(|what| {
            self.launcher
                .failure(Cause::WrongResult, &what, &sample.shown)
        })?;
        self.metrics = sample.metrics;
        Ok(sample.us)
    }

    /// Runs a schedule for its result alone, whose failure counts only if it ends the run.
    fn consult(&mut self, schedule: &Schedule, limit: Duration) -> Result<(), Failure> {
        self.run(schedule, limit)
            .err()
            .filter(ends_the_run)
            .map_or(Ok(()), Err)
    }

    /// A resumed search has schedules that an earlier process ran. An open vote needs their results.
    fn recount(&mut self, working: &[&Schedule], limit: Duration) -> Result<(), Failure> {
        let began = Instant::now();
        for schedule in working {
            let (standard, left) = (
                &self.job()?.1.standard,
                limit.saturating_sub(began.elapsed()),
            );
            if !standard.is_voting() || standard.has_decisive_lead(working) || left.is_zero() {
                break;
            }
            if !standard.has_seen(schedule) {
                self.consult(schedule, left)?;
            }
        }
        Ok(())
    }
}

fn ends_the_run(failure: &Failure) -> bool {
    matches!(failure.cause(), Cause::Interrupted | Cause::Fatal)
}

impl Measurer for Runner {
    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    fn is_interrupted(&self) -> bool {
        self.launcher.cancel.is_cancelled()
    }

    fn open(&mut self, workload: &Workload, limit: Duration) -> Result<(), Failure> {
        (self.open, self.long_limit) = (Some(workload.clone()), limit);
        self.cores = CoreWatch::default();
        let is_settled = self.job()?.1.standard.is_settled();
        let Some(reference) = self.commands.reference.clone().filter(|_| !is_settled) else {
            return Ok(());
        };
        self.run_reference(&reference)
            .map_err(|failure| match ends_the_run(&failure) {
                true => failure,
                false => Failure::new(Cause::Setup, format!("--reference: {}", failure.detail())),
            })
    }

    fn jobs(&self) -> usize {
        self.commands.jobs()
    }

    fn build(&mut self, schedules: &[Schedule], limit: Duration) -> Vec<Result<(), Failure>> {
        self.long_limit = limit;
        let batches = schedules.chunks(self.commands.jobs());
        batches
            .flat_map(|batch| self.exes(batch))
            .map(|exe| exe.map(drop))
            .collect()
    }

    fn sample(&mut self, schedule: &Schedule, limit: Duration) -> Result<f64, Failure> {
        // The default comes first, except in a resumed run.
        let job = self.job()?.1;
        let is_first = std::mem::take(&mut job.awaits_default) && !job.standard.is_settled();
        if is_first && job.probes[0] != *schedule {
            let default = job.probes[0].clone();
            self.consult(&default, self.long_limit)?;
        }
        if self.threads > 1 {
            (self.cores).wait(limit, || Ok(cores::are_there_for(self.threads)))?;
        }
        self.run(schedule, limit)
    }

    fn metrics(&self) -> Metrics {
        self.metrics.clone()
    }

    fn remarks(&self) -> Remarks {
        let mut remarks = Remarks::default();
        remarks.starved = self.cores.is_starved();
        if let Some(job) = self.open.as_ref().and_then(|open| self.jobs.get(open)) {
            remarks.timed_by = job.standard.timed_by();
            remarks.unchecked = job.standard.is_unchecked();
        }
        remarks
    }

    fn review(
        &mut self,
        working: &[&Schedule],
        is_last: bool,
        limit: Duration,
    ) -> Result<Review, Failure> {
        if let Some(builds) = self.builds.as_ref().filter(|_| is_last) {
            builds.check_variety(&self.launcher)?;
        }
        let job = self.job()?.1;
        // Resumed just before its end, a search without the default has seen no result at all.
        if let [first, ..] = working
            && job.awaits_default
            && !job.standard.is_settled()
            && **first != job.probes[0]
            && !limit.is_zero()
        {
            job.awaits_default = false;
            self.consult(first, limit)?;
        }
        self.recount(working, limit)?;
        let standard = &mut self.job()?.1.standard;
        let (wrong, undecided) = (standard.review(working, is_last), standard.is_voting());
        // No schedule was shown to be wrong, so a stored record must not be withdrawn.
        let wrong = wrong.map_err(|what| Failure::new(Cause::Setup, what))?;
        let failure =
            |what: &str, shown: &str| self.launcher.failure(Cause::WrongResult, what, shown);
        let mut review = Review::default();
        review.undecided = undecided && !is_last;
        review.wrong = wrong
            .iter()
            .map(|(place, what, shown)| (*place, failure(what, shown)))
            .collect();
        Ok(review)
    }

    fn outputs(&self) -> Vec<PathBuf> {
        self.watch.outputs()
    }

    fn check_digest(&self) -> u64 {
        self.watch.check_digest(&self.commands)
    }
}
