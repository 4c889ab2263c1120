//! The candidates among which the model chooses: a whole space, or a changing part of a large one.

use std::collections::HashMap;

use kerntune_space::{Schedule, Space};
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::covariance::Covariance;
use super::features::{Features, Kind, Point};
use super::transfer::Transfer;
use crate::strategy::prior::Prior;

/// The most values of one knob that are tried around a schedule.
const VARIANTS: usize = 32;
/// The most that are drawn at once from a space in which each draw is a long search.
const SLOW_DRAWS: usize = 16;

pub(super) struct Candidate {
    point: Point,
    pub(super) features: Vec<f32>,
    /// Whether it was tried or proposed.
    pub(super) taken: bool,
    /// What a trial of it was last expected to gain.
    pub(super) promise: f32,
    /// Whether the schedules around it have been added.
    expanded: bool,
}

pub(super) struct Pool {
    features: Features,
    transfers: Vec<Transfer>,
    pub(super) candidates: Vec<Candidate>,
    numbers: HashMap<Point, usize>,
    is_whole: bool,
}

impl Pool {
    /// Holds about `size` schedules, or the whole space if that is at most twice as many.
    pub(super) fn new(space: &Space, priors: &[Prior], size: usize, rng: &mut ChaCha8Rng) -> Self {
        let features = Features::new(space);
        let transfer = |prior| Transfer::new(prior, &features, rng);
        let transfers: Vec<Transfer> = priors.iter().filter_map(transfer).collect();
        let is_whole = space
            .quick_count()
            .is_some_and(|count| count <= 2 * size as u128);
        let favourites = transfers
            .iter()
            .flat_map(|transfer| transfer.ranked().iter().take(size / 4));
        let favourites: Vec<Point> = favourites.cloned().collect();
        let (candidates, numbers) = Default::default();
        let mut pool = Pool {
            features,
            transfers,
            candidates,
            numbers,
            is_whole,
        };
        pool.draw(if is_whole { 2 * size } else { size }, rng);
        pool.extend(favourites);
        pool
    }

    pub(super) fn has_prior(&self) -> bool {
        !self.transfers.is_empty()
    }

    /// The covariance to start from.
    pub(super) fn covariance(&self) -> Covariance {
        let priors = self.transfers.iter().map(|_| Kind::Prior);
        let mut covariance = Covariance::new(self.features.kinds().chain(priors).collect());
        self.transfers
            .iter()
            .for_each(|transfer| covariance.learn_from(transfer.covariance()));
        covariance
    }

    /// A schedule's number among the candidates, to which it is added if need be.
    pub(super) fn number(&mut self, schedule: &Schedule) -> usize {
        let point = self.features.point(schedule);
        self.extend(vec![point.clone()]);
        self.numbers[&point]
    }

    pub(super) fn schedule(&self, number: usize) -> Schedule {
        self.features.schedule(&self.candidates[number].point)
    }

    fn add(&mut self, schedules: &[Schedule]) {
        self.extend(
            schedules
                .iter()
                .map(|schedule| self.features.point(schedule))
                .collect(),
        );
    }

    fn extend(&mut self, points: Vec<Point>) {
        let first = self.candidates.len();
        for point in points {
            let next = self.candidates.len();
            if *self.numbers.entry(point.clone()).or_insert(next) == next {
                let features = self.features.of(&point);
                self.candidates.push(Candidate {
                    point,
                    features,
                    taken: false,
                    promise: 0.0,
                    expanded: false,
                });
            }
        }
        let new = &mut self.candidates[first..];
        let plain: Vec<_> = new
            .iter()
            .map(|new| (&new.point, &new.features[..]))
            .collect();
        let columns: Vec<Vec<f32>> = self
            .transfers
            .iter()
            .map(|transfer| transfer.features(&plain))
            .collect();
        for column in columns {
            new.iter_mut()
                .zip(column)
                .for_each(|(candidate, feature)| candidate.features.push(feature));
        }
    }

    /// Adds up to `n` schedules at random.
    pub(super) fn draw(&mut self, n: usize, rng: &mut ChaCha8Rng) {
        let n = if self.features.space().quick_count().is_some() {
            n
        } else {
            n.min(SLOW_DRAWS)
        };
        self.add(&self.features.space().sample_with(n, rng));
    }

    /// Adds the schedules that differ from a candidate in one knob.
    pub(super) fn expand(&mut self, number: usize, rng: &mut ChaCha8Rng) {
        if self.is_whole || std::mem::replace(&mut self.candidates[number].expanded, true) {
            return;
        }
        let centre = &self.schedule(number);
        let mut around = self.features.space().neighbours(centre);
        around = around.sample(rng, 2 * VARIANTS).cloned().collect();
        for knob in self.features.space().knobs() {
            let variant = |value| {
                self.features
                    .space()
                    .validate(&centre.clone().with(knob.name(), value))
                    .ok()
            };
            around.extend(knob.values().sample(rng, VARIANTS).filter_map(variant));
        }
        self.add(&around);
    }

    /// Swaps the less promising part of a large space's candidates for fresh ones, and numbers
    /// them all anew.
    pub(super) fn renew(&mut self, size: usize, rng: &mut ChaCha8Rng) {
        if self.is_whole {
            return;
        }
        self.candidates
            .sort_by(|a, b| b.taken.cmp(&a.taken).then(b.promise.total_cmp(&a.promise)));
        let taken = self.candidates.partition_point(|candidate| candidate.taken);
        self.candidates.truncate(taken + size / 2);
        self.candidates
            .iter_mut()
            .for_each(|candidate| candidate.expanded = false);
        self.numbers = self
            .candidates
            .iter()
            .map(|candidate| candidate.point.clone())
            .zip(0..)
            .collect();
        self.draw(size / 2, rng);
    }
}
