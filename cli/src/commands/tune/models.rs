//! The last stage of tuning a model: its layers among their neighbours.

use std::path::Path;
use std::time::{Duration, Instant};

use kerntune_db::Db;
use kerntune_measure::internal::Stage;
use kerntune_space::{Cache, Target};

use crate::output::{self, micros};
use crate::signals;
use crate::workloads::Models;

/// The part of a budget that this stage gets.
const SHARE: f64 = 0.2;

/// The models whose layers are tuned as the provider runs them.
#[derive(Default)]
pub(super) struct Rehearsals(Models);

impl Rehearsals {
    pub(super) fn new(models: Models, target: &Target) -> Self {
        let is_the_providers =
            target.gpu().is_none() && target.cache() == Cache::Warm && target.objective().is_time();
        Self(if is_the_providers {
            models
        } else {
            Models::new()
        })
    }

    /// What is left of a budget for the layers alone.
    pub(super) fn leave(&self, budget: Duration) -> Duration {
        if self.0.is_empty() {
            budget
        } else {
            budget.mul_f64(1.0 - SHARE)
        }
    }

    /// The layers' own records serve where this fails, so that is only a warning.
    pub(super) fn run(&self, target: &Target, log: &Path, left: Option<Duration>, db: &mut Db) {
        let end = left.map(|left| Instant::now() + left);
        for (later, (name, stretches)) in (1..=self.0.len() as u32).rev().zip(&self.0) {
            let share = |end: Instant| {
                Instant::now() + end.saturating_duration_since(Instant::now()) / later
            };
            let stage = Stage {
                target,
                log,
                deadline: end.map(share),
                cancel: signals::token(),
            };
            match stage.rehearse(stretches, db) {
                Ok(Some(times)) => output::note(format_args!(
                    "{name}: among their neighbours, the provider's layers take {} untuned and {} tuned; `kerntune compare` times the whole model",
                    micros(times.default_us),
                    micros(times.tuned_us)
                )),
                Ok(None) if signals::pending().is_some() => return,
                Ok(None) => output::note(format_args!(
                    "{name}: the budget left no time to confirm the layers among their neighbours"
                )),
                Err(error) => output::warn(format_args!(
                    "{name}: the layers were not confirmed among their neighbours: {error}"
                )),
            }
        }
    }
}
