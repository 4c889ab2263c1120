//! The model of one space: its candidates, its fit, and the choice of the next trial.

use kerntune_space::Schedule;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::covariance::Covariance;
use super::effort::Effort;
use super::goal::Goal;
use super::lent::{Lent, MISMATCH};
use super::pool::Pool;
use super::posterior::Posterior;
use super::score::weighed_scores;
use super::wide::Wide;
use crate::strategy::interface::Observation;

/// The trials that come before the model is used, unless there is a prior or an earlier workload.
const OPENING: usize = 3;
/// Each of them is the likeliest of this many random schedules.
const OPENING_DRAWS: usize = 8;
/// How often a proposal in a large space moves on to a better neighbour.
const CLIMBS: usize = 3;
/// In a wide space, what a prior or an earlier workload favours is a candidate for this many trials.
const LED_TRIALS: usize = 12;
/// How many features of such a space the process sees.
const SCREENED_FEATURES: usize = 18;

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
    wide: Option<Wide>,
    /// The places of the features that the process sees.
    seen: Vec<usize>,
}

impl State {
    pub(super) fn new(pool: Pool, lent: Lent) -> Self {
        let covariance = pool.covariance();
        let posterior = Posterior::new(covariance.clone());
        State {
            wide: pool
                .features
                .is_wide()
                .then(|| Wide::new(pool.features.space())),
            seen: (0..pool.kinds().len()).collect(),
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
        for number in self.posterior.len()..self.pool.candidates.len() {
            self.posterior.push(&self.features(number));
        }
    }

    fn features(&self, number: usize) -> Vec<f32> {
        let all = &self.pool.candidates[number].features;
        self.seen.iter().map(|&place| all[place]).collect()
    }

    pub(super) fn choose(
        &mut self,
        history: &[Observation],
        trial_us: f64,
        rng: &mut ChaCha8Rng,
    ) -> Option<usize> {
        if self.trials.len() < OPENING && !self.pool.has_prior() && self.lent.is_empty() {
            // The pool is in random order. It is empty where valid schedules are too rare to draw.
            let free = self
                .pool
                .candidates
                .iter()
                .enumerate()
                .filter(|(_, candidate)| !candidate.taken);
            let trends = free
                .map(|(number, candidate)| (number, self.covariance.trend(&candidate.features)));
            let drawn = trends
                .skip(self.trials.len() * OPENING_DRAWS % (self.pool.candidates.len() / 2 + 1))
                .take(OPENING_DRAWS);
            let free = drawn
                .reduce(|best, next| if next.1 > best.1 { next } else { best })
                .map(|(number, _)| number);
            if free.is_some() {
                return free;
            }
        }
        let own = history.iter().map(|observation| observation.cost);
        let scores = weighed_scores(&own.chain(self.lent.costs(history)).collect::<Vec<_>>());
        let (scores, lent_scores) = scores.split_at(history.len());
        let goal = Goal::new(history, scores, rng);
        let is_led = history.len() < LED_TRIALS && (self.pool.has_prior() || !self.lent.is_empty());
        let mut effort = Effort::new(trial_us, self.pool.width());
        let mut made = None;
        if let Some(wide) = self
            .wide
            .as_mut()
            .filter(|_| !is_led && !history.is_empty())
        {
            effort = Effort::screened(trial_us);
            let trials: Vec<_> = self
                .observed
                .iter()
                .map(|&number| &self.pool.candidates[number].point)
                .collect();
            let centre = trials[goal.front.first().map_or(trials.len() - 1, |&entry| entry)];
            made = Some(wide.candidates(&trials, &goal.outputs, centre, effort.draws, rng));
        }
        if history.len() >= self.next_fit || self.trials.len() > effort.trials {
            if made.is_some() {
                self.select_features();
            }
            self.refit(history, (&goal, lent_scores), effort, rng);
        }
        let mut entries = vec![None; self.pool.candidates.len()];
        for (entry, &number) in self.observed.iter().enumerate() {
            entries[number] = Some(entry);
        }
        let surprises = goal.outputs.iter().enumerate().map(|(output, scores)| {
            // Earlier workloads lend only their first objective.
            let borrowed = self
                .borrowed
                .iter()
                .map(|&trial| (output == 0).then(|| lent_scores[trial]));
            let own = self
                .trials
                .iter()
                .map(|&number| Some(scores[entries[number]?]));
            self.posterior.surprises(borrowed.chain(own))
        });
        let surprises: Vec<Vec<f32>> = surprises.collect();
        let mut first = 0;
        if let Some(made) = made {
            first = self.pool.candidates.len();
            self.pool.extend(made);
        } else if let Some(&entry) = goal.front.first().filter(|_| self.wide.is_none()) {
            self.pool.expand(self.observed[entry], rng);
        }

        let daring = goal.daring();
        let mut best: Option<(usize, f32)> = None;
        for climb in 0..=CLIMBS {
            self.admit_candidates();
            let predict = |surprises: &Vec<f32>| self.posterior.predict(surprises, first);
            let predictions: Vec<_> = surprises.iter().map(predict).collect();
            for (number, &(_, deviation)) in (first..).zip(&predictions[0]) {
                let mean = |output: usize| predictions[output][number - first].0;
                let candidate = &mut self.pool.candidates[number];
                candidate.promise = goal.promise(mean, daring * deviation);
                if !candidate.taken && best.is_none_or(|(_, promise)| candidate.promise > promise) {
                    best = Some((number, candidate.promise));
                }
            }
            first = self.pool.candidates.len();
            if climb < CLIMBS && self.wide.is_none() {
                self.pool.expand(best?.0, rng);
            }
            if first == self.pool.candidates.len() {
                break;
            }
        }
        best.map(|(number, _)| number)
    }

    /// Lets the process see the features of a wide space's most relevant knobs, and those of priors.
    fn select_features(&mut self) {
        let (kinds, knobs) = (
            self.pool.kinds(),
            self.wide.iter().flat_map(Wide::ranked).collect::<Vec<_>>(),
        );
        let relevant = self.pool.features.of_knobs(&knobs).take(SCREENED_FEATURES);
        self.seen = relevant.chain(self.pool.width()..kinds.len()).collect();
        self.covariance = Covariance::new(self.seen.iter().map(|&place| kinds[place]).collect());
    }

    /// Fits the covariance to the history, and builds the posterior anew.
    fn refit(
        &mut self,
        history: &[Observation],
        (goal, lent_scores): (&Goal, &[f32]),
        effort: Effort,
        rng: &mut ChaCha8Rng,
    ) {
        let scores = &goal.merits();
        self.next_fit = history.len() + history.len().div_ceil(effort.refits);
        // The workload's own trials take the place of the lent ones as they come.
        let room = (effort.trials / 3).saturating_sub(history.len() / 2);
        self.borrowed = best_and_random(lent_scores, room, rng);
        if self.borrowed.is_empty() || goal.outputs.len() > 1 {
            self.borrowed.clear();
            self.lent = Lent::default();
        }
        let fitted = best_and_random(scores, effort.fitted, rng);
        let mut numbers: Vec<usize> = fitted.iter().map(|&entry| self.observed[entry]).collect();
        let of_fitted = |scores: &Vec<f32>| fitted.iter().map(|&entry| scores[entry]).collect();
        let mut targets: Vec<Vec<f32>> = goal.outputs.iter().map(of_fitted).collect();
        for &trial in &self.borrowed {
            numbers.push(self.pool.number(self.lent.schedule(trial)));
            targets[0].push(lent_scores[trial]);
        }
        let features: Vec<Vec<f32>> = numbers
            .iter()
            .map(|&number| self.features(number))
            .collect();
        let features: Vec<&[f32]> = features.iter().map(Vec::as_slice).collect();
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
