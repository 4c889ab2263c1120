//! Tries new schedules, in heats that a known schedule links to one another.

use std::collections::HashSet;

use kerntune_space::Schedule;

use super::confirm::{MOST_FINAL_ROUNDS, MOST_TIMING_ROUNDS};
use super::race::RACE_SAMPLES;
use super::state::{DECIDING_SHARE, FEWEST_ROUNDS, Search};
use super::steady::LAST_REPEATS;
use crate::error::TuneError;
use crate::measurer::Cause;
use crate::session::Halt;
use crate::strategy::{self, Leads, Observation, Random, Strategy};

/// The new schedules in one heat.
const HEAT: usize = 8;
/// An allowance doesn't end the exploring before this many trials.
const FEWEST_TRIALS: usize = 6;
/// With no limit, exploring ends after at least this many trials that found nothing better.
const PATIENCE: usize = 64;
/// The gain that counts as something better.
const IMPROVEMENT: f64 = 0.01;
/// A workload whose time is over is given up once so many schedules have been cut short.
const MOST_HANGS: usize = 3;

/// How many samples can be spared for schedules that already have one.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Thrift {
    /// None. A sample this long outlasts the swings of the machine's speed.
    Strict,
    /// One a heat, of the anchor, to follow the machine's speed.
    Anchored,
    /// Also a second one of each new schedule that looks good.
    Generous,
}

/// How far the exploring has come.
#[derive(Clone, Copy, Default)]
pub(crate) struct Advance {
    pub(crate) trials: usize,
    pub(crate) failed: usize,
    pub(crate) best: Option<f64>,
    pub(crate) done: Option<f64>,
}

struct Exploration {
    strategy: Box<dyn Strategy>,
    /// It proposes in the strategy's place while the right result is open.
    random: Box<dyn Strategy>,
    undecided: bool,
    history: Vec<Observation>,
    /// The default and the stored schedule, until they are proposed.
    starters: Vec<Schedule>,
    /// The trial that every heat has in common. Were it always the leader, each lucky leader
    /// would flatter the heat after it.
    anchor: Option<usize>,
    /// The last trial that was clearly better than the one that this named before.
    best: Option<usize>,
    /// The last trial that added to the Pareto front.
    last_on_front: usize,
    /// The seconds of the first batch, which also pays for the reference, and of the later ones.
    batches: Vec<f64>,
}

impl Search<'_, '_> {
    pub(super) fn explore(
        &mut self,
        leads: Leads,
        on_trial: &mut dyn FnMut(Advance),
    ) -> Result<(), Halt> {
        let stored = self.stored.iter().map(|record| record.schedule());
        let mut exploration = Exploration {
            strategy: strategy::by_name(&self.start.strategy, leads).map_err(TuneError::from)?,
            random: Box::new(Random::default()),
            undecided: false,
            history: Vec::new(),
            starters: (self.task.stale.iter().chain(stored))
                .chain([self.task.space.default_schedule()])
                .cloned()
                .collect(),
            anchor: None,
            best: None,
            last_on_front: 0,
            batches: Vec::new(),
        };
        self.observe(&mut exploration, 0);
        while self.heat(&mut exploration, on_trial)? {}
        self.trials.scores.end_round();
        Ok(())
    }

    /// Runs one heat, and returns whether there should be another.
    fn heat(
        &mut self,
        exploration: &mut Exploration,
        on_trial: &mut dyn FnMut(Advance),
    ) -> Result<bool, Halt> {
        let first = self.trials.len();
        let mut anchor = None;
        while self.trials.len() < first + HEAT {
            let (began, lost) = (self.session.now(), self.lost);
            let batch = self.propose(exploration)?;
            if batch.is_empty() {
                return Ok(false);
            }
            if anchor.is_none() {
                anchor = self.sample_anchor(exploration)?;
            }
            let size = batch.len() as f64;
            let (known, working) = (self.trials.len(), self.trials.working().count());
            self.try_out(batch)?;
            self.probe_noise(known)?;
            exploration.undecided = self.review(false)?;
            if self.rejection.is_some() || self.never_gets_a_metric() {
                return Ok(false);
            }
            let took = self.session.now() - began - (self.lost - lost);
            exploration.batches.push(took.max(0.0));
            self.batch_time = self.batch_time(exploration);
            exploration
                .strategy
                .set_trial_us(self.batch_time / size * 1e6);
            // A review may have failed earlier trials.
            let is_revised = self.trials.working().filter(|&trial| trial < known).count() < working;
            self.observe(exploration, if is_revised { 0 } else { known });
            on_trial(self.advance());
        }
        let Some((anchor, leader)) = anchor.zip(self.trials.leader()) else {
            return Ok(true);
        };
        self.trials.scores.end_round();
        if self.thrift(anchor) == Thrift::Generous {
            let promising = |&trial: &usize| self.trials.scores.proven_gap(trial, leader) < 0.0;
            let mut again: Vec<usize> = self
                .trials
                .working()
                .filter(|&trial| trial >= first)
                .filter(promising)
                .collect();
            if !again.is_empty() {
                again.extend([anchor, leader]);
                again.sort_unstable();
                again.dedup();
                again.retain(|&trial| self.trials.works(trial));
                self.round(&again)?;
            }
        }
        self.observe(exploration, 0);
        Ok(true)
    }

    fn advance(&self) -> Advance {
        let (trials, limits) = (&*self.trials, self.session.limits());
        let failed = trials
            .iter()
            .filter(|trial| trial.failure.is_some() && !trial.failed_by(Cause::Unmet));
        let end = self.deadline().or(self.allowance());
        let by_time = end.map(|end| (self.session.now() - self.began) / (end - self.began));
        let size = self.task.space.quick_count().map(|size| size as f64);
        let most = limits
            .trials
            .map(|most| most as f64)
            .into_iter()
            .chain(size);
        let shares = most.map(|most| trials.len() as f64 / most).chain(by_time);
        Advance {
            trials: trials.len(),
            failed: failed.count(),
            best: trials.leader().map(|leader| trials.scores.value(leader)),
            done: shares.reduce(f64::max).map(|share| share.clamp(0.0, 1.0)),
        }
    }

    fn thrift(&self, anchor: usize) -> Thrift {
        let cost = self.trials.cost(anchor);
        let affordable = self
            .deadline()
            .or(self.allowance())
            .map_or(f64::INFINITY, |end| (end - self.began) / cost);
        if self.trials.is_steady() || cost > 1.0 || affordable < 60.0 {
            Thrift::Strict
        } else if cost > 0.05 || affordable < 300.0 {
            Thrift::Anchored
        } else {
            Thrift::Generous
        }
    }

    /// Takes the sample that gives a heat its level, and returns whose it is.
    fn sample_anchor(&mut self, exploration: &mut Exploration) -> Result<Option<usize>, Halt> {
        const FAR_SLOWER: f64 = 0.4;
        let Some(leader) = self.trials.leader() else {
            return Ok(None);
        };
        let scores = &self.trials.scores;
        let serves = |&anchor: &usize| {
            self.trials.works(anchor)
                && (scores.count(leader) < 2 || scores.proven_gap(anchor, leader) < FAR_SLOWER)
        };
        let anchor = exploration.anchor.filter(serves).unwrap_or(leader);
        exploration.anchor = Some(anchor);
        if self.thrift(anchor) == Thrift::Strict {
            return Ok(None);
        }
        // A second sample tells a disturbance from a change of speed.
        self.sample(anchor)?;
        if self.trials.works(anchor) && self.trials.scores.jumped(anchor) {
            self.sample(anchor)?;
        }
        Ok(Some(anchor))
    }

    /// As many new schedules as can be built at once, or none if it is time to stop.
    fn propose(&mut self, exploration: &mut Exploration) -> Result<Vec<Schedule>, Halt> {
        let size = self.trials_left().min(self.session.limits().jobs);
        let mut batch = Vec::new();
        let mut proposed = HashSet::new();
        while batch.len() < size {
            let next = match exploration.starters.pop() {
                None if self.should_stop(exploration) => None,
                None => {
                    self.session.poll()?;
                    let strategy = if exploration.undecided {
                        &mut exploration.random
                    } else {
                        &mut exploration.strategy
                    };
                    strategy.propose(&self.task.space, &exploration.history, &mut self.rng)
                }
                starter => starter,
            };
            let Some(schedule) = next else { break };
            if self.trials.number(&schedule).is_none() && proposed.insert(schedule.clone()) {
                batch.push(schedule);
            }
        }
        Ok(batch)
    }

    fn should_stop(&self, exploration: &Exploration) -> bool {
        let (tried, limits) = (self.trials.len(), self.session.limits());
        let next = self.session.now() + self.batch_time(exploration);
        if let Some(deadline) = self.deadline() {
            // With nothing that works yet, any trial is better than none, unless they all hang.
            let hung = self.trials.iter().filter(|trial| trial.cutoff.is_some());
            return next + self.reserve(deadline) > deadline
                && (exploration.best.is_some()
                    || hung.count() >= MOST_HANGS && self.session.now() > deadline);
        }
        if limits.trials.is_some() || self.start.strategy == "exhaustive" {
            return false;
        }
        if let Some(end) = self.allowance().filter(|_| exploration.best.is_some()) {
            return next + self.reserve(end) > end && tried >= FEWEST_TRIALS;
        }
        let found = exploration.best.unwrap_or(0).max(exploration.last_on_front);
        tried > found + PATIENCE.max(found / 2)
    }

    /// The seconds that the next batch should take.
    fn batch_time(&self, exploration: &Exploration) -> f64 {
        const RECENT: usize = 16;
        let later = exploration.batches.get(1..).unwrap_or_default();
        match &later[later.len().saturating_sub(RECENT)..] {
            [] => exploration.best.map_or(0.0, |best| self.trials.cost(best)),
            recent => recent.iter().sum::<f64>() / recent.len() as f64,
        }
    }

    /// The seconds before `end` to keep for deciding.
    fn reserve(&self, end: f64) -> f64 {
        let finalists = self.finalists(self.trials.leader());
        let round = self.trials.round_cost(&finalists);
        let (least, share) = (
            FEWEST_ROUNDS as f64 * round,
            DECIDING_SHARE * (end - self.began - self.lost).max(0.0),
        );
        let sample = self
            .trials
            .leader()
            .map_or(0.0, |leader| self.trials.cost(leader));
        if self.trials.is_steady() {
            (LAST_REPEATS + 1) as f64 * sample
        } else if least <= share {
            // Breaking ties seldom takes more samples than the race.
            share.min(
                2.0 * RACE_SAMPLES * sample
                    + (MOST_FINAL_ROUNDS + MOST_TIMING_ROUNDS) as f64 * round,
            )
        } else if self.deadline().is_none() {
            least
        } else if share / 2.0 > 4.0 * sample {
            // Nothing can be confirmed, but a short race still weeds out a lucky leader.
            share / 2.0
        } else {
            0.0
        }
    }

    /// Tells the strategy of new trials, and revises the costs of those from `first` on.
    fn observe(&self, exploration: &mut Exploration, first: usize) {
        let trials = &*self.trials;
        let score = |trial| trials.scores.score(trial);
        for (number, trial) in trials.iter().enumerate().skip(first) {
            let is_new = number == exploration.history.len();
            if is_new {
                exploration
                    .history
                    .push(Observation::new(trial.schedule.clone(), None));
            }
            let observation = &mut exploration.history[number];
            let has_figures = trials.works(number) || trial.failed_by(Cause::Unmet);
            observation.cost = has_figures.then(|| trials.scores.cost(number));
            observation.further_costs = self.further_costs(number);
            observation.margins.clone_from(&trial.margins);
            if !is_new {
                continue;
            }
            if self.extends_front(number) {
                exploration.last_on_front = number;
            }
            let best = exploration.best.filter(|&best| trials.works(best));
            let least = if trials.is_steady() {
                IMPROVEMENT / 10.0
            } else {
                IMPROVEMENT
            };
            if trials.works(number) && best.is_none_or(|best| score(number) < score(best) - least) {
                exploration.best = Some(number);
            }
        }
    }
}
