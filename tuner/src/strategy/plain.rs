//! The strategies that ignore what they have seen.

use std::collections::HashSet;

use kerntune_space::internal::Points;
use kerntune_space::{Schedule, Space};
use rand_chacha::ChaCha8Rng;

use super::interface::{Observation, Strategy};

/// The schedules that were tried or proposed.
#[derive(Default)]
struct Taken {
    schedules: HashSet<Schedule>,
    /// How much of the history is among them.
    observed: usize,
}

impl Taken {
    fn update(&mut self, history: &[Observation]) {
        let new = history.iter().skip(self.observed);
        self.schedules
            .extend(new.map(|observation| observation.schedule.clone()));
        self.observed = history.len();
    }

    /// Takes the schedule if it is free.
    fn claim(&mut self, schedule: &Schedule) -> bool {
        self.schedules.insert(schedule.clone())
    }
}

/// Hands out the schedules of batches that double in size, so that no large space is held whole.
#[derive(Default)]
struct Batches {
    taken: Taken,
    queue: std::vec::IntoIter<Schedule>,
    size: usize,
    is_last: bool,
}

impl Batches {
    const FIRST: usize = 16;

    fn next(
        &mut self,
        history: &[Observation],
        mut batch: impl FnMut(usize) -> Vec<Schedule>,
    ) -> Option<Schedule> {
        self.taken.update(history);
        loop {
            let free = self.queue.find(|schedule| self.taken.claim(schedule));
            if free.is_some() || self.is_last {
                return free;
            }
            self.size = Self::FIRST.max(2 * self.size);
            self.queue = batch(self.size).into_iter();
            self.is_last = self.queue.len() < self.size;
        }
    }
}

/// Every schedule, in the space's order.
#[derive(Default)]
pub(super) struct Exhaustive(Batches);

impl Strategy for Exhaustive {
    fn propose(
        &mut self,
        space: &Space,
        history: &[Observation],
        _: &mut ChaCha8Rng,
    ) -> Option<Schedule> {
        self.0
            .next(history, |size| space.iter().take(size).collect())
    }
}

/// Schedules drawn uniformly, without repeats.
#[derive(Default)]
pub(crate) struct Random(Batches);

impl Strategy for Random {
    fn propose(
        &mut self,
        space: &Space,
        history: &[Observation],
        rng: &mut ChaCha8Rng,
    ) -> Option<Schedule> {
        let points = Points(space);
        self.0.next(history, |size| {
            points
                .sample(size, rng)
                .iter()
                .map(|point| points.schedule(point))
                .collect()
        })
    }
}
