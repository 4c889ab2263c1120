//! The schedules that have been tried for one workload, and what became of them.

use std::collections::HashMap;

use kerntune_space::Schedule;

use super::standings::Standings;
use crate::Failure;

pub(super) struct Trial {
    pub(super) schedule: Schedule,
    pub(super) failure: Option<Failure>,
    /// In microseconds.
    pub(super) samples: Vec<f64>,
    /// The seconds that all its samples took, with what surrounds the timed calls.
    spent: f64,
}

/// Trials are numbered in the order of their proposal, and the default schedule is the first.
pub(crate) struct Field {
    pub(super) trials: Vec<Trial>,
    pub(super) standings: Standings,
    numbers: HashMap<Schedule, usize>,
    pub(super) digest: u64,
    /// The seconds of the quickest sample.
    quickest: f64,
}

pub(super) const DEFAULT: usize = 0;

impl Field {
    pub(crate) fn new() -> Self {
        Self {
            trials: Vec::new(),
            standings: Standings::new(),
            numbers: HashMap::new(),
            digest: 0,
            quickest: f64::INFINITY,
        }
    }

    pub(super) fn enter(&mut self, schedule: Schedule) {
        self.numbers.insert(schedule.clone(), self.trials.len());
        self.trials.push(Trial {
            schedule,
            failure: None,
            samples: Vec::new(),
            spent: 0.0,
        });
    }

    /// Forgets the last trial if the budget ended before it had a sample or a failure.
    pub(super) fn drop_unfinished(&mut self) {
        if let Some(trial) = self
            .trials
            .pop_if(|trial| trial.samples.is_empty() && trial.failure.is_none())
        {
            self.numbers.remove(&trial.schedule);
        }
    }

    pub(super) fn number(&self, schedule: &Schedule) -> Option<usize> {
        self.numbers.get(schedule).copied()
    }

    pub(super) fn record(&mut self, number: usize, us: f64, took: f64) {
        const FNV_PRIME: u64 = 0x100_0000_01b3;
        self.standings.push(number, us);
        self.trials[number].samples.push(us);
        self.trials[number].spent += took;
        self.quickest = self.quickest.min(took);
        self.digest = (self.digest ^ us.to_bits())
            .wrapping_mul(FNV_PRIME)
            .rotate_left(23);
    }

    /// Whether a trial has a sample, and has never failed.
    pub(super) fn works(&self, number: usize) -> bool {
        self.trials
            .get(number)
            .is_some_and(|trial| trial.failure.is_none() && !trial.samples.is_empty())
    }

    pub(super) fn working(&self) -> impl Iterator<Item = usize> {
        (0..self.trials.len()).filter(|&number| self.works(number))
    }

    /// The working trial with the best score.
    pub(super) fn leader(&self) -> Option<usize> {
        self.working()
            .min_by(|&a, &b| self.standings.score(a).total_cmp(&self.standings.score(b)))
    }

    /// The seconds that one more sample of a trial should take.
    pub(super) fn cost(&self, number: usize) -> f64 {
        let mean = |trial: &Trial| trial.spent / trial.samples.len().max(1) as f64;
        self.trials.get(number).map_or(0.0, mean).max(1e-6)
    }

    /// The seconds that one sample of each of these trials should take.
    pub(super) fn round_cost(&self, numbers: &[usize]) -> f64 {
        numbers.iter().map(|&number| self.cost(number)).sum()
    }

    /// The seconds after which a run of this trial is so far behind that it can be given up.
    pub(super) fn patience(&self, number: usize) -> f64 {
        const LEAST: f64 = 3.0;
        (20.0 * self.quickest)
            .max(4.0 * self.cost(number))
            .max(LEAST)
    }

    /// The first sample of the default schedule.
    pub(crate) fn default_us(&self) -> Option<f64> {
        self.trials.get(DEFAULT)?.samples.first().copied()
    }
}
