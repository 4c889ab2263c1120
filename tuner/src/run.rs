//! Takes the tasks of a run in turn, and shares one budget among them.

use std::time::UNIX_EPOCH;

use kerntune_db::{Db, Record};
use kerntune_space::{Schedule, Workload};

use crate::log::format::{Event, Start, Task};
use crate::search::{Field, Search};
use crate::session::{Halt, Session};
use crate::task::HINTS;
use crate::{Outcome, TuneError};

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
    fields: Vec<Field>,
    outcomes: Vec<Option<Outcome>>,
}

impl<'a, 'm> Run<'a, 'm> {
    pub(crate) fn new(
        session: Session<'m>,
        start: &'a Start,
        tasks: &'a [Task],
        db: Option<&'a mut Db>,
        on_progress: &'a mut dyn FnMut(Progress<'_>),
    ) -> Self {
        let fields = tasks.iter().map(|_| Field::new()).collect();
        Self {
            session,
            start,
            tasks,
            db,
            on_progress,
            fields,
            outcomes: vec![None; tasks.len()],
        }
    }

    pub(crate) fn finish(mut self) -> Result<Vec<Outcome>, Halt> {
        loop {
            let last = !self.session.is_extended();
            self.pass(last)?;
            self.session.decide(&Event::End)?;
            if last {
                self.session.expect_end()?;
                return Ok(self.outcomes.into_iter().flatten().collect());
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
            let (task, hints) = (&self.tasks[number], self.hints(number));
            let mut on_trial = |trials| {
                (self.on_progress)(Progress::Tuning {
                    workload: &task.workload,
                    trials,
                })
            };
            on_trial(0);
            let search = Search::new(
                &mut self.session,
                self.start,
                (number, task),
                &mut self.fields[number],
            );
            let outcome = search.run(share, hints, &mut on_trial)?;
            if last {
                if let (Some(db), Some(record)) = (self.db.as_deref_mut(), outcome.record()) {
                    store_once(db, record)?;
                }
                (self.on_progress)(Progress::Finished(&outcome));
                self.fields[number] = Field::new();
            }
            self.outcomes[number] = Some(outcome);
        }
        Ok(())
    }

    /// Each task's claim on the budget. What tuning can save on a workload grows with its count
    /// and its time, and so does the cost of the trials that would find it.
    fn weights(&mut self) -> Result<Vec<f64>, Halt> {
        if self.session.deadline().is_none() || self.tasks.len() == 1 {
            return Ok(vec![1.0; self.tasks.len()]);
        }
        let mut times = Vec::new();
        for (number, task) in self.tasks.iter().enumerate() {
            if task.expected_us.is_none() {
                match Search::new(
                    &mut self.session,
                    self.start,
                    (number, task),
                    &mut self.fields[number],
                )
                .survey()
                {
                    Ok(()) | Err(Halt::OutOfTime) => {}
                    Err(halt) => return Err(halt),
                }
            }
            times.push(task.expected_us.or(self.fields[number].default_us()));
        }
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

/// Stores a record, unless the database has it or a later one, as it may when a log is read again.
pub(crate) fn store_once(db: &mut Db, record: &Record) -> Result<(), TuneError> {
    // A date in the future is another machine's clock, and no later run.
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let later = |held: &Record| held.date() > record.date() && held.date() <= now;
    if !db
        .get(record.workload(), record.target())
        .is_some_and(|held| held == record || later(held))
    {
        db.store(record.clone())?;
    }
    Ok(())
}
