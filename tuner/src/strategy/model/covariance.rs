//! How alike two schedules are expected to be, and how that is learned from the trials.

use super::features::Kind;

/// How many schedules are handled side by side. Sums run along a lane, never across lanes, so
/// that they vectorise and give the same bits on every machine.
pub(super) const LANES: usize = 32;
pub(super) type Lanes = [f32; LANES];

/// The variance of the level that all schedules share.
const LEVEL: f32 = 1.0;
/// The variances expected of the part that varies smoothly, and of the noise.
const SIGNAL: f32 = 1.5;
const NOISE: f32 = 0.04;
/// The least that a parameter can be.
const LEAST: f32 = 1e-3;

/// A positive parameter with a log-normal prior, whose logarithm has a standard deviation of 1.
#[derive(Clone, Copy)]
struct Parameter {
    value: f32,
    median: f32,
}

impl Parameter {
    fn new(median: f32) -> Self {
        Parameter {
            value: median,
            median,
        }
    }
}

/// `signal × decay(Σ weight × distance) + Σ slope variance × a × b + LEVEL`, and noise.
#[derive(Clone)]
pub(super) struct Covariance {
    kinds: Vec<Kind>,
    /// Each feature's weight, then the signal and the noise.
    parameters: Vec<Parameter>,
    slopes: Vec<f32>,
}

/// `exp(-distance)` as `(1 + distance / 32)^-32`, which vectorises and is a covariance too.
/// The second number is its rate of fall.
fn decay(distance: f32) -> (f32, f32) {
    let root = 1.0 / (1.0 + distance / 32.0);
    ((0..5).fold(root, |power, _| power * power), root)
}

/// Mostly the square, so that a trend carries on, and a little of the gap itself, so that a step can be learned.
fn distance(a: f32, b: f32) -> f32 {
    let apart = (a - b).abs();
    let apart = if apart < 1.0 { apart } else { 1.0 };
    apart * (0.25 + 0.75 * apart)
}

impl Covariance {
    pub(super) fn new(kinds: Vec<Kind>) -> Self {
        // However many knobs there are, opposite corners of the space are about one unit apart.
        let knobs = kinds
            .iter()
            .filter(|kind| matches!(kind, Kind::Place | Kind::Word))
            .count()
            .max(1) as f32;
        let (weights, slopes): (Vec<f32>, Vec<f32>) = (kinds.iter())
            .map(|kind| match kind {
                Kind::Place => (1.5 / knobs, 4.0 / knobs),
                Kind::Identity => (0.15 / knobs, 0.0),
                Kind::Word => (0.75 / knobs, 0.0),
                Kind::PowerOfTwo => (0.75 / knobs, 6.0 / knobs),
                Kind::Block => (LEAST, 0.5 / knobs),
                Kind::Volume => (LEAST, 4.0 / knobs),
                Kind::Prior => (0.2, 8.0),
            })
            .unzip();
        let parameters = weights
            .into_iter()
            .chain([SIGNAL, NOISE])
            .map(Parameter::new)
            .collect();
        Covariance {
            kinds,
            parameters,
            slopes,
        }
    }

    /// Moves halfway to the weights that another covariance has learned for the first features.
    pub(super) fn learn_from(&mut self, other: &Covariance) {
        for (own, learned) in self.parameters.iter_mut().zip(other.weights()) {
            *own = Parameter::new((own.median * learned.value).sqrt());
        }
    }

    fn weights(&self) -> &[Parameter] {
        &self.parameters[..self.kinds.len()]
    }

    fn signal(&self) -> f32 {
        self.parameters[self.kinds.len()].value
    }

    pub(super) fn noise(&self) -> f32 {
        self.parameters[self.kinds.len() + 1].value
    }

    /// The score expected of a schedule before any trial. Hardware tends to favour powers of two and
    /// blocks of a middling size, and another device tends to agree; trials overrule each.
    pub(super) fn trend(&self, features: &[f32]) -> f32 {
        let priors = self
            .kinds
            .iter()
            .filter(|kind| **kind == Kind::Prior)
            .count() as f32;
        let slope = |kind: &Kind| match kind {
            Kind::PowerOfTwo => 0.5,
            Kind::Block => 1.0,
            Kind::Prior => 4.0 / priors,
            Kind::Place | Kind::Identity | Kind::Word | Kind::Volume => 0.0,
        };
        self.kinds
            .iter()
            .zip(features)
            .map(|(kind, feature)| slope(kind) * feature)
            .sum()
    }

    pub(super) fn variance(&self, features: &[f32]) -> f32 {
        let linear = self
            .slopes
            .iter()
            .zip(features)
            .map(|(slope, feature)| slope * feature * feature);
        self.signal() + LEVEL + linear.sum::<f32>()
    }

    /// The covariance of one schedule with each of a block of others.
    pub(super) fn between(&self, one: &[f32], others: &[Lanes]) -> Lanes {
        let mut sum = [0.0; LANES];
        for ((weight, &own), other) in self.weights().iter().zip(one).zip(others) {
            for lane in 0..LANES {
                sum[lane] += weight.value * distance(own, other[lane]);
            }
        }
        let signal = self.signal();
        let mut covariance = sum.map(|sum| signal * decay(sum).0 + LEVEL);
        for ((&slope, &own), other) in self.slopes.iter().zip(one).zip(others) {
            if slope > 0.0 {
                for lane in 0..LANES {
                    covariance[lane] += slope * own * other[lane];
                }
            }
        }
        covariance
    }

    /// Moves the parameters towards the most probable ones, given the scores of some schedules in
    /// each output.
    ///
    /// Each has a step of its own, which grows while its gradient keeps its sign (Rprop).
    pub(super) fn fit(&mut self, features: &[&[f32]], outputs: &[Vec<f32>], steps: usize) {
        let residual = |(features, score): (&&[f32], &f32)| f64::from(score - self.trend(features));
        let residuals = |scores: &Vec<f32>| features.iter().zip(scores).map(residual).collect();
        let residuals: Vec<Vec<f64>> = outputs.iter().map(residuals).collect();
        let mut moves = vec![0.0f32; self.parameters.len()];
        for _ in 0..steps {
            let gradient = self.gradient(features, &residuals);
            for ((parameter, likelihood), last) in
                self.parameters.iter_mut().zip(gradient).zip(&mut moves)
            {
                let slope = likelihood - libm::logf(parameter.value / parameter.median);
                let size = match slope * *last {
                    agreement if agreement > 0.0 => last.abs() * 1.2,
                    agreement if agreement < 0.0 => last.abs() * 0.5,
                    _ => 0.3,
                };
                *last = size.copysign(slope);
                parameter.value = (parameter.value * libm::expf(*last)).clamp(LEAST, 1e2);
            }
        }
    }

    /// The gradient of the log marginal likelihood in the logarithm of each parameter.
    fn gradient(&self, features: &[&[f32]], residuals: &[Vec<f64>]) -> Vec<f32> {
        let (n, count) = (features.len(), self.kinds.len());
        let mut matrix = vec![0.0; n * n];
        let mut shapes = Vec::with_capacity(n * n / 2 + n);
        for (i, a) in features.iter().enumerate() {
            for (j, b) in features[..=i].iter().enumerate() {
                let (mut sum, mut linear) = (0.0, LEVEL);
                for f in 0..count {
                    sum += self.parameters[f].value * distance(a[f], b[f]);
                    linear += self.slopes[f] * a[f] * b[f];
                }
                let shape = decay(sum);
                shapes.push(shape);
                matrix[i * n + j] = f64::from(self.signal() * shape.0 + linear);
            }
            matrix[i * n + i] += f64::from(self.noise());
        }
        invert(&mut matrix, n);
        let entry = |i: usize, j: usize| matrix[i.max(j) * n + i.min(j)];
        let solve = |residuals: &Vec<f64>| {
            (0..n)
                .map(|i| (0..n).map(|j| entry(i, j) * residuals[j]).sum())
                .collect()
        };
        let solved: Vec<Vec<f64>> = residuals.iter().map(solve).collect();
        let mut gradient = vec![0.0; count + 2];
        let pairs = (0..n).flat_map(|i| (0..=i).map(move |j| (i, j)));
        for ((i, j), (shape, falloff)) in pairs.zip(shapes) {
            let pulls = solved
                .iter()
                .map(|solved| solved[i] * solved[j] - matrix[i * n + j]);
            let pull = pulls.sum::<f64>() as f32;
            if i == j {
                gradient[count] += 0.5 * pull;
                gradient[count + 1] += 0.5 * pull;
                continue;
            }
            gradient[count] += pull * shape;
            let scale = pull * self.signal() * shape * falloff;
            for ((sum, &a), &b) in gradient.iter_mut().zip(features[i]).zip(features[j]) {
                *sum -= scale * distance(a, b);
            }
        }
        gradient
            .iter()
            .zip(&self.parameters)
            .map(|(sum, parameter)| sum * parameter.value)
            .collect()
    }
}

/// Inverts a positive definite matrix, of which the lower triangle is stored, by sweeping each
/// pivot in turn.
fn invert(matrix: &mut [f64], n: usize) {
    for pivot in 0..n {
        let at = |i: usize| i.max(pivot) * n + i.min(pivot);
        let column: Vec<f64> = (0..n).map(|i| matrix[at(i)]).collect();
        for (i, row) in matrix.chunks_exact_mut(n).enumerate() {
            let factor = column[i] / column[pivot];
            row[..=i]
                .iter_mut()
                .zip(&column)
                .for_each(|(entry, other)| *entry -= factor * other);
        }
        (0..n).for_each(|i| matrix[at(i)] = column[i] / column[pivot]);
        matrix[at(pivot)] = -1.0 / column[pivot];
    }
    matrix.iter_mut().for_each(|entry| *entry = -*entry);
}
