//! The schedules that have been tried for one workload, and what became of them.

use std::collections::HashMap;
use std::ops::Index;

use kerntune_db::{Metrics, Objective};
use kerntune_space::{Knob, Schedule, Space, Value};

use super::scores::Scores;
use crate::log::format::Start;
use crate::measurer::{Cause, Failure, Remarks};
use crate::readings::Readings;
use crate::strategy::Prior;

pub(crate) struct Trial {
    pub(super) schedule: Schedule,
    /// Each knob's [`rank`]. Of equally fast schedules, the one that sorts first by these wins.
    pub(super) ranks: Vec<u32>,
    pub(super) failure: Option<Failure>,
    /// The seconds after which it was cut short, to leave some of the budget to others.
    pub(super) cutoff: Option<f64>,
    /// Of the first objective.
    pub(super) samples: Vec<f64>,
    pub(super) readings: Readings,
    /// By how much it meets each requirement.
    pub(super) margins: Vec<f64>,
    /// The seconds that all its samples took, with what surrounds the timed calls.
    spent: f64,
}

impl Trial {
    pub(super) fn failed_by(&self, cause: Cause) -> bool {
        (self.failure.as_ref()).is_some_and(|failure| failure.cause() == cause)
    }
}

/// Trials are numbered in the order of their proposal, and the default schedule is the first.
pub(crate) struct Trials {
    all: Vec<Trial>,
    pub(super) scores: Scores,
    numbers: HashMap<Schedule, usize>,
    pub(super) digest: u64,
    pub(super) remarks: Remarks,
    /// The seconds of the quickest sample.
    quickest: f64,
    /// Whether a slow schedule can't win.
    is_for_time_alone: bool,
    /// How many samples repeated their schedule's value, unless one has differed or may well do so.
    pub(super) exact_repeats: Option<usize>,
}

pub(super) const DEFAULT: usize = 0;

/// A value's place in the order that breaks ties: the default's is first, and the rest as listed.
fn rank(knob: &Knob, value: &Value, default: &Value) -> u32 {
    let listed = knob.position(value).filter(|_| value != default);
    listed.map_or(0, |position| position as u32 + 1)
}

impl Index<usize> for Trials {
    type Output = Trial;

    fn index(&self, number: usize) -> &Trial {
        &self.all[number]
    }
}

impl Trials {
    pub(crate) fn new(start: &Start) -> Self {
        Self {
            all: Vec::new(),
            scores: Scores::new(start.target.objective()),
            numbers: HashMap::new(),
            digest: 0,
            remarks: Remarks::default(),
            quickest: f64::INFINITY,
            is_for_time_alone: start.is_for_time_alone(),
            exact_repeats: (!start.target.objective().is_time()).then_some(0),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Trial> {
        self.all.iter()
    }

    /// The schedule must be as the space writes it.
    pub(super) fn enter(&mut self, schedule: Schedule, space: &Space) {
        let values = schedule.iter().zip(space.default_schedule().iter());
        let ranks = (space.knobs().iter().zip(values))
            .map(|(knob, ((_, value), (_, default)))| rank(knob, value, default))
            .collect();
        self.numbers.insert(schedule.clone(), self.all.len());
        self.all.push(Trial {
            schedule,
            ranks,
            failure: None,
            cutoff: None,
            samples: Vec::new(),
            readings: Readings::default(),
            margins: Vec::new(),
            spent: 0.0,
        });
    }

    /// Forgets the last trial if the budget ended before it had a sample or a failure.
    pub(super) fn drop_unfinished(&mut self) {
        if let Some(trial) = self
            .all
            .pop_if(|trial| trial.samples.is_empty() && trial.failure.is_none())
        {
            self.numbers.remove(&trial.schedule);
        }
    }

    pub(super) fn number(&self, schedule: &Schedule) -> Option<usize> {
        self.numbers.get(schedule).copied()
    }

    pub(super) fn record(
        &mut self,
        number: usize,
        value: f64,
        (us, metrics): (f64, Metrics),
        took: f64,
    ) {
        const FNV_PRIME: u64 = 0x100_0000_01b3;
        self.scores.push(number, value);
        let trial = &mut self.all[number];
        if let Some(&first) = trial.samples.first() {
            self.exact_repeats = self
                .exact_repeats
                .filter(|_| first == value)
                .map(|count| count + 1);
        }
        trial.samples.push(value);
        trial.readings.add(us, metrics);
        trial.spent += took;
        self.quickest = self.quickest.min(took);
        self.digest = (self.digest ^ value.to_bits())
            .wrapping_mul(FNV_PRIME)
            .rotate_left(23);
    }

    /// Whether the first objective has never varied between samples of a schedule.
    pub(super) fn is_steady(&self) -> bool {
        self.exact_repeats.is_some()
    }

    pub(super) fn set_margins(&mut self, number: usize, margins: Vec<f64>) {
        self.all[number].margins = margins;
    }

    /// Takes the measurer's latest remarks. Cores that return don't mend the samples before.
    pub(super) fn note(&mut self, remarks: Remarks) {
        let starved = self.remarks.starved || remarks.starved;
        self.remarks = Remarks { starved, ..remarks };
    }

    pub(super) fn fail(&mut self, number: usize, failure: Failure, cutoff: Option<f64>) {
        let trial = &mut self.all[number];
        (trial.failure, trial.cutoff) = (Some(failure), cutoff);
    }

    /// The longest that a trial ran before it was cut short, if none works.
    pub(crate) fn cutoff(&self) -> Option<f64> {
        let longest = self
            .iter()
            .filter_map(|trial| trial.cutoff)
            .reduce(f64::max);
        longest.filter(|_| self.working().next().is_none())
    }

    /// Whether a trial has a sample, and has never failed.
    pub(super) fn works(&self, number: usize) -> bool {
        self.all
            .get(number)
            .is_some_and(|trial| trial.failure.is_none() && !trial.samples.is_empty())
    }

    pub(super) fn working(&self) -> impl Iterator<Item = usize> {
        (0..self.all.len()).filter(|&number| self.works(number))
    }

    /// The working trial with the best score.
    pub(super) fn leader(&self) -> Option<usize> {
        self.working().min_by(|&a, &b| {
            let by_score = self.scores.score(a).total_cmp(&self.scores.score(b));
            by_score.then_with(|| self[a].ranks.cmp(&self[b].ranks))
        })
    }

    /// The seconds that one more sample of a trial should take.
    pub(super) fn cost(&self, number: usize) -> f64 {
        let mean = |trial: &Trial| trial.spent / trial.samples.len().max(1) as f64;
        self.all.get(number).map_or(0.0, mean).max(1e-6)
    }

    /// The seconds that one sample of each of these trials should take.
    pub(super) fn round_cost(&self, numbers: &[usize]) -> f64 {
        numbers.iter().map(|&number| self.cost(number)).sum()
    }

    /// The seconds after which a run of this trial is so far behind that it can be given up.
    pub(super) fn patience(&self, number: usize) -> f64 {
        const LEAST: f64 = 3.0;
        if !self.is_for_time_alone {
            return f64::INFINITY;
        }
        (20.0 * self.quickest)
            .max(4.0 * self.cost(number))
            .max(LEAST)
    }

    /// The trials for a related workload to learn from, if there are enough to show a trend.
    pub(crate) fn as_prior(&self) -> Option<Prior> {
        const FEWEST: usize = 12;
        const MOST: usize = 256;
        let result = |(number, trial): (usize, &Trial)| {
            let time = self.works(number).then(|| self.scores.cost(number));
            (trial.schedule.clone(), time)
        };
        // The first trials are spread over the space, and the leader must be among them.
        let leader = self.leader().filter(|_| self.len() >= FEWEST)?;
        let kept = self
            .iter()
            .enumerate()
            .filter(|&(number, _)| number < MOST || number == leader);
        Some(Prior::new(kept.map(result)))
    }

    /// The first sample of the default schedule, or how long that takes at the least.
    pub(crate) fn default_us(&self) -> Option<f64> {
        let default = self.all.get(DEFAULT)?;
        let least = default.cutoff.map(|seconds| seconds * 1e6);
        default
            .readings
            .of(Objective::TIME)
            .first()
            .copied()
            .or(least)
    }
}
