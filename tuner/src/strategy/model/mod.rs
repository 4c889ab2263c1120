//! The default strategy: a Gaussian process on the ranks of the costs, and expected improvement.

mod covariance;
mod effort;
mod features;
mod pool;
mod posterior;
mod score;
mod transfer;

use std::collections::VecDeque;

use kerntune_space::{Schedule, Space};
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::interface::{Observation, Strategy};
use super::plain::Random;
use super::prior::Prior;
use covariance::Covariance;
use effort::Effort;
use features::Features;
use pool::Pool;
use posterior::Posterior;
use score::{expected_improvement, scores};

/// The trials that come before the model is used, unless there is a prior.
const OPENING: usize = 3;
/// The most hints that are tried.
const HINTS: usize = 4;
/// How often a proposal in a large space moves on to a better neighbour.
const CLIMBS: usize = 3;

pub(super) struct Model {
    hints: VecDeque<Schedule>,
    priors: Vec<Prior>,
    trial_us: f64,
    state: Option<State>,
}

impl Model {
    pub(super) fn new(hints: &[Schedule], priors: &[Prior]) -> Self {
        let hints = hints.iter().take(HINTS).cloned().collect();
        Model {
            hints,
            priors: priors.to_vec(),
            trial_us: 0.0,
            state: None,
        }
    }
}

impl Strategy for Model {
    fn propose(
        &mut self,
        space: &Space,
        history: &[Observation],
        rng: &mut ChaCha8Rng,
    ) -> Option<Schedule> {
        let state = self.state.get_or_insert_with(|| {
            let (features, priors) = (Features::new(space), std::mem::take(&mut self.priors));
            let effort = Effort::new(self.trial_us, features.kinds().count());
            State::new(Pool::new(features, &priors, effort, rng))
        });
        let effort = Effort::new(self.trial_us, state.pool.width());
        for observation in &history[state.observed.len().min(history.len())..] {
            let number = state.pool.number(&observation.schedule);
            state.take(number);
            state.observed.push(number);
        }
        let mut hints = std::iter::from_fn(|| self.hints.pop_front());
        let hint = hints.find_map(|hint| state.if_free(&space.nearest(&hint)));
        let number = hint
            .or_else(|| state.choose(history, effort, rng))
            .or_else(|| {
                // Only a space that is not held whole can have more.
                let mut random = Random::default();
                std::iter::from_fn(|| random.propose(space, &[], rng))
                    .find_map(|drawn| state.if_free(&drawn))
            })?;
        state.take(number);
        Some(state.pool.schedule(number))
    }

    fn set_trial_us(&mut self, trial_us: f64) {
        self.trial_us = trial_us;
    }
}

/// Schedules go by their numbers in the pool.
struct State {
    pool: Pool,
    covariance: Covariance,
    posterior: Posterior,
    /// The candidate behind each entry of the history.
    observed: Vec<usize>,
    /// The candidate behind each of the posterior's trials.
    trials: Vec<usize>,
    /// The length of the history at which to fit again.
    next_fit: usize,
}

impl State {
    fn new(pool: Pool) -> Self {
        let covariance = pool.covariance();
        let posterior = Posterior::new(covariance.clone());
        State {
            pool,
            covariance,
            posterior,
            observed: Vec::new(),
            trials: Vec::new(),
            next_fit: OPENING + 1,
        }
    }

    fn if_free(&mut self, schedule: &Schedule) -> Option<usize> {
        let number = self.pool.number(schedule);
        (!self.pool.candidates[number].taken).then_some(number)
    }

    fn take(&mut self, number: usize) {
        if !std::mem::replace(&mut self.pool.candidates[number].taken, true) {
            self.observe(number);
        }
    }

    fn observe(&mut self, number: usize) {
        self.admit_candidates();
        self.posterior.observe(number);
        self.trials.push(number);
    }

    fn admit_candidates(&mut self) {
        for candidate in &self.pool.candidates[self.posterior.len()..] {
            self.posterior.push(&candidate.features);
        }
    }

    fn choose(
        &mut self,
        history: &[Observation],
        effort: Effort,
        rng: &mut ChaCha8Rng,
    ) -> Option<usize> {
        if self.trials.len() < OPENING && !self.pool.has_prior() {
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
        let scores = scores(
            &history
                .iter()
                .map(|observation| observation.cost)
                .collect::<Vec<_>>(),
        );
        if history.len() >= self.next_fit || self.trials.len() > effort.trials {
            self.refit(history, &scores, effort, rng);
        }
        let mut by_number = vec![None; self.pool.candidates.len()];
        self.observed
            .iter()
            .zip(&scores)
            .for_each(|(&number, &score)| by_number[number] = Some(score));
        let surprises = self
            .posterior
            .surprises(self.trials.iter().map(|&number| by_number[number]));
        let leader = self
            .observed
            .iter()
            .zip(&scores)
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
        scores: &[f32],
        effort: Effort,
        rng: &mut ChaCha8Rng,
    ) {
        self.next_fit = history.len() + history.len().div_ceil(effort.refits);
        let fitted = best_and_random(scores, effort.fitted, rng);
        let features = |&entry: &usize| &self.pool.candidates[self.observed[entry]].features[..];
        let features: Vec<&[f32]> = fitted.iter().map(features).collect();
        let targets: Vec<f32> = fitted.iter().map(|&entry| scores[entry]).collect();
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
