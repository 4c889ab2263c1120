//! A Gaussian process over a list of candidates, updated a trial at a time.
//!
//! Each candidate keeps its covariances with the trials, already solved against their Cholesky
//! factor. One more trial then costs one pass over the candidates, and so do new scores for all.

use super::covariance::{Covariance, LANES, Lanes};

pub(super) struct Posterior {
    covariance: Covariance,
    trials: Vec<Trial>,
    blocks: Vec<Block>,
    len: usize,
}

/// A row of the Cholesky factor.
struct Trial {
    features: Vec<f32>,
    row: Vec<f32>,
    diagonal: f32,
}

#[derive(Default)]
struct Block {
    features: Vec<Lanes>,
    trend: Lanes,
    variance_before: Lanes,
    /// An entry for each trial that the block has caught up with.
    solved: Vec<Lanes>,
    /// The variance that those trials explain.
    explained: Lanes,
}

/// `start + Σ weight × row`
fn combine(mut start: Lanes, weights: &[f32], rows: &[Lanes]) -> Lanes {
    for (weight, row) in weights.iter().zip(rows) {
        for lane in 0..LANES {
            start[lane] += weight * row[lane];
        }
    }
    start
}

impl Block {
    fn catch_up(&mut self, covariance: &Covariance, trials: &[Trial]) {
        for trial in &trials[self.solved.len()..] {
            let known = combine([0.0; LANES], &trial.row, &self.solved);
            let mut entry = covariance.between(&trial.features, &self.features);
            for lane in 0..LANES {
                entry[lane] = (entry[lane] - known[lane]) / trial.diagonal;
                self.explained[lane] += entry[lane] * entry[lane];
            }
            self.solved.push(entry);
        }
    }

    fn variance(&self, lane: usize) -> f32 {
        (self.variance_before[lane] - self.explained[lane]).max(1e-6)
    }
}

impl Posterior {
    pub(super) fn new(covariance: Covariance) -> Self {
        Posterior {
            covariance,
            trials: Vec::new(),
            blocks: Vec::new(),
            len: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Adds a candidate. They are numbered from 0.
    pub(super) fn push(&mut self, features: &[f32]) {
        let (index, lane) = (self.len / LANES, self.len % LANES);
        if lane == 0 {
            self.blocks.push(Block {
                features: vec![[0.0; LANES]; features.len()],
                ..Block::default()
            });
        }
        let block = &mut self.blocks[index];
        block
            .features
            .iter_mut()
            .zip(features)
            .for_each(|(lanes, feature)| lanes[lane] = *feature);
        block.trend[lane] = self.covariance.trend(features);
        block.variance_before[lane] = self.covariance.variance(features);
        if !block.solved.is_empty() {
            block.solved.clear();
            block.explained = [0.0; LANES];
        }
        self.len += 1;
    }

    /// Makes a candidate the next trial, whose score has `doubt` as a variance besides the noise.
    pub(super) fn observe(&mut self, candidate: usize, doubt: f32) {
        let (block, lane) = (&mut self.blocks[candidate / LANES], candidate % LANES);
        block.catch_up(&self.covariance, &self.trials);
        self.trials.push(Trial {
            features: block.features.iter().map(|lanes| lanes[lane]).collect(),
            row: block.solved.iter().map(|lanes| lanes[lane]).collect(),
            diagonal: (block.variance(lane) + self.covariance.noise() + doubt).sqrt(),
        });
    }

    /// How far each trial's score lies from what the trials before it foretold, in standard
    /// deviations. A trial with no score yet is taken to come out as foretold.
    pub(super) fn surprises(&self, scores: impl IntoIterator<Item = Option<f32>>) -> Vec<f32> {
        let mut surprises: Vec<f32> = Vec::with_capacity(self.trials.len());
        for (trial, score) in self.trials.iter().zip(scores) {
            let known: f32 = trial.row.iter().zip(&surprises).map(|(a, b)| a * b).sum();
            let foretold = self.covariance.trend(&trial.features) + known;
            surprises.push(score.map_or(0.0, |score| (score - foretold) / trial.diagonal));
        }
        surprises
    }

    /// The mean and the standard deviation of each candidate's score, from candidate `first` on.
    pub(super) fn predict(&mut self, surprises: &[f32], first: usize) -> Vec<(f32, f32)> {
        let mut all = Vec::with_capacity(self.len - first + 2 * LANES);
        for block in &mut self.blocks[first / LANES..] {
            block.catch_up(&self.covariance, &self.trials);
            let mean = combine(block.trend, surprises, &block.solved);
            all.extend((0..LANES).map(|lane| (mean[lane], block.variance(lane).sqrt())));
        }
        all.drain(..first % LANES);
        all.truncate(self.len - first);
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::strategy::model::features::Kind;

    #[test]
    fn it_agrees_with_the_textbook_formula_for_two_trials() {
        let covariance = Covariance::new(vec![Kind::Place]);
        let k = |a: f32, b: f32| covariance.between(&[a], &[[b; LANES]])[0];
        let places: Vec<f32> = (0..40).map(|step| step as f32 / 40.0 - 0.5).collect();
        let mut posterior = Posterior::new(covariance.clone());
        places.iter().for_each(|place| posterior.push(&[*place]));
        posterior.observe(35, 0.0);
        posterior.observe(2, 0.0);
        let (p, q) = (places[35], places[2]);
        let (a, b, d) = (
            k(p, p) + covariance.noise(),
            k(p, q),
            k(q, q) + covariance.noise(),
        );
        let solve = |u: f32, v: f32| {
            (
                (d * u - b * v) / (a * d - b * b),
                (a * v - b * u) / (a * d - b * b),
            )
        };
        let surprises = posterior.surprises([Some(1.0), Some(-2.0)]);
        for (&x, (mean, deviation)) in places[3..].iter().zip(posterior.predict(&surprises, 3)) {
            let (u, v) = solve(k(x, p), k(x, q));
            assert!((mean - (u - 2.0 * v)).abs() < 1e-4);
            assert!((deviation * deviation - (k(x, x) - u * k(x, p) - v * k(x, q))).abs() < 1e-4);
        }
    }
}
