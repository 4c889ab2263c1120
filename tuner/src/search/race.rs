//! The race: more samples, in turns, for the schedules that may still be the fastest.

use rand::seq::SliceRandom;

use super::state::Search;
use crate::log::format::Event;
use crate::session::Halt;

/// The most samples that a race takes, however cheap they are.
pub(super) const RACE_SAMPLES: f64 = 2400.0;
/// The most samples of one schedule.
const MOST_PASSES: usize = 200;
/// A schedule that can't beat the leader by more than this isn't worth more samples.
const INDIFFERENCE: f64 = 0.003;
/// The most schedules in one round, which must be over before the machine's speed moves.
const ROUND: usize = 12;
/// In its first passes a race is wide, whatever the scores say. A jump of the machine's speed can
/// flatter a whole heat, which only shows when its members meet those of others.
const MIXING_PASSES: usize = 5;
const MIXING_WIDTH: usize = 16;

impl Search<'_, '_> {
    /// Races until one schedule is left, or until `end`.
    ///
    /// The contenders are drawn anew from all trials for each pass. So a leader that was only
    /// lucky falls back, and those that it had pushed out return.
    pub(super) fn race(&mut self, end: f64) -> Result<(), Halt> {
        self.session.decide(&Event::Race)?;
        let Some(leader) = self.trials.leader() else {
            return Ok(());
        };
        let began = self.session.now();
        let affordable = ((end - began) / self.trials.cost(leader)).min(RACE_SAMPLES);
        let widest = (affordable / 6.0)
            .min(self.trials.working().count() as f64)
            .max(2.0);
        let mut samples = 0;
        for pass in 0..MOST_PASSES {
            // As in successive halving, the race narrows by one factor in each of its parts.
            let progress =
                ((self.session.now() - began) / (end - began)).max(samples as f64 / RACE_SAMPLES);
            let room = 2.0 * libm::pow(widest / 2.0, 1.0 - progress.clamp(0.0, 1.0));
            let fewest = if pass < MIXING_PASSES {
                MIXING_WIDTH.max(widest as usize >> pass)
            } else {
                0
            };
            let mut contenders = self.contenders(fewest);
            contenders.truncate(room.round() as usize);
            let over = self.session.now() + self.trials.round_cost(&contenders);
            if contenders.len() < 2 || progress >= 1.0 || over > end {
                break;
            }
            samples += contenders.len();
            contenders.shuffle(&mut self.rng);
            let rounds = contenders.len().div_ceil(ROUND);
            for first in 0..rounds {
                self.round(
                    &contenders
                        .iter()
                        .copied()
                        .skip(first)
                        .step_by(rounds)
                        .collect::<Vec<_>>(),
                )?;
            }
        }
        Ok(())
    }

    /// The leader, then the trials that may be faster, the likeliest first, and `fewest` in any case.
    fn contenders(&self, fewest: usize) -> Vec<usize> {
        let Some(leader) = self.trials.leader() else {
            return Vec::new();
        };
        let others = self.trials.working().filter(|&trial| trial != leader);
        let mut rivals: Vec<(f64, usize)> = others
            .map(|trial| (self.trials.scores.proven_gap(trial, leader), trial))
            .collect();
        rivals.sort_by(|a, b| a.0.total_cmp(&b.0));
        let close = rivals.partition_point(|&(gap, _)| gap < -INDIFFERENCE);
        let all = std::iter::once(leader).chain(rivals.into_iter().map(|(_, trial)| trial));
        all.take(fewest.max(1 + close)).collect()
    }
}
