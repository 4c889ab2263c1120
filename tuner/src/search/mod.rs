//! Tunes one workload: explore, race, confirm, and time the winner afresh.

mod confirm;
mod explore;
mod field;
mod race;
pub(crate) mod standings;

use kerntune_db::{Estimate, Record};
use kerntune_space::Schedule;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use self::confirm::Finding;
use self::field::DEFAULT;
pub(crate) use self::field::Field;
use crate::log::format::{Event, Start, Task, Verdict};
use crate::session::{Halt, Session};
use crate::statistics::{FEWEST_SAMPLES, rounded};
use crate::{Failure, Outcome, Summary};

/// The most of a workload's time that goes to anything but new schedules, where trials are slow.
const DECIDING_SHARE: f64 = 0.3;
/// The seconds that deciding may take, however quickly the exploring went.
const DECIDING_TIME: f64 = 10.0;
/// Confirming a winner and timing it take this many rounds at the least.
const FEWEST_ROUNDS: usize = 2 * FEWEST_SAMPLES;

pub(crate) struct Search<'a, 'm> {
    session: &'a mut Session<'m>,
    start: &'a Start,
    number: usize,
    task: &'a Task,
    field: &'a mut Field,
    rng: ChaCha8Rng,
    began: f64,
    /// The part of the remaining budget that is this workload's.
    share: f64,
}

impl<'a, 'm> Search<'a, 'm> {
    pub(crate) fn new(
        session: &'a mut Session<'m>,
        start: &'a Start,
        (number, task): (usize, &'a Task),
        field: &'a mut Field,
    ) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(start.seed);
        rng.set_stream(number as u64);
        Self {
            began: session.now(),
            session,
            start,
            number,
            task,
            field,
            rng,
            share: 1.0,
        }
    }

    /// Tries the default schedule alone, so that the workload can be weighed against others.
    pub(crate) fn survey(mut self) -> Result<(), Halt> {
        if self.field.trials.is_empty()
            && self.session.open(self.number, &self.task.workload)?.is_ok()
        {
            let tried = self.try_out(vec![self.task.space.default_schedule().clone()]);
            self.field.drop_unfinished();
            self.field.standings.end_round();
            tried?;
        }
        Ok(())
    }

    /// Tunes with `share` of the remaining budget, and logs the verdict.
    pub(crate) fn run(
        mut self,
        share: f64,
        hints: Vec<Schedule>,
        on_trial: &mut dyn FnMut(usize),
    ) -> Result<Outcome, Halt> {
        self.share = share;
        let mut setup_failure = None;
        let searched = match self.session.open(self.number, &self.task.workload) {
            Ok(Ok(())) => self.explore(hints, on_trial).and_then(|()| self.decide()),
            Ok(Err(failure)) => {
                setup_failure = Some(failure);
                Ok(None)
            }
            Err(halt) => Err(halt),
        };
        let finding = match searched {
            Err(Halt::OutOfTime) => None,
            other => other?,
        };
        self.field.drop_unfinished();
        let finding = finding.or_else(|| self.best_so_far());
        self.conclude(finding, setup_failure)
    }

    /// When this workload's time is over, if there is a budget.
    fn deadline(&self) -> Option<f64> {
        self.session
            .deadline()
            .map(|deadline| self.began + self.share * (deadline - self.began))
    }

    /// When tuning should stop by itself. Unlike a deadline, this never prevents a confirmation.
    fn allowance(&self) -> Option<f64> {
        let limits = self.session.limits();
        let unlimited = limits.budget_s.is_none() && limits.trials.is_none();
        self.task
            .allowance_s
            .filter(|_| unlimited)
            .map(|allowance| self.began + allowance)
    }

    /// The trial of the schedule that the database holds.
    fn stored(&self) -> Option<usize> {
        self.field.number(self.task.stored.as_ref()?.schedule())
    }

    /// The stored schedule, the default and the leader, each once, where they work.
    fn finalists(&self) -> Vec<usize> {
        let mut finalists = Vec::new();
        for trial in [self.stored(), Some(DEFAULT), self.field.leader()]
            .into_iter()
            .flatten()
        {
            if self.field.works(trial) && !finalists.contains(&trial) {
                finalists.push(trial);
            }
        }
        finalists
    }

    /// Races, confirms and times a winner, unless the budget is too short for that.
    fn decide(&mut self) -> Result<Option<Finding>, Halt> {
        let now = self.session.now();
        let explored = now - self.began;
        let mut time = DECIDING_TIME.max(explored * DECIDING_SHARE / (1.0 - DECIDING_SHARE));
        if let Some(allowance) = self.allowance() {
            time = (allowance - now).max((allowance - self.began) * DECIDING_SHARE);
        }
        let end = (now + time).min(self.deadline().unwrap_or(f64::INFINITY));
        // A finalist that fails is out, and the others start again.
        while self.field.leader().is_some() {
            let least = FEWEST_ROUNDS as f64 * self.field.round_cost(&self.finalists());
            let now = self.session.now();
            if self
                .deadline()
                .is_some_and(|deadline| now + least > deadline)
            {
                self.race(end)?;
                break;
            }
            self.race(end - (2.0 * least).max((end - now) / 2.0))?;
            if let Some(finding) = self.confirm(end)? {
                return Ok(Some(finding));
            }
        }
        Ok(None)
    }

    /// Takes a sample into the present round. A trial that fails has none, now or later.
    fn sample(&mut self, trial: usize) -> Result<Option<f64>, Halt> {
        let (before, patience) = (self.session.now(), self.field.patience(trial));
        match self
            .session
            .sample(trial, &self.field.trials[trial].schedule, patience)?
        {
            Ok(us) => {
                self.field.record(trial, us, self.session.now() - before);
                Ok(Some(us))
            }
            Err(failure) => {
                self.field.trials[trial].failure = Some(failure);
                Ok(None)
            }
        }
    }

    /// Samples each trial once, in random order.
    fn round(&mut self, trials: &[usize]) -> Result<(), Halt> {
        let mut order = trials.to_vec();
        order.shuffle(&mut self.rng);
        for trial in order {
            self.sample(trial)?;
        }
        self.field.standings.end_round();
        Ok(())
    }

    /// The leader, with the figures that chose it. They flatter it, so they get no intervals.
    fn best_so_far(&self) -> Option<Finding> {
        let winner = self.field.leader()?;
        let median = Summary::new(&self.field.trials[winner].samples)?
            .median()
            .value();
        let score = |trial| self.field.standings.score(trial);
        let gain = self
            .field
            .works(DEFAULT)
            .then(|| rounded(libm::exp(score(DEFAULT) - score(winner))));
        let gain = gain.map(|gain| Estimate::new(gain, None));
        Some(Finding {
            winner,
            time: Estimate::new(median, None),
            gain,
            confirmed: false,
            noisy: false,
        })
    }

    fn conclude(
        self,
        finding: Option<Finding>,
        setup_failure: Option<Failure>,
    ) -> Result<Outcome, Halt> {
        let trials = &self.field.trials;
        let raced = self.stored().map(|stored| self.field.works(stored));
        let confirmed = finding.as_ref().is_some_and(|finding| finding.confirmed);
        // A record gives way only to a race that it ran in, and a confirmed one only to another.
        let kept = self.task.stored.as_ref().filter(|stored| match raced {
            Some(works) => works && stored.confirmed() && !confirmed,
            None => setup_failure.is_none(),
        });
        let verdict = Verdict {
            task: self.number,
            trials: trials.len(),
            failed: trials
                .iter()
                .filter(|trial| trial.failure.is_some())
                .count(),
            noisy: finding.as_ref().is_some_and(|finding| finding.noisy),
            digest: self.field.digest,
            record: kept
                .cloned()
                .or_else(|| finding.map(|finding| self.record(&finding))),
        };
        self.session
            .decide(&Event::Verdict(Box::new(verdict.clone())))?;
        let failure =
            setup_failure.or_else(|| trials.iter().find_map(|trial| trial.failure.clone()));
        let default_failed = trials
            .first()
            .is_some_and(|default| default.failure.is_some());
        Ok(Outcome::new(self.task, verdict, failure, default_failed))
    }

    fn record(&self, finding: &Finding) -> Record {
        let schedule = self.field.trials[finding.winner].schedule.clone();
        let races =
            self.task.stored.as_ref().map_or(0, Record::races) + u32::from(finding.confirmed);
        let mut record = Record::new(
            self.task.workload.clone(),
            self.start.target.clone(),
            schedule,
        )
        .with_time(finding.time)
        .with_confirmed(finding.confirmed)
        .with_races(races)
        .with_origin(self.session.date(), self.start.seed, self.start.log.clone());
        if let Some(gain) = finding.gain {
            // Through the gain, so that both times are those of one speed of the machine.
            record = record
                .with_gain(gain)
                .with_default_us(rounded(finding.time.value() * gain.value()));
        }
        match &self.task.definition {
            Some(definition) => record.with_definition(definition.clone()),
            None => record,
        }
    }
}
