//! What a log says happened to each workload, for a report.

use std::collections::HashSet;
use std::path::Path;

use kerntune_db::Record;
use kerntune_space::{Schedule, Space, Target, Workload};

use crate::error::TuneError;
use crate::log::Log;
use crate::log::format::{Event, Task};
use crate::measurer::Failure;
use crate::search::Scores;

/// A run, as far as its log goes.
#[non_exhaustive]
pub struct History {
    /// Where it ran.
    pub target: Target,
    /// Its seed.
    pub seed: u64,
    /// The name of its strategy.
    pub strategy: String,
    /// The budget's clock at its last step.
    pub seconds: f64,
    /// Whether it came to its end.
    pub is_finished: bool,
    /// Its workloads, in order.
    pub tasks: Vec<TaskHistory>,
}

/// The tuning of one workload.
#[non_exhaustive]
pub struct TaskHistory {
    /// The workload.
    pub workload: Workload,
    /// How many times it occurs.
    pub count: u64,
    /// Its space.
    pub space: Space,
    /// The schedules in the order of their proposal. The default is the first.
    pub trials: Vec<TrialHistory>,
    /// Why it could not be set up.
    pub failure: Option<Failure>,
    /// The winner.
    pub record: Option<Record>,
    /// Whether the machine was too noisy to decide.
    pub noisy: bool,
}

/// One schedule that was tried.
#[non_exhaustive]
pub struct TrialHistory {
    /// The schedule.
    pub schedule: Schedule,
    /// Its time with the machine's drift taken out, on the scale of the winner's reported time.
    pub us: Option<f64>,
    /// Why it has none.
    pub failure: Option<Failure>,
}

impl History {
    /// Reads a log. `None` means that it ends before it has listed its workloads.
    pub fn open(path: &Path) -> Result<Option<Self>, TuneError> {
        let Some(log) = Log::read(path)? else {
            return Ok(None);
        };
        let mut tasks: Vec<Tally> = log.tasks.into_iter().map(Tally::new).collect();
        let (mut open, mut clock, mut is_finished) = (0, 0, false);
        let mut setup_failure = None;
        for (_, event) in log.events {
            clock = event.clock().unwrap_or(clock);
            match &event {
                Event::Open { task, .. } => (open, setup_failure) = (*task, None),
                // The log doesn't say whose set-up failed, but that workload's verdict follows.
                Event::Failed {
                    trial: None,
                    failure,
                    ..
                } => setup_failure = Some(failure.clone()),
                Event::Verdict(verdict) => {
                    if let Some(Tally { history, .. }) = tasks.get_mut(verdict.task) {
                        (history.record, history.noisy) = (verdict.record.clone(), verdict.noisy);
                        history.failure = setup_failure.take();
                    }
                }
                _ => {}
            }
            is_finished =
                matches!(event, Event::End) || (is_finished && matches!(event, Event::Resume(_)));
            if let Some(task) = tasks.get_mut(open) {
                task.follow(event);
            }
        }
        Ok(Some(Self {
            target: log.start.target,
            seed: log.start.seed,
            strategy: log.start.strategy,
            seconds: clock as f64 / 1e6,
            is_finished,
            tasks: tasks.into_iter().map(Tally::finish).collect(),
        }))
    }
}

struct Tally {
    history: TaskHistory,
    scores: Scores,
    /// The trials of the present round. The log doesn't mark rounds, but no trial runs twice in one.
    round: HashSet<usize>,
}

impl Tally {
    fn new(
        Task {
            workload,
            count,
            space,
            ..
        }: Task,
    ) -> Self {
        let history = TaskHistory {
            workload,
            count,
            space,
            trials: Vec::new(),
            failure: None,
            record: None,
            noisy: false,
        };
        Self {
            history,
            scores: Scores::new(),
            round: HashSet::new(),
        }
    }

    fn follow(&mut self, event: Event) {
        let trials = &mut self.history.trials;
        match event {
            Event::Propose { trial, schedule } => {
                // A number is used again if the budget ended before its first trial was timed, and
                // all are if the search started over.
                trials.truncate(trial);
                if trial == 0 {
                    (self.scores, self.round) = (Scores::new(), HashSet::new());
                }
                trials.push(TrialHistory {
                    schedule,
                    us: None,
                    failure: None,
                });
            }
            Event::Sample { trial, us, .. }
                if trial < trials.len() && us > 0.0 && us.is_finite() =>
            {
                if self.round.contains(&trial) {
                    self.scores.end_round();
                    self.round.clear();
                }
                self.round.insert(trial);
                self.scores.push(trial, us);
            }
            Event::Failed {
                trial: Some(trial),
                failure,
                ..
            } if trial < trials.len() => trials[trial].failure = Some(failure),
            Event::Reviewed(reviewed) => {
                for (trial, failure) in reviewed.wrong {
                    if let Some(trial) = trials.get_mut(trial) {
                        trial.failure = Some(failure);
                    }
                }
                for trial in trials.iter_mut().filter(|trial| trial.failure.is_none()) {
                    trial.failure.clone_from(&reviewed.failure);
                }
            }
            _ => {}
        }
    }

    fn finish(self) -> TaskHistory {
        let Self {
            mut history,
            mut scores,
            ..
        } = self;
        scores.end_round();
        let timed = |trial| (scores.count(trial) > 0).then(|| libm::exp(scores.score(trial)));
        let scale = history.record.as_ref().and_then(|record| {
            let winner = history
                .trials
                .iter()
                .position(|trial| trial.schedule == *record.schedule())?;
            Some(record.time_us()?.value() / timed(winner)?)
        });
        for (number, trial) in history
            .trials
            .iter_mut()
            .enumerate()
            .filter(|(_, trial)| trial.failure.is_none())
        {
            trial.us = timed(number)
                .map(|us| us * scale.unwrap_or(1.0))
                .filter(|us| us.is_normal() && *us > 0.0);
        }
        history
            .trials
            .retain(|trial| trial.us.is_some() || trial.failure.is_some());
        history
    }
}
