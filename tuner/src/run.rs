//! Takes the tasks of a run in turn, and shares one budget among them.

use std::collections::VecDeque;
use std::time::UNIX_EPOCH;

use kerntune_db::{Db, Record};
use kerntune_space::internal::WorkloadDetails;
use kerntune_space::{Knob, Schedule, Workload};

use crate::error::TuneError;
use crate::log::format::{Event, Start, Task, Verdict};
use crate::outcome::Outcome;
use crate::search::{Advance, Search, Trials};
use crate::session::{Halt, Session};
use crate::strategy::{Leads, Prior};
use crate::task::HINTS;

/// How many workloads' trials are kept for later ones to learn from, and how many of them each gets.
const KEPT_PRIORS: usize = 32;
const USED_PRIORS: usize = 4;
/// The part of a budget that is split evenly, so that each workload can pay for its set-up.
const EVEN_PART: f64 = 0.15;
/// What a sample costs at the least, in microseconds, however short the kernel.
const SAMPLE_OVERHEAD: f64 = 100.0;

/// News from a run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// A workload is being tuned.
    #[non_exhaustive]
    Tuning {
        /// The workload.
        workload: &'a Workload,
        /// How many of its schedules have been tried.
        trials: usize,
        /// How many of those failed.
        failed: usize,
        /// The best value of the objective so far, by default a time in microseconds.
        best: Option<f64>,
        /// How far its search has come, from 0 to 1, where a limit says when that ends.
        done: Option<f64>,
    },
    /// A workload is done, and its record is stored.
    Finished(&'a Outcome),
}

pub(crate) struct Run<'a, 'm> {
    session: Session<'m>,
    start: &'a Start,
    tasks: &'a [Task],
    db: Option<&'a mut Db>,
    on_progress: &'a mut dyn FnMut(Progress<'_>),
    trials: Vec<Trials>,
    outcomes: Vec<Option<Outcome>>,
    /// The trials of the latest tasks, each with its task's number.
    priors: VecDeque<(usize, Prior)>,
}

impl<'a, 'm> Run<'a, 'm> {
    pub(crate) fn new(
        session: Session<'m>,
        start: &'a Start,
        tasks: &'a [Task],
        db: Option<&'a mut Db>,
        on_progress: &'a mut dyn FnMut(Progress<'_>),
    ) -> Self {
        let trials = tasks.iter().map(|_| Trials::new(start)).collect();
        Self {
            session,
            start,
            tasks,
            db,
            on_progress,
            trials,
            outcomes: vec![None; tasks.len()],
            priors: VecDeque::new(),
        }
    }

    pub(crate) fn finish(mut self) -> Result<Vec<Outcome>, Halt> {
        loop {
            let last = !self.session.is_extended();
            match self.pass(last) {
                Ok(()) if last => {
                    self.session.expect_end()?;
                    return Ok(self.outcomes.into_iter().flatten().collect());
                }
                Ok(()) => {}
                Err(Halt::Restart) => {
                    self.trials.fill_with(|| Trials::new(self.start));
                    self.priors.clear();
                }
                Err(halt) => return Err(halt),
            }
        }
    }

    /// Tunes each task once. A pass that a later one builds on has stored and reported already.
    fn pass(&mut self, last: bool) -> Result<(), Halt> {
        let weights = self.weights()?;
        let mut order: Vec<usize> = (0..self.tasks.len()).collect();
        // The heaviest go first: they find the best starts for the others, and are sure of their turn.
        order.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        for (place, &number) in order.iter().enumerate() {
            // Time that one workload leaves over, or runs over, is spread on the rest.
            let share = weights[number]
                / order[place..]
                    .iter()
                    .map(|&later| weights[later])
                    .sum::<f64>();
            let (task, stored) = (&self.tasks[number], self.stored(number));
            let leads = Leads {
                hints: self.hints(number),
                priors: task.priors.clone(),
                earlier: self.related_priors(number).collect(),
            };
            let mut on_trial = |advance: Advance| {
                (self.on_progress)(Progress::Tuning {
                    workload: &task.workload,
                    trials: advance.trials,
                    failed: advance.failed,
                    best: advance.best,
                    done: advance.done,
                })
            };
            on_trial(Advance::default());
            let search = Search::new(
                &mut self.session,
                self.start,
                (number, task),
                &mut self.trials[number],
                share,
            );
            let outcome = search.run(stored, leads, &mut on_trial)?;
            if let Some(prior) = self.trials[number].as_prior() {
                self.priors.retain(|(other, _)| *other != number);
                self.priors.push_front((number, prior));
                self.priors.truncate(KEPT_PRIORS);
            }
            if last {
                if let Some(db) = self.db.as_deref_mut() {
                    apply(&outcome.verdict, db)?;
                }
                (self.on_progress)(Progress::Finished(&outcome));
                self.trials[number] = Trials::new(self.start);
            }
            self.outcomes[number] = Some(outcome);
        }
        self.session.decide(&Event::End)
    }

    /// Each task's claim on the budget. What tuning can save on a workload grows with its count
    /// and its time, and so does the cost of the trials that would find it.
    fn weights(&mut self) -> Result<Vec<f64>, Halt> {
        if self.session.deadline().is_none() || self.tasks.len() == 1 {
            return Ok(vec![1.0; self.tasks.len()]);
        }
        let even_share = 1.0 / self.tasks.len() as f64;
        for (number, task) in self.tasks.iter().enumerate() {
            if task.expected_us.is_none() {
                match Search::new(
                    &mut self.session,
                    self.start,
                    (number, task),
                    &mut self.trials[number],
                    even_share,
                )
                .survey()
                {
                    Ok(()) | Err(Halt::OutOfTime) => {}
                    Err(halt) => return Err(halt),
                }
            }
            // If the first default hangs, all may, and each would cost a good part of the budget.
            if self.trials[number].cutoff().is_some() && self.session.longest_step().is_none() {
                break;
            }
        }
        let times: Vec<Option<f64>> = (self.tasks.iter().zip(&self.trials))
            .map(|(task, trials)| task.expected_us.or(trials.default_us()))
            .collect();
        let known: Vec<f64> = times.iter().flatten().copied().collect();
        let typical = known.iter().sum::<f64>().max(1.0) / known.len().max(1) as f64;
        let claim = |(task, us): (&Task, Option<f64>)| {
            let us = us.unwrap_or(typical);
            task.count.max(1) as f64 * (us * (us + SAMPLE_OVERHEAD)).sqrt()
        };
        let claims: Vec<f64> = self.tasks.iter().zip(times).map(claim).collect();
        let mean = claims.iter().sum::<f64>().max(f64::MIN_POSITIVE) / claims.len() as f64;
        Ok(claims
            .iter()
            .map(|claim| EVEN_PART + (1.0 - EVEN_PART) * claim / mean)
            .collect())
    }

    /// The record of an earlier pass, or else the database's.
    fn stored(&self, number: usize) -> Option<Record> {
        match &self.outcomes[number] {
            Some(earlier) => earlier.record().cloned(),
            None => self.tasks[number].stored.clone(),
        }
    }

    /// The trials of the nearest earlier workloads that have the same rule and knobs.
    fn related_priors(&self, number: usize) -> impl Iterator<Item = Prior> {
        let task = &self.tasks[number];
        let knobs = |task: &'a Task| task.space.knobs().iter().map(Knob::name);
        let mut related: Vec<(f64, &Prior)> = Vec::new();
        for (other, prior) in self.priors.iter().filter(|(other, _)| *other != number) {
            let other = &self.tasks[*other];
            if other.workload.rule() == task.workload.rule() && knobs(other).eq(knobs(task)) {
                let distance = task.workload.distance(&other.workload);
                related.push((distance.unwrap_or(f64::INFINITY), prior));
            }
        }
        related.sort_by(|a, b| a.0.total_cmp(&b.0));
        related
            .into_iter()
            .take(USED_PRIORS)
            .map(|(_, prior)| prior.clone())
    }

    /// The winners of the nearest workloads of this run, then those of the database.
    fn hints(&self, number: usize) -> Vec<Schedule> {
        let task = &self.tasks[number];
        let mut winners: Vec<(f64, &Schedule)> = (self.outcomes.iter().flatten())
            .filter_map(|outcome| {
                task.workload
                    .distance(outcome.workload())
                    .zip(outcome.record().map(Record::schedule))
            })
            .collect();
        winners.sort_by(|a, b| a.0.total_cmp(&b.0));
        let nearest = winners
            .iter()
            .take(HINTS)
            .map(|(_, winner)| (*winner).clone());
        nearest.chain(task.hints.iter().cloned()).collect()
    }
}

/// Stores or withdraws a verdict's record. The database may have that record or a later one, when
/// a log is read again, and is then left alone.
pub(crate) fn apply(verdict: &Verdict, db: &mut Db) -> Result<(), TuneError> {
    let Some(record) = verdict.record.as_ref().or(verdict.withdrawn.as_ref()) else {
        return Ok(());
    };
    store_unless_later(record, verdict.record.is_none(), db)
}

pub(crate) fn store_unless_later(
    record: &Record,
    is_withdrawn: bool,
    db: &mut Db,
) -> Result<(), TuneError> {
    // A date in the future is another machine's clock, and no later run.
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    match (db.get(record.workload(), record.target()), is_withdrawn) {
        (Some(held), _) if held.date() > record.date() && held.date() <= now => {}
        (held, false) if held != Some(record) => db.store(record.clone())?,
        (Some(_), true) => db.withdraw(record.workload(), record.target())?,
        _ => {}
    }
    Ok(())
}
