//! Breaks ties alike on every machine and seed: of the schedules that samples can't tell from the
//! fastest, the one that comes first in a fixed order challenges the default.

use kerntune_space::Schedule;

use super::state::Search;
use super::trials::DEFAULT;
use crate::session::Halt;
use crate::statistics::FEWEST_SAMPLES;

/// The most samples that breaking ties takes, and the most that one schedule needs in all.
const TIE_SAMPLES: usize = 4800;
const ENOUGH_SAMPLES: usize = 1000;
/// A gap is known well enough at this standard error.
const PRECISION: f64 = 0.0025;
/// The standard errors by which a schedule must be behind to be no tie: while its samples still
/// come in and each is one more look, and after that.
const EARLY_DEVIATIONS: f64 = 3.5;
const DEVIATIONS: f64 = 2.3;
/// A gap this small is a tie wherever samples vary at all, and one this wide never is.
const NARROW: f64 = 0.0075;
const WIDE: f64 = 0.015;
/// How many schedules are sampled beside the fastest.
const RIVALS: usize = 3;
/// The most schedules that are tried only because they would win a tie.
const MOST_VARIANTS: usize = 64;

impl Search<'_, '_> {
    /// The first of the schedules that tie with the leader, as far as can be told by `end`.
    pub(super) fn break_ties(&mut self, end: f64) -> Result<Option<usize>, Halt> {
        let (leader, mut order) = (self.trials.leader(), self.tie_order());
        let Some(mut fastest) = leader.filter(|leader| order.contains(leader)) else {
            return Ok(leader);
        };
        let (mut samples, most_trials) = (0, self.trials.len() + MOST_VARIANTS);
        while samples < TIE_SAMPLES {
            let (mut round, settled) = self.open_ties(&order, fastest);
            if round.is_empty() {
                let size = (most_trials - self.trials.len()).min(self.trials_left());
                let batch = self.variants(settled, size.min(self.session.limits().jobs));
                if batch.is_empty() || self.session.now() + self.batch_time > end {
                    break;
                }
                self.try_out(batch)?;
                order = self.tie_order();
                continue;
            }
            round.push(fastest);
            if self.session.now() + self.trials.round_cost(&round) > end {
                break;
            }
            samples += round.len();
            self.round(&round)?;
            if !self.trials.works(fastest) {
                return Ok(self.trials.leader());
            }
            let is_faster =
                |&trial: &usize| self.trials.works(trial) && self.is_behind(fastest, trial);
            fastest = round.iter().copied().find(is_faster).unwrap_or(fastest);
        }
        let mut earlier = self.earlier(&order, fastest);
        Ok(earlier
            .find(|&trial| self.is_tie(trial, fastest))
            .or(Some(fastest)))
    }

    /// The trials in the order of their right to a tie, less those that have it in the final.
    fn tie_order(&self) -> Vec<usize> {
        let stored = self.stored();
        let others = self
            .trials
            .working()
            .filter(|&trial| trial != DEFAULT && Some(trial) != stored);
        let mut order: Vec<usize> = others.collect();
        order.sort_by_key(|&trial| &self.trials[trial].ranks);
        order
    }

    /// The trials that would win a tie with `fastest`, and may be one.
    fn earlier(&self, order: &[usize], fastest: usize) -> impl Iterator<Item = usize> {
        let earlier = order
            .iter()
            .copied()
            .take_while(move |&trial| trial != fastest);
        earlier.filter(move |&trial| self.trials.works(trial) && !self.is_behind(trial, fastest))
    }

    /// The next trials that need samples, and the one that wins if there are none.
    fn open_ties(&self, order: &[usize], fastest: usize) -> (Vec<usize>, usize) {
        let mut open = Vec::new();
        for trial in self.earlier(order, fastest) {
            let count = self.trials.scores.count(trial);
            let (_, error) = self.trials.scores.gap(trial, fastest);
            if count < FEWEST_SAMPLES || (error > PRECISION && count < ENOUGH_SAMPLES) {
                open.push(trial);
            } else if self.is_tie(trial, fastest) {
                return (open, trial);
            }
            if open.len() == RIVALS {
                break;
            }
        }
        (open, fastest)
    }

    fn is_behind(&self, trial: usize, other: usize) -> bool {
        let scores = &self.trials.scores;
        let (gap, error) = scores.gap(trial, other);
        // Real noise has heavy tails, which the first few samples can't be trusted to show.
        let fewest = scores.count(trial).min(scores.count(other)) as f64;
        gap > NARROW.max(EARLY_DEVIATIONS * error) + 0.2 / (fewest * fewest)
    }

    fn is_tie(&self, trial: usize, fastest: usize) -> bool {
        const ROUNDING: f64 = 1e-9;
        let scores = &self.trials.scores;
        let (gap, error) = scores.gap(trial, fastest);
        let reach = (DEVIATIONS * error).clamp(NARROW.min(scores.seen_noise()), WIDE);
        gap.abs() < ROUNDING || (gap < reach && scores.count(trial) >= FEWEST_SAMPLES)
    }

    /// Up to `size` untried schedules that differ from a trial in one knob, and would win a tie
    /// with it. Without them, a knob that changes nothing would keep whatever value was drawn.
    fn variants(&self, trial: usize, size: usize) -> Vec<Schedule> {
        const FEW: usize = 6;
        let (space, trial) = (&self.task.space, &self.trials[trial]);
        let knobs = space.knobs().iter().zip(space.default_schedule().iter());
        let changes = knobs.zip(&trial.ranks).filter(|(_, rank)| **rank > 0);
        let variants = changes.flat_map(|((knob, (name, default)), &rank)| {
            let before = &knob.values()[..rank as usize - 1];
            // Of many values a few are tried, ever nearer, which finds where a plateau starts.
            let steps = (0..usize::BITS)
                .map(|shift| before.len() >> shift)
                .take_while(|&back| back > 0);
            let positions: Vec<usize> = match before.len() {
                ..=FEW => (0..before.len()).collect(),
                count => steps.map(|back| count - back).collect(),
            };
            let values = positions.into_iter().map(|position| &before[position]);
            let values =
                std::iter::once(default).chain(values.filter(move |value| *value != default));
            values.filter_map(move |value| {
                space
                    .validate(&trial.schedule.clone().with(name, value))
                    .ok()
            })
        });
        variants
            .filter(|variant| self.trials.number(variant).is_none())
            .take(size)
            .collect()
    }
}
