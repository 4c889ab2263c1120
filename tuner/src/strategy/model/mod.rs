//! The default strategy: a Gaussian process on the costs and their ranks, and expected improvement.

mod area;
mod covariance;
mod effort;
mod features;
mod goal;
mod lent;
mod pool;
mod posterior;
mod score;
mod screen;
mod state;
mod transfer;
mod wide;

use std::collections::VecDeque;

use kerntune_space::{Schedule, Space};
use rand_chacha::ChaCha8Rng;

use super::interface::{Leads, Observation, Strategy};
use super::plain::Random;
use super::prior::Prior;
use lent::Lent;
use pool::Pool;
use state::State;

/// The most hints that are tried.
const HINTS: usize = 4;
pub(super) struct Model {
    hints: VecDeque<Schedule>,
    priors: Vec<Prior>,
    earlier: Vec<Prior>,
    trial_us: f64,
    state: Option<State>,
}

impl Model {
    pub(super) fn new(leads: Leads) -> Self {
        Model {
            hints: leads.hints.into_iter().take(HINTS).collect(),
            priors: leads.priors,
            earlier: leads.earlier,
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
            let priors = std::mem::take(&mut self.priors);
            State::new(
                Pool::new(space, &priors, self.trial_us, rng),
                Lent::new(&self.earlier, space),
            )
        });
        state.follow(history);
        let mut hints = std::iter::from_fn(|| self.hints.pop_front());
        let hint = hints.find_map(|hint| state.if_free(&space.nearest(&hint)));
        let number = hint
            .or_else(|| state.choose(history, self.trial_us, rng))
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
