//! Costs as scores that a Gaussian process can model, and what a trial is expected to gain.

use std::f32::consts::{FRAC_1_SQRT_2, TAU};
use std::sync::LazyLock;

pub(super) fn normal_below(z: f32) -> f32 {
    0.5 * libm::erfcf(-z * FRAC_1_SQRT_2)
}

fn normal_density(z: f32) -> f32 {
    libm::expf(-0.5 * z * z) / TAU.sqrt()
}

/// Tukey's lambda approximation, which is within 0.02 of it for shares from 0.001 to 0.999.
pub(super) fn normal_quantile(share: f32) -> f32 {
    4.91 * (libm::powf(share, 0.14) - libm::powf(1.0 - share, 0.14))
}

/// The normal scores of the ranks: the cheapest scores highest, and failures lowest. Ranks make
/// the model blind to the unit, and to a schedule that is a thousand times slower than the rest.
pub(super) fn scores(costs: &[Option<f64>]) -> Vec<f32> {
    let cost = |index: usize| costs[index].unwrap_or(f64::INFINITY);
    let mut order: Vec<usize> = (0..costs.len()).collect();
    order.sort_by(|&a, &b| cost(b).total_cmp(&cost(a)));
    let mut scores = vec![0.0; costs.len()];
    let mut worse = 0;
    for tied in order.chunk_by(|&a, &b| cost(a) == cost(b)) {
        let share = (worse as f32 + 0.5 * tied.len() as f32) / costs.len() as f32;
        let z = normal_quantile(share);
        tied.iter().for_each(|&index| scores[index] = z);
        worse += tied.len();
    }
    scores
}

/// Half the scores of the ranks, and half how near each cost is to the best, which tells a great
/// lead from a narrow one. Costs of both signs have only their ranks.
pub(super) fn weighed_scores(costs: &[Option<f64>]) -> Vec<f32> {
    let (ranks, known) = (scores(costs), || costs.iter().flatten().copied());
    let (best, worst) = (
        known().fold(f64::MAX, f64::min),
        known().fold(f64::MIN, f64::max),
    );
    if best >= worst || (best <= 0.0 && worst >= 0.0) {
        return ranks;
    }
    let nearness = |cost: &Option<f64>| {
        let cost = cost.unwrap_or(worst);
        (best / cost).min(cost / best)
    };
    let count = costs.len() as f64;
    let mean = costs.iter().map(nearness).sum::<f64>() / count;
    let squares = costs
        .iter()
        .map(|cost| (nearness(cost) - mean) * (nearness(cost) - mean));
    let deviation = (squares.sum::<f64>() / count).sqrt().max(f64::MIN_POSITIVE);
    let weighed =
        |(cost, rank): (_, f32)| f32::midpoint(rank, ((nearness(cost) - mean) / deviation) as f32);
    costs.iter().zip(ranks).map(weighed).collect()
}

/// The expected improvement of a normal score that lies `lead` above the best, on average.
pub(super) fn expected_improvement(lead: f32, deviation: f32) -> f32 {
    const REACH: f32 = 8.0;
    const PER_UNIT: f32 = 32.0;
    // It is needed for every candidate at every trial, so it is read from a table.
    static TABLE: LazyLock<Vec<f32>> = LazyLock::new(|| {
        let z = (0..=(2.0 * REACH * PER_UNIT) as usize).map(|step| step as f32 / PER_UNIT - REACH);
        z.map(|z| z * normal_below(z) + normal_density(z)).collect()
    });
    let place = (lead / deviation + REACH) * PER_UNIT;
    if place <= 0.0 {
        return deviation * TABLE[0] / (1.0 - place);
    }
    match TABLE.get(place as usize..place as usize + 2) {
        Some(&[low, high]) => deviation * (low + (high - low) * (place - place as usize as f32)),
        _ => lead,
    }
}
