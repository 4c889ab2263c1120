//! What a trial is worth: the volume that it is expected to add to the Pareto front, times its
//! chance of meeting the requirements. For one objective, that volume is the expected improvement.

use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::score::{expected_improvement, normal_below, scores, weighed_scores};
use crate::strategy::interface::Observation;

/// About the most cells that the region beyond the front is cut into.
const MOST_CELLS: f32 = 64.0;
/// How far behind the front's worst score in an objective a trade-off still counts.
const REACH: f32 = 0.2;

/// The lowest and the highest score in each objective.
type Cell = Vec<(f32, f32)>;

pub(super) struct Goal {
    /// What the process models, for each trial: the scores in each objective, then in each requirement.
    pub(super) outputs: Vec<Vec<f32>>,
    /// The trials that meet the requirements, and that no other such trial beats in every objective.
    pub(super) front: Vec<usize>,
    objectives: usize,
    /// The score from which each requirement is met.
    thresholds: Vec<f32>,
    /// The region that no trial of the front beats.
    cells: Vec<Cell>,
}

impl Goal {
    /// `first` has the scores in the first objective.
    pub(super) fn new(history: &[Observation], first: &[f32], rng: &mut ChaCha8Rng) -> Self {
        let columns = |of: fn(&Observation) -> &[f64],
                       sign: f64,
                       scores: fn(&[Option<f64>]) -> Vec<f32>| {
            let count = history.iter().map(|seen| of(seen).len()).max().unwrap_or(0);
            (0..count).map(move |at| {
                let cost =
                    |seen: &Observation| seen.cost.and(of(seen).get(at)).map(|value| sign * value);
                scores(&history.iter().map(cost).collect::<Vec<_>>())
            })
        };
        let mut outputs = vec![first.to_vec()];
        outputs.extend(columns(|seen| &seen.further_costs, 1.0, weighed_scores));
        let objectives = outputs.len();
        outputs.extend(columns(|seen| &seen.margins, -1.0, scores));
        let thresholds = outputs[objectives..].iter().enumerate();
        let thresholds = thresholds
            .map(|(at, scores)| threshold(history, at, scores))
            .collect();

        let point = |trial: usize| {
            outputs[..objectives]
                .iter()
                .map(move |scores| scores[trial])
        };
        let covers = |a: usize, b: usize| point(a).zip(point(b)).all(|(a, b)| a >= b);
        let mut front: Vec<usize> = Vec::new();
        for (trial, seen) in history.iter().enumerate().rev() {
            let is_met = seen.margins.iter().all(|margin| *margin > 0.0);
            let counts = outputs.len() == 1 || (is_met && seen.cost.is_some());
            if counts && !front.iter().any(|&other| covers(other, trial)) {
                front.retain(|&other| !covers(trial, other));
                front.push(trial);
            }
        }
        front.shuffle(rng);
        let most = libm::powf(MOST_CELLS, 1.0 / (objectives - 1).max(1) as f32) as usize;
        let points = front.iter().take(most).map(|&trial| point(trial).collect());
        let points: Vec<Vec<f32>> = points.collect();
        let worst = |at: usize| {
            points
                .iter()
                .map(|point| point[at])
                .fold(f32::MAX, f32::min)
        };
        let floor: Vec<f32> = (0..objectives).map(|at| worst(at) - REACH).collect();
        Self {
            cells: cells(points.iter().map(Vec::as_slice).collect(), &floor),
            outputs,
            front,
            objectives,
            thresholds,
        }
    }

    /// The factor on the process's deviations. The longer nothing has been gained, the less it is
    /// trusted to know the rest. With several objectives, it would fill each front before the next.
    pub(super) fn daring(&self) -> f32 {
        let trials = self.outputs[0].len();
        let idle = self.front.iter().max().map_or(0, |last| trials - last - 1);
        let least = if self.objectives > 1 { 1.5 } else { 1.0 };
        (least + 0.03 * idle as f32).min(2.5)
    }

    /// Each trial's best score in any objective.
    pub(super) fn merits(&self) -> Vec<f32> {
        let best = |trial: usize| {
            self.outputs[..self.objectives]
                .iter()
                .map(|scores| scores[trial])
                .fold(f32::MIN, f32::max)
        };
        (0..self.outputs[0].len()).map(best).collect()
    }

    /// The worth of a candidate with this predicted mean of each output, and this deviation in all.
    pub(super) fn promise(&self, mean: impl Fn(usize) -> f32, deviation: f32) -> f32 {
        let thresholds = (self.objectives..).zip(&self.thresholds);
        let chances =
            thresholds.map(|(at, threshold)| normal_below((mean(at) - threshold) / deviation));
        let beyond = |at: usize, score: f32| match score.is_finite() {
            true => expected_improvement(mean(at) - score, deviation),
            false => 0.0,
        };
        let volume = |cell: &Cell| -> f32 {
            let sides = cell.iter().enumerate();
            sides
                .map(|(at, &(low, high))| beyond(at, low) - beyond(at, high))
                .product()
        };
        // Until a trial meets the requirements, any that does is worth as much as another.
        let gain = if self.front.is_empty() {
            1.0
        } else {
            self.cells.iter().map(volume).sum()
        };
        gain * chances.product::<f32>()
    }
}

/// Halfway between the scores of the trials that just meet a requirement, and just break it.
fn threshold(history: &[Observation], requirement: usize, scores: &[f32]) -> f32 {
    let side = |is_met: bool| {
        let all = history.iter().zip(scores).filter(move |(seen, _)| {
            let margin = seen.cost.and(seen.margins.get(requirement));
            margin.is_some_and(|margin| *margin > 0.0) == is_met
        });
        all.map(|(_, score)| *score)
    };
    match (side(false).reduce(f32::max), side(true).reduce(f32::min)) {
        (Some(broken), Some(met)) => f32::midpoint(broken, met),
        (Some(broken), None) => broken,
        (None, met) => met.unwrap_or(0.0) - 1.0,
    }
}

/// Cuts the region above `floor` that none of the points beats into cells, a slab at a time.
fn cells(mut points: Vec<&[f32]>, floor: &[f32]) -> Vec<Cell> {
    points.sort_by(|a, b| b[0].total_cmp(&a[0]));
    let edge = |place: usize| points.get(place).map_or(floor[0], |point| point[0]);
    if floor.len() == 1 {
        return vec![vec![(edge(0), f32::INFINITY)]];
    }
    let slabs = (0..=points.len()).flat_map(|above| {
        let side = (
            edge(above),
            above.checked_sub(1).map_or(f32::INFINITY, edge),
        );
        let shadows = points[..above].iter().map(|point| &point[1..]).collect();
        let rest = cells(shadows, &floor[1..]).into_iter();
        rest.map(move |rest| [side].into_iter().chain(rest).collect())
    });
    slabs.collect()
}

#[cfg(test)]
mod tests {
    use super::cells;

    #[test]
    fn the_cells_cover_once_what_no_point_beats() {
        let points: [&[f32]; 3] = [&[3.0, 1.0, 2.0], &[1.0, 3.0, 1.0], &[2.0, 2.0, 3.0]];
        let cells = cells(points.to_vec(), &[0.0; 3]);
        for number in 0..64 {
            let probe = [1, 4, 16].map(|step| (number / step % 4) as f32 + 0.5);
            let is_beaten = points
                .iter()
                .any(|point| point.iter().zip(probe).all(|(own, other)| *own > other));
            let holding = cells.iter().filter(|cell| {
                cell.iter()
                    .zip(probe)
                    .all(|(&(low, high), at)| low < at && at < high)
            });
            assert_eq!(holding.count(), usize::from(!is_beaten), "{probe:?}");
        }
    }
}
