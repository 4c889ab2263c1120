//! A prior as one more feature of each schedule.

use std::collections::HashMap;

use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::covariance::Covariance;
use super::effort::Effort;
use super::features::{Features, Point};
use super::posterior::Posterior;
use super::score::scores;
use crate::strategy::prior::Prior;

/// The most of the prior's results that its own model is fitted to.
const TRAINING: usize = 128;
/// Brings scores to about the range of the other features.
const SCALE: f32 = 1.0 / 6.0;

pub(super) struct Transfer {
    /// The schedules of this space that the prior has, best first.
    ranked: Vec<Point>,
    scores: HashMap<Point, f32>,
    /// Fitted to the prior, to guess at the schedules that it lacks.
    covariance: Covariance,
    training: Vec<(Vec<f32>, f32)>,
}

impl Transfer {
    /// `None` where the prior has no schedule of this space.
    pub(super) fn new(
        prior: &Prior,
        features: &Features,
        effort: Effort,
        rng: &mut ChaCha8Rng,
    ) -> Option<Self> {
        let (mut ranked, costs): (Vec<Point>, Vec<_>) =
            (prior.within(features.space()).into_iter())
                .map(|(schedule, cost)| (features.point(&schedule), cost))
                .unzip();
        if ranked.is_empty() {
            return None;
        }
        let scores: HashMap<Point, f32> = ranked.iter().cloned().zip(scores(&costs)).collect();
        ranked.shuffle(rng);
        let example = |point: &Point| (features.of(point), scores[point]);
        let training: Vec<(Vec<f32>, f32)> = ranked
            .iter()
            .take(TRAINING.min(effort.fitted))
            .map(example)
            .collect();
        ranked.sort_by_cached_key(|point| (scores[point] * -1e6) as i32);

        let mut covariance = Covariance::new(features.kinds().collect());
        let (inputs, targets): (Vec<&[f32]>, Vec<f32>) = training
            .iter()
            .map(|(features, score)| (&features[..], *score))
            .unzip();
        covariance.fit(&inputs, &[targets], 2 * effort.fit_steps);
        Some(Transfer {
            ranked,
            scores,
            covariance,
            training,
        })
    }

    pub(super) fn ranked(&self) -> &[Point] {
        &self.ranked
    }

    pub(super) fn covariance(&self) -> &Covariance {
        &self.covariance
    }

    /// The feature for each schedule, given with its own features.
    pub(super) fn features(&self, schedules: &[(&Point, &[f32])]) -> Vec<f32> {
        let mut posterior = Posterior::new(self.covariance.clone());
        let mut guesses = Vec::new().into_iter();
        let mut lacking = schedules
            .iter()
            .filter(|(schedule, _)| !self.scores.contains_key(*schedule))
            .peekable();
        if lacking.peek().is_some() {
            self.training
                .iter()
                .for_each(|(features, _)| posterior.push(features));
            (0..self.training.len()).for_each(|trial| posterior.observe(trial, 0.0));
            lacking.for_each(|(_, features)| posterior.push(features));
            let surprises =
                posterior.surprises(self.training.iter().map(|(_, score)| Some(*score)));
            guesses = posterior
                .predict(&surprises, self.training.len())
                .into_iter();
        }
        let score = |(schedule, _): &(&Point, _)| {
            self.scores
                .get(*schedule)
                .copied()
                .or_else(|| guesses.next().map(|(mean, _)| mean))
        };
        schedules
            .iter()
            .filter_map(score)
            .map(|score| score * SCALE)
            .collect()
    }
}
