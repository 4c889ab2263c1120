//! An objective that never varies, such as a size, needs no race: two samples show its value.

use std::cmp::Ordering;

use kerntune_db::Estimate;
use kerntune_space::internal::Requirement;

use super::confirm::Finding;
use super::state::Search;
use super::trials::DEFAULT;
use crate::log::format::Event;
use crate::session::Halt;
use crate::statistics::rounded;

/// How many of the first schedules, and of the best, are sampled twice to see whether it varies.
const FIRST_REPEATS: usize = 2;
pub(super) const LAST_REPEATS: usize = 4;
/// The samples of a winner whose requirement names a metric that does vary.
const REQUIREMENT_SAMPLES: usize = 9;

impl Search<'_, '_> {
    /// Samples the trials from `first` on again, until it is known whether the objective varies.
    pub(super) fn probe_noise(&mut self, first: usize) -> Result<(), Halt> {
        for trial in first..self.trials.len() {
            let is_open = self
                .trials
                .exact_repeats
                .is_some_and(|count| count < FIRST_REPEATS);
            if is_open && self.trials.works(trial) {
                self.sample(trial)?;
            }
        }
        Ok(())
    }

    /// The best trial, unless none works or the objective turns out to vary.
    pub(super) fn settle(&mut self) -> Result<Option<Finding>, Halt> {
        while self.trials.is_steady() {
            let mut order: Vec<usize> = self.trials.working().collect();
            order.sort_by(|&a, &b| self.precedence(a, b));
            let Some(&winner) = order.first() else { break };
            let mut required = self.start.requirements.iter().flat_map(Requirement::names);
            let is_in_doubt = required.any(|name| self.trials[winner].readings.varies(name));
            order.truncate(LAST_REPEATS);
            order.retain(|&trial| {
                let wanted = if trial == winner && is_in_doubt {
                    REQUIREMENT_SAMPLES
                } else {
                    2
                };
                self.trials[trial].samples.len() < wanted
            });
            if order.is_empty() {
                self.session.decide(&Event::Winner { trial: winner })?;
                return Ok(Some(self.exact_finding(winner)));
            }
            self.round(&order)?;
        }
        Ok(None)
    }

    /// By each objective in turn, and then as ties are broken.
    fn precedence(&self, a: usize, b: usize) -> Ordering {
        let cost = |trial: usize| {
            self.start
                .target
                .objective()
                .cost(self.trials[trial].samples[0])
        };
        let rest = |trial| {
            (
                self.further_costs(trial),
                Some(trial) != self.stored(),
                &self.trials[trial].ranks,
            )
        };
        let order = match cost(a).partial_cmp(&cost(b)) {
            Some(Ordering::Equal) => rest(a).partial_cmp(&rest(b)),
            order => order,
        };
        order.unwrap_or(Ordering::Equal)
    }

    fn exact_finding(&self, winner: usize) -> Finding {
        let exact = |value| Estimate::new(value, Some((value, value)));
        let default = Some(DEFAULT).filter(|&default| self.trials.works(default));
        let gain = default.and_then(|default| self.trials.scores.gain(winner, default));
        Finding {
            winner,
            value: exact(self.trials[winner].samples[0]),
            gain: gain.map(rounded).map(exact),
            confirmed: true,
            noisy: false,
        }
    }
}
