//! Which of very many knobs matter. A score is taken for a sum of an effect of each knob and each pair
//! of knobs, most of which are zero, and Gibbs sampling draws the effects that the trials make likely.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::score::normal_quantile;

/// The most groups that a knob's values are put in.
pub(super) const BINS: usize = 6;
/// The variance that is expected of the noise and of an effect, and the trials that this counts as.
const USUAL_VARIANCE: f32 = 0.1;
const USUAL_WEIGHT: f32 = 4.0;
/// How much of a knob's relevance outlasts a sweep.
const MEMORY: f32 = 0.9;
/// How many pairs of knobs that both matter are looked at in a sweep, and the odds that one interacts.
const PAIRS_A_SWEEP: usize = 32;
const PAIR_ODDS: f32 = 0.15;

/// For each knob, each trial's bin, and whether that is in the upper half of the bins.
pub(super) struct Binned {
    pub(super) bins: Vec<Vec<u8>>,
    pub(super) halves: Vec<Vec<u8>>,
}

impl Binned {
    /// A pair has two bins: its knobs are in the same half, or not.
    fn of_pair(&self, [a, b]: [usize; 2]) -> Vec<u8> {
        self.halves[a]
            .iter()
            .zip(&self.halves[b])
            .map(|(a, b)| a ^ b)
            .collect()
    }
}

#[derive(Clone, Default)]
pub(super) struct Effect {
    /// What each bin adds to the score in the present draw, unless the knob has no effect in it.
    pub(super) of_bins: Option<[f32; BINS]>,
    /// The variance that it has explained in the latest draws.
    pub(super) relevance: f32,
}

pub(super) struct Screen {
    pub(super) effects: Vec<Effect>,
    /// Those that have an effect in the present draw.
    pub(super) pairs: BTreeMap<[usize; 2], Effect>,
}

/// The count and the mean of the residuals in each bin.
struct Tally([(f32, f32); BINS]);

impl Tally {
    fn new(bins: &[u8], residuals: &[f32]) -> Self {
        let mut sums = [(0.0, 0.0); BINS];
        for (&bin, residual) in bins.iter().zip(residuals) {
            let (count, sum) = &mut sums[usize::from(bin)];
            (*count, *sum) = (*count + 1.0, *sum + residual);
        }
        Self(sums.map(|(count, sum): (f32, f32)| (count, sum / count.max(1.0))))
    }

    /// The common level and the logarithm of the evidence, if effects have the variance `spread`.
    fn fit(&self, noise: f32, spread: f32) -> (f32, f32) {
        let filled = self.0.iter().filter(|(count, _)| *count > 0.0);
        let weighted = || {
            filled
                .clone()
                .map(|&(count, mean)| (1.0 / (noise / count + spread), mean))
        };
        let total: f32 = weighted().map(|(weight, _)| weight).sum();
        let level = weighted().map(|(weight, mean)| weight * mean).sum::<f32>() / total;
        let misfit: f32 = weighted()
            .map(|(weight, mean)| weight * (mean - level) * (mean - level))
            .sum();
        let volume: f64 = weighted().map(|(weight, _)| f64::from(weight)).product();
        (
            level,
            0.5 * (libm::log(volume / f64::from(total)) as f32 - misfit),
        )
    }
}

/// The mean square of the values, drawn towards the usual one while they are few.
fn variance(values: impl Iterator<Item = f32>) -> f32 {
    let start = (USUAL_WEIGHT * USUAL_VARIANCE, USUAL_WEIGHT);
    let (sum, count) = values.fold(start, |(sum, count), value| {
        (sum + value * value, count + 1.0)
    });
    sum / count
}

impl Effect {
    fn add_to(&self, residuals: &mut [f32], bins: &[u8], sign: f32) {
        if let Some(effects) = &self.of_bins {
            for (residual, &bin) in residuals.iter_mut().zip(bins) {
                *residual += sign * effects[usize::from(bin)];
            }
        }
    }

    /// Draws it anew, given the others, and returns the variance that it is likely to explain.
    fn redraw(&mut self, bins: &[u8], sweep: &mut Sweep, odds: f32) -> f32 {
        let Sweep {
            residuals,
            noise,
            spread,
            rng,
        } = sweep;
        let (noise, spread) = (*noise, *spread);
        self.add_to(residuals, bins, 1.0);
        let tally = Tally::new(bins, residuals);
        let ((level, with), (_, without)) = (tally.fit(noise, spread), tally.fit(noise, 0.0));
        let chance = 1.0 / (1.0 + libm::expf(without - with) / odds);
        let posteriors = tally.0.map(|(count, mean)| {
            let trust = spread * count / (spread * count + noise);
            (trust * (mean - level), spread * (1.0 - trust))
        });
        self.of_bins = (rng.random::<f32>() < chance).then(|| {
            posteriors
                .map(|(mean, variance)| mean + variance.sqrt() * normal_quantile(rng.random()))
        });
        self.add_to(residuals, bins, -1.0);
        chance * posteriors.iter().map(|(mean, _)| mean * mean).sum::<f32>()
    }
}

/// What the effects of one sweep share.
struct Sweep<'a> {
    residuals: Vec<f32>,
    noise: f32,
    spread: f32,
    rng: &'a mut ChaCha8Rng,
}

impl Screen {
    pub(super) fn new(knobs: usize) -> Self {
        Self {
            effects: vec![Effect::default(); knobs],
            pairs: BTreeMap::new(),
        }
    }

    /// The knobs that have an effect in the present draw, alone or in a pair.
    pub(super) fn active(&self) -> Vec<usize> {
        let alone = (0..self.effects.len()).filter(|&knob| self.effects[knob].of_bins.is_some());
        let mut knobs: Vec<usize> = alone.chain(self.pairs.keys().flatten().copied()).collect();
        knobs.sort_unstable();
        knobs.dedup();
        knobs
    }

    /// Draws each knob's effect anew, and those of some pairs.
    pub(super) fn sweep(&mut self, binned: &Binned, scores: &[f32], rng: &mut ChaCha8Rng) {
        let mut residuals = scores.to_vec();
        for (effect, bins) in self.effects.iter().zip(&binned.bins) {
            effect.add_to(&mut residuals, bins, -1.0);
        }
        for (&pair, effect) in &self.pairs {
            effect.add_to(&mut residuals, &binned.of_pair(pair), -1.0);
        }
        let mean = residuals.iter().sum::<f32>() / residuals.len() as f32;
        let noise = variance(residuals.iter().map(|residual| residual - mean));
        let drawn = self
            .effects
            .iter()
            .chain(self.pairs.values())
            .filter_map(|effect| effect.of_bins);
        let mut sweep = Sweep {
            residuals,
            noise,
            spread: variance(drawn.flatten()),
            rng,
        };
        // A few knobs are expected to matter, and more once the trials have shown that.
        let (active, knobs) = (self.active(), self.effects.len());
        let odds = (active.len() as f32 + 8.0) / (2 * knobs - active.len()) as f32;
        for (effect, bins) in self.effects.iter_mut().zip(&binned.bins) {
            let explained = effect.redraw(bins, &mut sweep, odds);
            effect.relevance = MEMORY * effect.relevance + (1.0 - MEMORY) * explained;
        }

        // One active knob meets all others, which finds a knob that matters only beside it.
        let mut pairs: Vec<[usize; 2]> = self.pairs.keys().copied().collect();
        let mut any = || active.choose(sweep.rng).copied();
        pairs.extend(
            any()
                .into_iter()
                .flat_map(|a| (0..knobs).map(move |b| [a, b])),
        );
        pairs.extend((0..PAIRS_A_SWEEP).filter_map(|_| Some([any()?, any()?])));
        for [a, b] in pairs.into_iter().filter(|[a, b]| a != b) {
            let pair = [a.min(b), a.max(b)];
            let are_active = pair.iter().all(|knob| active.binary_search(knob).is_ok());
            let usual = PAIR_ODDS * (10.0 / active.len() as f32).min(1.0);
            let mut effect = self.pairs.remove(&pair).unwrap_or_default();
            let explained = effect.redraw(
                &binned.of_pair(pair),
                &mut sweep,
                if are_active {
                    usual
                } else {
                    usual * odds * 0.3
                },
            );
            if effect.of_bins.is_some() {
                self.pairs.insert(pair, effect);
                pair.iter()
                    .for_each(|&knob| self.effects[knob].relevance += (1.0 - MEMORY) * explained);
            }
        }
    }
}
