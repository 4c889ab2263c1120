//! Scores from samples that were taken in rounds, on a machine whose speed moves.
//!
//! A sample's place on its scale, which for a time is its logarithm, is
//! modelled as the trial's score plus the round's level plus noise.
//! Levels soak up the machine's speed, so only samples of one round are held against each other.

use kerntune_db::Objective;

use super::scale::Scale;
use crate::statistics::skipped_mean;

/// The noise to assume until it has been measured.
const ASSUMED_NOISE: f64 = 0.05;
const LEAST_NOISE: f64 = 0.002;
const STEPS_TO_KNOW_NOISE: usize = 6;
/// Samples further off than this many standard deviations are disturbances.
const OUTLIER: f64 = 3.5;

#[derive(Default)]
struct Entry {
    /// The round and the logarithm of each sample.
    samples: Vec<(usize, f64)>,
    score: f64,
}

struct Round {
    /// The trial and the logarithm of each sample.
    samples: Vec<(usize, f64)>,
    level: f64,
}

pub(crate) struct Scores {
    pub(super) scale: Scale,
    /// The trial and the value of each sample, and `None` at the end of each round.
    record: Vec<Option<(usize, f64)>>,
    entries: Vec<Entry>,
    rounds: Vec<Round>,
    /// How far each sample lay from the same trial's sample before.
    steps: Vec<f64>,
    /// The standard deviation of one sample's logarithm, as seen and as bounded for the fits.
    seen_noise: f64,
    noise: f64,
    steps_at_refit: usize,
}

impl Scores {
    pub(crate) fn new(objective: &Objective) -> Self {
        Self::on(Scale::new(objective))
    }

    fn on(scale: Scale) -> Self {
        Self {
            scale,
            record: Vec::new(),
            entries: Vec::new(),
            rounds: vec![Round {
                samples: Vec::new(),
                level: 0.0,
            }],
            steps: Vec::new(),
            seen_noise: ASSUMED_NOISE,
            noise: ASSUMED_NOISE,
            steps_at_refit: 0,
        }
    }

    /// Adds a sample to the present round. A trial's first sample gives it a score at once.
    pub(crate) fn push(&mut self, trial: usize, value: f64) {
        // The typical size is worked out again as the samples double.
        let needs_scale = match self.scale.is_linear() {
            true => self.record.len().is_power_of_two(),
            false => value <= 0.0,
        };
        if needs_scale {
            let values = self.record.iter().flatten().map(|&(_, value)| value);
            let scale = self.scale.linear(values.chain([value]));
            for entry in std::mem::replace(self, Self::on(scale)).record {
                match entry {
                    Some((trial, value)) => self.enter(trial, value),
                    None => self.end_round(),
                }
            }
        }
        self.enter(trial, value);
    }

    fn enter(&mut self, trial: usize, value: f64) {
        self.record.push(Some((trial, value)));
        if self.entries.len() <= trial {
            self.entries.resize_with(trial + 1, Entry::default);
        }
        let (round, log) = (self.rounds.len() - 1, self.scale.place(value));
        let before = self.entries[trial].samples.last().copied();
        self.rounds[round].samples.push((trial, log));
        self.entries[trial].samples.push((round, log));
        match before {
            Some((_, before)) => {
                self.steps.push((log - before).abs());
                self.fit_level(round);
            }
            None => self.fit_score(trial),
        }
    }

    /// Closes the present round, and revises the scores.
    pub(crate) fn end_round(&mut self) {
        self.record.push(None);
        let round = self.rounds.len() - 1;
        for index in 0..self.rounds[round].samples.len() {
            self.fit_score(self.rounds[round].samples[index].0);
        }
        // Refitting whenever the evidence has grown by an eighth keeps the total work linear.
        if self.steps.len() * 8 > self.steps_at_refit * 9 {
            self.refit();
        }
        let level = self.rounds[round].level;
        self.rounds.push(Round {
            samples: Vec::new(),
            level,
        });
    }

    fn refit(&mut self) {
        self.steps_at_refit = self.steps.len();
        // Of normal values 68% lie within one standard deviation, and a step holds two samples' noise.
        let rank = self.steps.len() * 68 / 100;
        let (_, &mut step, _) = self.steps.select_nth_unstable_by(rank, f64::total_cmp);
        let known = self.steps.len() >= STEPS_TO_KNOW_NOISE;
        self.seen_noise = (step / 2.0_f64.sqrt()).max(if known { 0.0 } else { ASSUMED_NOISE });
        self.noise = self.seen_noise.max(LEAST_NOISE);
        for _ in 0..2 {
            (0..self.rounds.len()).for_each(|round| self.fit_level(round));
            (0..self.entries.len()).for_each(|trial| self.fit_score(trial));
        }
    }

    /// A trial with one sample says nothing of the level, as its score would take up any.
    fn fit_level(&mut self, round: usize) {
        let linked = self.rounds[round]
            .samples
            .iter()
            .filter(|(trial, _)| self.count(*trial) > 1);
        let mut residuals: Vec<f64> = linked
            .map(|&(trial, log)| log - self.score(trial))
            .collect();
        if !residuals.is_empty() {
            self.rounds[round].level = skipped_mean(&mut residuals, OUTLIER * self.noise);
        }
    }

    fn fit_score(&mut self, trial: usize) {
        let samples = self.entries[trial].samples.iter();
        let mut residuals: Vec<f64> = samples
            .map(|&(round, log)| log - self.rounds[round].level)
            .collect();
        if !residuals.is_empty() {
            self.entries[trial].score = skipped_mean(&mut residuals, OUTLIER * self.noise);
        }
    }

    /// The place of a sampled trial, at one speed of the machine for all.
    pub(crate) fn score(&self, trial: usize) -> f64 {
        self.entries[trial].score
    }

    /// The value that its score stands for.
    pub(crate) fn value(&self, trial: usize) -> f64 {
        self.scale.value(self.score(trial))
    }

    /// Its score as a number above zero, for a strategy.
    pub(super) fn cost(&self, trial: usize) -> f64 {
        self.scale.cost(self.score(trial))
    }

    /// How many times better `trial` is than `other`, where values have ratios.
    pub(super) fn gain(&self, trial: usize, other: usize) -> Option<f64> {
        (!self.scale.is_linear()).then(|| libm::exp(self.score(other) - self.score(trial)))
    }

    /// How many samples a trial has.
    pub(crate) fn count(&self, trial: usize) -> usize {
        self.entries
            .get(trial)
            .map_or(0, |entry| entry.samples.len())
    }

    /// The standard deviation of the logarithm of one sample, once enough have been repeated.
    pub(super) fn measured_noise(&self) -> Option<f64> {
        (self.steps_at_refit >= STEPS_TO_KNOW_NOISE).then_some(self.noise)
    }

    /// Whether a trial's last sample lies further from the one before than noise explains.
    pub(super) fn jumped(&self, trial: usize) -> bool {
        match self.entries[trial].samples[..] {
            [.., (_, before), (_, last)] => (last - before).abs() > OUTLIER * self.noise.max(0.02),
            _ => false,
        }
    }

    /// The noise of one sample. It is zero where samples repeat exactly.
    pub(super) fn seen_noise(&self) -> f64 {
        self.seen_noise
    }

    /// How far `trial`'s score lies behind that of `other`, and the standard error of that.
    pub(super) fn gap(&self, trial: usize, other: usize) -> (f64, f64) {
        let (ours, theirs) = (self.count(trial) as f64, self.count(other) as f64);
        let error = self.seen_noise * (1.0 / ours + 1.0 / theirs).sqrt();
        (self.score(trial) - self.score(other), error)
    }

    /// How far `trial` stands behind `leader` beyond doubt. At zero or less, it may be the faster.
    pub(super) fn proven_gap(&self, trial: usize, leader: usize) -> f64 {
        const DEVIATIONS: f64 = 2.5;
        let (ours, theirs) = (self.count(trial) as f64, self.count(leader) as f64);
        let error = self.noise * (1.0 / ours + 1.0 / theirs).sqrt();
        // Real noise has heavy tails, which the first few samples can't be trusted to show.
        let fewest = ours.min(theirs);
        self.score(trial) - self.score(leader) - DEVIATIONS * error - 0.2 / (fewest * fewest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_machine_s_speed_and_an_outlier_leave_the_scores_alone() {
        let mut scores = Scores::new(&Objective::default());
        for round in 0..24 {
            let slowdown = [1.0, 2.0, 1.5][round / 8];
            scores.push(0, 10.0 * slowdown);
            // The second trial joins while the machine is slow.
            if round > 8 {
                scores.push(1, 8.0 * slowdown * if round == 20 { 5.0 } else { 1.0 });
            }
            scores.end_round();
        }
        let ratio = (scores.score(1) - scores.score(0)).exp();
        assert!((ratio - 0.8).abs() < 1e-6, "{ratio}");
    }
}
