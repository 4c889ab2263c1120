//! The model of one space: its candidates, its fit, and the choice of the next trial.

use kerntune_space::Schedule;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::covariance::Covariance;
use super::effort::Effort;
use super::lent::{Lent, MISMATCH};
use super::pool::Pool;
use super::posterior::Posterior;
use super::score::{expected_improvement, scores};
use crate::strategy::interface::Observation;

/// The trials that come before the model is used, unless there is a prior or an earlier workload.
const OPENING: usize = 3;
/// How often a proposal in a large space moves on to a better neighbour.
const CLIMBS: usize = 3;

/// Schedules go by their numbers in the pool.
pub(super) struct State {
    pub(super) pool: Pool,
    lent: Lent,
    /// The lent trials with which the posterior's trials begin.
    borrowed: Vec<usize>,
    covariance: Covariance,
    posterior: Posterior,
    /// The candidate behind each entry of the history.
    observed: Vec<usize>,
    /// The candidate behind each of its further trials.
    trials: Vec<usize>,
    /// The length of the history at which to fit again.
    next_fit: usize,
}

impl State {
    pub(super) fn new(pool: Pool, lent: Lent) -> Self {
        let covariance = pool.covariance();
        let posterior = Posterior::new(covariance.clone());
        State {
            pool,
            covariance,
            posterior,
            observed: Vec::new(),
            trials: Vec::new(),
            next_fit: if lent.is_empty() { OPENING + 1 } else { 0 },
            borrowed: Vec::new(),
            lent,
        }
    }

    /// Takes in the new entries of the history.
    pub(super) fn follow(&mut self, history: &[Observation]) {
        for observation in history.iter().skip(self.observed.len()) {
            let number = self.pool.number(&observation.schedule);
            self.take(number);
            self.observed.push(number);
        }
    }

    pub(super) fn if_free(&mut self, schedule: &Schedule) -> Option<usize> {
        let number = self.pool.number(schedule);
        (!self.pool.candidates[number].taken).then_some(number)
    }

    pub(super) fn take(&mut self, number: usize) {
        if !std::mem::replace(&mut self.pool.candidates[number].taken, true) {
            self.observe(number);
        }
    }

    fn observe(&mut self, number: usize) {
        self.admit_candidates();
        self.posterior.observe(number, 0.0);
        self.trials.push(number);
    }

    fn admit_candidates(&mut self) {
        for candidate in &self.pool.candidates[self.posterior.len()..] {
            self.posterior.push(&candidate.features);
        }
    }

    pub(super) fn choose(
        &mut self,
        history: &[Observation],
        effort: Effort,
        rng: &mut ChaCha8Rng,
    ) -> Option<usize> {
        if self.trials.len() < OPENING && !self.pool.has_prior() && self.lent.is_empty() {
            // The pool is in random order. It is empty where valid schedules are too rare to draw.
            let free = self
                .pool
                .candidates
                .iter()
                .position(|candidate| !candidate.taken);
            if free.is_some() {
                return free;
            }
        }
        let own = history.iter().map(|observation| observation.cost);
        let scores = scores(&own.chain(self.lent.costs(history)).collect::<Vec<_>>());
        let (scores, lent_scores) = scores.split_at(history.len());
        if history.len() >= self.next_fit || self.trials.len() > effort.trials {
            self.refit(history, (scores, lent_scores), effort, rng);
        }
        let mut by_number = vec![None; self.pool.candidates.len()];
        self.observed
            .iter()
            .zip(scores)
            .for_each(|(&number, &score)| by_number[number] = Some(score));
        let borrowed = self.borrowed.iter().map(|&trial| Some(lent_scores[trial]));
        let own = self.trials.iter().map(|&number| by_number[number]);
        let surprises = self.posterior.surprises(borrowed.chain(own));
        let leader = self
            .observed
            .iter()
            .zip(scores)
            .max_by(|a, b| a.1.total_cmp(b.1));
        let to_beat = leader.map_or(0.0, |(_, score)| *score);
        if let Some((&number, _)) = leader {
            self.pool.expand(number, effort, rng);
        }

        let mut best: Option<(usize, f32)> = None;
        let mut first = 0;
        for climb in 0..=CLIMBS {
            self.admit_candidates();
            let predictions = self.posterior.predict(&surprises, first);
            for (number, (mean, deviation)) in (first..).zip(predictions) {
                let candidate = &mut self.pool.candidates[number];
                candidate.promise = expected_improvement(mean - to_beat, deviation);
                if !candidate.taken && best.is_none_or(|(_, promise)| candidate.promise > promise) {
                    best = Some((number, candidate.promise));
                }
            }
            first = self.pool.candidates.len();
            if climb < CLIMBS {
                self.pool.expand(best?.0, effort, rng);
            }
            if first == self.pool.candidates.len() {
                break;
            }
        }
        best.map(|(number, _)| number)
    }

    /// Fits the covariance to the history, and builds the posterior anew.
    fn refit(
        &mut self,
        history: &[Observation],
        (scores, lent_scores): (&[f32], &[f32]),
        effort: Effort,
        rng: &mut ChaCha8Rng,
    ) {
        self.next_fit = history.len() + history.len().div_ceil(effort.refits);
        // The workload's own trials take the place of the lent ones as they come.
        let room = (effort.trials / 3).saturating_sub(history.len() / 2);
        self.borrowed = best_and_random(lent_scores, room, rng);
        if self.borrowed.is_empty() {
            self.lent = Lent::default();
        }
        let fitted = best_and_random(scores, effort.fitted, rng).into_iter();
        let mut examples: Vec<(usize, f32)> = fitted
            .map(|entry| (self.observed[entry], scores[entry]))
            .collect();
        for &trial in &self.borrowed {
            examples.push((
                self.pool.number(self.lent.schedule(trial)),
                lent_scores[trial],
            ));
        }
        let example =
            |&(number, score): &(usize, f32)| (&self.pool.candidates[number].features[..], score);
        let (features, targets): (Vec<&[f32]>, Vec<f32>) = examples.iter().map(example).unzip();
        self.covariance.fit(&features, &targets, effort.fit_steps);

        let pending = self
            .trials
            .iter()
            .filter(|number| !self.observed.contains(number));
        let pending: Vec<Schedule> = pending.map(|&number| self.pool.schedule(number)).collect();
        self.pool.renew(effort.candidates, rng);
        self.observed = history
            .iter()
            .map(|observation| self.pool.number(&observation.schedule))
            .collect();
        self.posterior = Posterior::new(self.covariance.clone());
        self.trials.clear();
        for &trial in &self.borrowed.clone() {
            let number = self.pool.number(self.lent.schedule(trial));
            self.admit_candidates();
            self.posterior.observe(number, MISMATCH);
        }
        for entry in best_and_random(scores, effort.trials * 3 / 4, rng) {
            self.observe(self.observed[entry]);
        }
        for schedule in pending.iter().take(effort.trials / 8) {
            let number = self.pool.number(schedule);
            self.observe(number);
        }
    }
}

/// Up to `n` entries of the history: half of them the best, and half from the rest.
fn best_and_random(scores: &[f32], n: usize, rng: &mut ChaCha8Rng) -> Vec<usize> {
    let mut entries: Vec<usize> = (0..scores.len()).collect();
    if entries.len() > n {
        entries.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        entries[n / 2..].shuffle(rng);
        entries.truncate(n);
    }
    entries
}
