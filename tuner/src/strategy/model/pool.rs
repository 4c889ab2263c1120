//! The candidates among which the model chooses: a whole space, or a changing part of a large one.

use std::collections::HashMap;

use kerntune_space::internal::Points;
use kerntune_space::{Schedule, Space};
use rand::seq::{IndexedRandom, index};
use rand_chacha::ChaCha8Rng;

use super::covariance::Covariance;
use super::effort::Effort;
use super::features::{Features, Kind, Point};
use super::transfer::Transfer;
use crate::strategy::prior::Prior;

/// The most values of one knob that are tried around a schedule.
const VARIANTS: usize = 32;
/// The most that are drawn at once from a space in which each draw may be a long search.
const SLOW_DRAWS: usize = 16;

pub(super) struct Candidate {
    pub(super) point: Point,
    pub(super) features: Vec<f32>,
    /// Whether it was tried or proposed.
    pub(super) taken: bool,
    /// What a trial of it was last expected to gain.
    pub(super) promise: f32,
    /// Whether the schedules around it have been added.
    expanded: bool,
}

pub(super) struct Pool {
    pub(super) features: Features,
    transfers: Vec<Transfer>,
    pub(super) candidates: Vec<Candidate>,
    numbers: HashMap<Point, usize>,
    is_whole: bool,
    /// Whether a draw has found nothing. It takes long to give up, and so is not tried again.
    is_dry: bool,
}

fn draws(space: &Space, n: usize, rng: &mut ChaCha8Rng) -> Vec<Vec<u32>> {
    Points(space).sample(space.quick_count().map_or(n.min(SLOW_DRAWS), |_| n), rng)
}

impl Pool {
    /// Holds about the effort's candidates, or the whole space if that is at most twice as many.
    pub(super) fn new(
        space: &Space,
        priors: &[Prior],
        trial_us: f64,
        rng: &mut ChaCha8Rng,
    ) -> Self {
        let effort = Effort::new(trial_us, Features::new(space, &[]).kinds().count());
        let size = effort.candidates;
        let is_whole = space
            .quick_count()
            .is_some_and(|count| count <= 2 * size as u128);
        let drawn = draws(space, if is_whole { 2 * size } else { size }, rng);
        let features = Features::new(space, &drawn);
        let transfer = |prior| Transfer::new(prior, &features, effort, rng);
        let transfers: Vec<Transfer> = priors.iter().filter_map(transfer).collect();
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
            is_dry: drawn.is_empty(),
        };
        pool.extend(drawn.into_iter().map(Point::from).collect());
        pool.extend(favourites);
        pool
    }

    /// How many features a schedule has, besides those of priors.
    pub(super) fn width(&self) -> usize {
        self.features.kinds().count()
    }

    pub(super) fn has_prior(&self) -> bool {
        !self.transfers.is_empty()
    }

    /// The kind of each feature of a candidate.
    pub(super) fn kinds(&self) -> Vec<Kind> {
        let priors = self.transfers.iter().map(|_| Kind::Prior);
        self.features.kinds().chain(priors).collect()
    }

    /// The covariance to start from.
    pub(super) fn covariance(&self) -> Covariance {
        let mut covariance = Covariance::new(self.kinds());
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

    pub(super) fn extend(&mut self, points: Vec<Point>) {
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
    fn draw(&mut self, n: usize, rng: &mut ChaCha8Rng) {
        if self.is_dry || n == 0 {
            return;
        }
        let drawn = draws(self.features.space(), n, rng);
        self.is_dry = drawn.is_empty();
        self.extend(drawn.into_iter().map(Point::from).collect());
    }

    /// Adds schedules around a candidate.
    pub(super) fn expand(&mut self, number: usize, rng: &mut ChaCha8Rng) {
        if self.is_whole || std::mem::replace(&mut self.candidates[number].expanded, true) {
            return;
        }
        let around = self.variants(&self.candidates[number].point, rng);
        self.extend(around);
    }

    /// Points that differ from `centre` in one knob.
    fn variants(&self, centre: &[u32], rng: &mut ChaCha8Rng) -> Vec<Point> {
        let space = self.features.space();
        let near = Points(space).moves(centre);
        let mut moves: Vec<(usize, u32)> = near.sample(rng, 2 * VARIANTS).copied().collect();
        for (knob, size) in space
            .knobs()
            .iter()
            .map(|knob| knob.values().len())
            .enumerate()
        {
            let positions = index::sample(rng, size, size.min(VARIANTS)).into_iter();
            moves.extend(positions.map(|position| (knob, position as u32)));
        }
        let moved = |(knob, position): (usize, u32)| {
            let mut point = centre.to_vec();
            point[knob] = position;
            Points(space).contains(&point).then(|| point.into())
        };
        moves.into_iter().filter_map(moved).collect()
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
