//! The settings of a run, and how it starts or resumes.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::Duration;

use kerntune_db::{Db, Objective};
use kerntune_space::Target;
use kerntune_space::internal::Requirement;

use crate::error::TuneError;
use crate::log::format::{self, Event, Limits, SEARCH_VERSION, Start};
use crate::log::{Log, Writer};
use crate::measurer::Measurer;
use crate::outcome::Outcome;
use crate::run::{Progress, Run};
use crate::session::{Halt, Playback, Session};
use crate::strategy::{self, Leads, STRATEGIES};
use crate::task::Task;

/// Tunes workloads for a target.
#[derive(Clone, Debug)]
pub struct Tuner {
    target: Target,
    further_objectives: Vec<Objective>,
    requirements: Vec<String>,
    seed: Option<u64>,
    strategy: Option<String>,
    limits: Limits,
    log: Option<PathBuf>,
    resume: bool,
}

impl Tuner {
    /// A tuner with the default strategy, a fresh seed, no limit and no log.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            further_objectives: Vec::new(),
            requirements: Vec::new(),
            seed: None,
            strategy: None,
            limits: Limits::default(),
            log: None,
            resume: false,
        }
    }

    /// The target that it tunes for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Sets what to tune for, in the place of the target's objective.
    ///
    /// With several, the search goes for their Pareto front, and the best on the first is stored.
    /// The first is part of the record's key, so look it up with [`target`](Self::target).
    #[must_use]
    pub fn with_objectives(mut self, objectives: impl IntoIterator<Item = Objective>) -> Self {
        let mut objectives = objectives.into_iter();
        self.target = objectives
            .next()
            .into_iter()
            .fold(self.target, Target::with_objective);
        self.further_objectives = objectives.collect();
        self
    }

    /// Adds a condition that the medians of a winner's metrics must meet, such as `size < 150000`.
    /// It is written in Python's syntax, and may also name knobs and the workload's keys.
    #[must_use]
    pub fn with_requirement(mut self, condition: impl Into<String>) -> Self {
        self.requirements.push(condition.into());
        self
    }

    /// Sets the seed. With the samples, it decides all that the search does.
    #[must_use]
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Sets the strategy: `model`, which is the default, `exhaustive` or `random`.
    #[must_use]
    pub fn with_strategy(mut self, name: impl Into<String>) -> Self {
        self.strategy = Some(name.into());
        self
    }

    /// Sets the most distinct schedules to try for each workload.
    #[must_use]
    pub fn with_trials(mut self, trials: usize) -> Self {
        self.limits.trials = Some(trials);
        self
    }

    /// Sets the time for all the workloads together, on the measurer's clock.
    #[must_use]
    pub fn with_budget(mut self, budget: Duration) -> Self {
        self.limits.budget_s = Some(budget.as_secs_f64());
        self
    }

    /// Sets the longest that one build or run may take. The default is ten minutes, and less
    /// once a far faster schedule is known.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.limits.timeout_s = Some(timeout.as_secs_f64());
        self
    }

    /// Writes a log to this file, in the place of that of a finished run. Any other file is an error.
    #[must_use]
    pub fn with_log(mut self, path: impl Into<PathBuf>) -> Self {
        self.log = Some(path.into());
        self
    }

    /// Continues the run in this log, or starts one if there is none.
    ///
    /// Settings that are left out are the log's, but a budget or a number of trials replaces both of
    /// those. A budget other than the log's counts from now.
    /// With other limits, a run that has ended goes on from the trials that it has.
    #[must_use]
    pub fn resuming(mut self, path: impl Into<PathBuf>) -> Self {
        self.resume = true;
        self.with_log(path)
    }

    /// Tunes each task, stores each winner as soon as it is known, and returns the outcomes in
    /// the order of the tasks.
    pub fn tune(
        &self,
        tasks: Vec<Task>,
        measurer: &mut dyn Measurer,
        db: Option<&mut Db>,
        on_progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Vec<Outcome>, TuneError> {
        let requirements = self.requirements.iter().cloned().map(Requirement::try_from);
        let mut start = Start {
            search: SEARCH_VERSION,
            // Short enough to type.
            seed: self
                .seed
                .unwrap_or_else(|| RandomState::new().hash_one(()) >> 32),
            strategy: self
                .strategy
                .clone()
                .unwrap_or_else(|| STRATEGIES[0].to_owned()),
            target: self.target.clone(),
            further_objectives: self.further_objectives.clone(),
            requirements: requirements
                .collect::<Result<_, _>>()
                .map_err(TuneError::Requirement)?,
            limits: Limits {
                jobs: measurer.jobs().max(1),
                checks: measurer.check_digest(),
                ..self.limits
            },
            log: self
                .log
                .as_deref()
                .map(|path| shared_name(path, db.as_deref())),
            tasks: tasks.len(),
        };
        strategy::by_name(&start.strategy, Leads::default())?;
        let mut metrics = HashSet::new();
        if let Some(again) = start.objectives().find(|own| !metrics.insert(own.metric())) {
            return Err(TuneError::RepeatedObjective(again.metric().into()));
        }
        let mut tasks: Vec<_> = tasks
            .into_iter()
            .map(|task| task.informed_by(db.as_deref(), &self.target, &self.requirements))
            .collect();
        db.as_deref().map(Db::ensure_writable).transpose()?;
        let mut writer = self.log.as_deref().map(Writer::open).transpose()?;
        let earlier = self
            .log
            .as_deref()
            .filter(|_| self.resume)
            .map(Log::read)
            .transpose()?
            .flatten();
        let session = match (earlier, &mut writer) {
            (Some(mut log), Some(file)) => {
                if let Some(difference) = self.difference(&start, &tasks, &log) {
                    return Err(TuneError::OtherRun {
                        path: log.path,
                        difference,
                    });
                }
                file.continue_after(&log)?;
                if let Some(limits) = new_limits(start.limits, &log) {
                    file.write(&Event::Resume(limits))?;
                    log.events.push_back((0, Event::Resume(limits)));
                }

                let session = Session::new(Playback::of(&mut log), Some(measurer), writer);
                (start, tasks) = (log.start, log.tasks);
                session
            }
            (_, file) => {
                file.as_mut()
                    .map(|file| file.begin(&start, &tasks))
                    .transpose()?;
                Session::new(Playback::empty(start.limits), Some(measurer), writer)
            }
        };
        match Run::new(session, &start, &tasks, db, on_progress).finish() {
            Ok(outcomes) => Ok(outcomes),
            Err(Halt::Error(error)) => Err(error),
            Err(Halt::OutOfTime | Halt::EndOfLog | Halt::Restart) => {
                unreachable!("a search with a measurer handles these")
            }
        }
    }

    /// What makes `log` that of another run.
    fn difference(&self, start: &Start, tasks: &[format::Task], log: &Log) -> Option<String> {
        let theirs = &log.start;
        if theirs.search != start.search {
            return Some("it is from another version of the search".into());
        }
        if theirs.target != start.target {
            return Some(format!("it is for {}, not {}", theirs.target, start.target));
        }
        let goal = |start: &Start| format::line(&(&start.further_objectives, &start.requirements));
        if goal(theirs) != goal(start) {
            return Some("it has other objectives or requirements".into());
        }
        if self.seed.is_some() && theirs.seed != start.seed {
            return Some(format!("its seed is {}, not {}", theirs.seed, start.seed));
        }
        if self.strategy.is_some() && theirs.strategy != start.strategy {
            return Some(format!(
                "its strategy is {}, not {}",
                theirs.strategy, start.strategy
            ));
        }
        if theirs.tasks != start.tasks {
            return Some(format!(
                "its number of workloads is {}, not {}",
                theirs.tasks, start.tasks
            ));
        }
        let rule = |task: &format::Task| format::line(&(&task.space, &task.definition));
        log.tasks.iter().zip(tasks).find_map(|(theirs, ours)| {
            if theirs.workload != ours.workload {
                return Some(format!(
                    "it has `{}` in the place of `{}`",
                    theirs.workload, ours.workload
                ));
            }
            if theirs.rule_version != ours.rule_version {
                return Some(format!(
                    "it is from another version of `{}`",
                    ours.workload.rule()
                ));
            }
            let changed = rule(theirs) != rule(ours);
            changed.then(|| {
                format!(
                    "the knobs, commands or sources of `{}` have changed",
                    ours.workload
                )
            })
        })
    }
}

/// The log's name in records, which get shared, and so hold no absolute path.
fn shared_name(log: &Path, db: Option<&Db>) -> String {
    let below_db = || {
        let db = std::path::absolute(db?.path()?).ok()?;
        log.strip_prefix(db.parent()?).ok()
    };
    let name = match log.has_root() {
        true => below_db().or(log.file_name().map(Path::new)),
        false => None,
    };
    name.unwrap_or(log).display().to_string()
}

/// The limits with which to go on from `log`, if they aren't those that it ended with.
fn new_limits(given: Limits, log: &Log) -> Option<Limits> {
    let (mut before, mut at) = (log.start.limits, 0);
    for (_, event) in &log.events {
        at = event.clock().unwrap_or(at);
        if let Event::Resume(limits) = event {
            before = *limits;
        }
    }
    let mut limits = Limits {
        timeout_s: given.timeout_s.or(before.timeout_s),
        jobs: given.jobs,
        checks: given.checks,
        ..before
    };
    if given.budget_s.is_some() || given.trials.is_some() {
        limits.trials = given.trials;
        if given.budget_s != before.budget_s {
            (limits.budget_s, limits.budget_from_s) = (given.budget_s, at as f64 * 1e-6);
        }
    }
    if limits.checks != before.checks {
        limits.budget_from_s = at as f64 * 1e-6;
    }
    (limits != before).then_some(limits)
}
