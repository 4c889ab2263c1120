//! What every stage of a search works with: its trials, its time, and the taking of samples.

use std::path::PathBuf;

use kerntune_db::Record;
use kerntune_space::Schedule;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::trials::{DEFAULT, Trials};
use crate::log::format::{Event, Start, Task};
use crate::measurer::{Cause, Failure};
use crate::session::{FIRST_SAMPLE_GRACE, Halt, Session};
use crate::statistics::FEWEST_SAMPLES;

/// The most of a workload's time that goes to anything but new schedules, where trials are slow.
pub(super) const DECIDING_SHARE: f64 = 0.3;
/// Confirming a winner and timing it take this many rounds at the least.
pub(super) const FEWEST_ROUNDS: usize = 2 * FEWEST_SAMPLES;

pub(crate) struct Search<'a, 'm> {
    pub(super) session: &'a mut Session<'m>,
    pub(super) start: &'a Start,
    pub(super) number: usize,
    pub(super) task: &'a Task,
    pub(super) trials: &'a mut Trials,
    pub(super) stored: Option<Record>,
    pub(super) rng: ChaCha8Rng,
    pub(super) began: f64,
    /// The seconds since then that went to schedules that were cut short.
    pub(super) lost: f64,
    /// The seconds that a batch of new schedules should take.
    pub(super) batch_time: f64,
    /// Why the review trusts no trial.
    pub(super) rejection: Option<Failure>,
    /// The files that the commands write.
    pub(super) outputs: Vec<PathBuf>,
    /// The part of the remaining budget that is this workload's.
    share: f64,
}

impl<'a, 'm> Search<'a, 'm> {
    pub(crate) fn new(
        session: &'a mut Session<'m>,
        start: &'a Start,
        (number, task): (usize, &'a Task),
        trials: &'a mut Trials,
        share: f64,
    ) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(start.seed);
        rng.set_stream(number as u64);
        Self {
            began: session.now(),
            session,
            start,
            number,
            task,
            trials,
            stored: None,
            rng,
            lost: 0.0,
            batch_time: 0.0,
            rejection: None,
            outputs: Vec::new(),
            share,
        }
    }

    /// When this workload's time is over, if there is a budget.
    pub(super) fn deadline(&self) -> Option<f64> {
        self.session
            .deadline()
            .map(|deadline| self.began + self.share * (deadline - self.began))
    }

    /// When tuning should stop by itself. Unlike a deadline, this never prevents a confirmation.
    pub(super) fn allowance(&self) -> Option<f64> {
        let limits = self.session.limits();
        let unlimited = limits.budget_s.is_none() && limits.trials.is_none();
        self.task
            .allowance_s
            .filter(|_| unlimited)
            .map(|allowance| self.began + allowance)
    }

    /// How many more schedules may be tried.
    pub(super) fn trials_left(&self) -> usize {
        let most = self.session.limits().trials;
        most.map_or(usize::MAX, |most| most.saturating_sub(self.trials.len()))
    }

    /// The trial of the schedule that the database holds.
    pub(super) fn stored(&self) -> Option<usize> {
        self.trials.number(self.stored.as_ref()?.schedule())
    }

    /// The stored schedule, the default and the challenger, each once, where they work.
    pub(super) fn finalists(&self, challenger: Option<usize>) -> Vec<usize> {
        let mut finalists = Vec::new();
        for trial in [self.stored(), Some(DEFAULT), challenger]
            .into_iter()
            .flatten()
        {
            if self.trials.works(trial) && !finalists.contains(&trial) {
                finalists.push(trial);
            }
        }
        finalists
    }

    /// The seconds that a step may take while no schedule works, and so none says how long is
    /// too long: half of the workload's time, which leaves the other half to other schedules.
    pub(super) fn cutoff(&self) -> Option<f64> {
        let now = self.session.now();
        let (ours, all) = (self.deadline()? - now, self.session.deadline()? - now);
        let is_last = || {
            self.trials_left() <= 1
                || self.task.space.quick_count() == Some(self.trials.len() as u128 + 1)
        };
        if self.trials.working().next().is_some() || (self.share >= 1.0 && is_last()) {
            return None;
        }
        // A share may be too small for one sample, and a workload may then run over.
        let usual = self
            .session
            .longest_step()
            .map_or(f64::INFINITY, |step| 4.0 * step);
        // The first check also computes the reference, which is far slower than a kernel.
        let expected = self.task.expected_us.map_or(0.0, |us| 3.0 + us * 1e-3);
        let cutoff = (ours / 2.0).max(usual.min(all / 4.0));
        Some(cutoff.max(expected).max(FIRST_SAMPLE_GRACE))
    }

    /// Builds the schedules together, then checks each and takes its first sample.
    pub(super) fn try_out(&mut self, batch: Vec<Schedule>) -> Result<(), Halt> {
        let first = self.trials.len();
        for (trial, schedule) in (first..).zip(&batch) {
            self.session.decide(&Event::Propose {
                trial,
                schedule: schedule.clone(),
            })?;
        }
        self.session.set_cutoff(self.cutoff());
        let build_cutoff = self.session.cutoff();
        let built = self.session.build(first, &batch)?;
        for ((trial, schedule), mut result) in (first..).zip(batch).zip(built) {
            self.session.set_cutoff(if result.is_ok() {
                self.cutoff()
            } else {
                build_cutoff
            });
            if result.is_ok() {
                result = self
                    .session
                    .check(trial, &schedule, self.trials.patience(trial))?;
            }
            self.trials.enter(schedule, &self.task.space);
            match result {
                Ok(()) => self.sample(trial)?,
                Err(failure) => self.fail(trial, failure),
            }
        }
        self.session.set_cutoff(None);
        Ok(())
    }

    /// Takes a sample into the present round. A trial that fails has none, now or later.
    pub(super) fn sample(&mut self, trial: usize) -> Result<(), Halt> {
        let (before, patience) = (self.session.now(), self.trials.patience(trial));
        match self
            .session
            .sample(trial, &self.trials[trial].schedule, patience)?
        {
            Ok(sample) => {
                self.take_in(trial, sample, self.session.now() - before)?;
                self.trials.note(self.session.remarks());
            }
            Err(failure) => self.fail(trial, failure),
        }
        Ok(())
    }

    /// Fails the trials that the others' results show to be wrong, and returns whether the right
    /// result is still open.
    pub(super) fn review(&mut self, last: bool) -> Result<bool, Halt> {
        let numbers: Vec<usize> = self.trials.working().collect();
        if numbers.is_empty() {
            return Ok(false);
        }
        let working: Vec<_> = numbers
            .iter()
            .map(|&trial| (trial, &self.trials[trial].schedule))
            .collect();
        let reviewed = self.session.review(&working, last)?;
        let rejected = reviewed
            .failure
            .iter()
            .flat_map(|failure| numbers.iter().map(|&trial| (trial, failure.clone())));
        for (trial, failure) in reviewed.wrong.into_iter().chain(rejected) {
            if self.trials.works(trial) {
                self.trials.fail(trial, failure, None);
            }
        }
        if let Some(remarks) = reviewed.remarks {
            self.trials.note(remarks);
        }
        (self.rejection, self.outputs) = (reviewed.failure, reviewed.outputs);
        Ok(reviewed.undecided)
    }

    fn fail(&mut self, trial: usize, failure: Failure) {
        let cutoff = self
            .session
            .cutoff()
            .filter(|_| failure.cause() == Cause::Timeout);
        self.lost += cutoff.unwrap_or(0.0);
        self.trials.fail(trial, failure, cutoff);
    }

    /// Samples each trial once, in random order.
    pub(super) fn round(&mut self, trials: &[usize]) -> Result<(), Halt> {
        let mut order = trials.to_vec();
        order.shuffle(&mut self.rng);
        for trial in order {
            self.sample(trial)?;
        }
        self.trials.scores.end_round();
        Ok(())
    }
}
