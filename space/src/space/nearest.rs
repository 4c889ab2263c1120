//! The valid points around a given one.

use super::{Parts, Point};
use crate::condition::Stages;
use crate::knob::Value;
use crate::schedule::Schedule;

/// What changing a knob costs, besides the logarithm of the ratio of its values.
const CHANGE: f64 = 0.5;
/// The search settles for the best so far after trying this many values.
const MAX_TRIES: usize = 100_000;

fn distance(wanted: &Value, value: &Value) -> f64 {
    let ratio = |a: f64, b: f64| {
        if a * b > 0.0 {
            (a / b).ln().abs()
        } else {
            (a - b).abs().ln_1p()
        }
    };
    if wanted == value {
        return 0.0;
    }
    if let (Some(a), Some(b)) = (wanted.as_float(), value.as_float()) {
        return CHANGE + ratio(a, b);
    }
    CHANGE
        + match (wanted.factors(), value.factors()) {
            (Some(a), Some(b)) if a.len() == b.len() => a
                .iter()
                .zip(&b)
                .map(|(&a, &b)| ratio(a as f64, b as f64))
                .sum(),
            _ => 1.0,
        }
}

/// A branch-and-bound search that tries each knob's nearest values first.
struct Search<'a> {
    parts: &'a Parts,
    stages: Stages<'a>,
    /// Each knob's positions, nearest first, with how much further they are than the first.
    choices: Vec<Vec<(f64, u32)>>,
    point: Point,
    best: (f64, Point),
    tries: usize,
}

impl Search<'_> {
    fn descend(&mut self, knob: usize, so_far: f64) {
        if knob == self.point.len() {
            if self.parts.is_listed(&self.point) {
                self.best = (so_far, self.point.clone());
            }
            return;
        }
        for rank in 0..self.choices[knob].len() {
            let (distance, position) = self.choices[knob][rank];
            if so_far + distance >= self.best.0 || self.tries == MAX_TRIES {
                return;
            }
            self.tries += 1;
            self.point[knob] = position;
            if self.stages.set(knob, position) {
                self.descend(knob + 1, so_far + distance);
            }
        }
    }
}

impl Parts {
    pub(super) fn nearest(&self, schedule: &Schedule) -> Point {
        let mut choices = Vec::new();
        let mut default_distance = 0.0;
        for (knob, (name, default)) in self.knobs().iter().zip(self.default.iter()) {
            let wanted = schedule.get(name).unwrap_or(default);
            let distances = knob.values().iter().map(|value| distance(wanted, value));
            let mut ranked: Vec<(f64, u32)> = distances.zip(0..).collect();
            ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
            let least = ranked[0].0;
            ranked.iter_mut().for_each(|choice| choice.0 -= least);
            default_distance += distance(wanted, default) - least;
            choices.push(ranked);
        }
        let order: Vec<usize> = (0..choices.len()).collect();
        let mut search = Search {
            parts: self,
            stages: self.circuit.stages(&order),
            choices,
            point: self.default_point.clone(),
            best: (default_distance, self.default_point.clone()),
            tries: 0,
        };
        search.descend(0, 0.0);
        search.best.1
    }

    pub(super) fn neighbours(&self, centre: &[u32]) -> Vec<Point> {
        let mut all = Vec::new();
        for (index, knob) in self.knobs().iter().enumerate() {
            let moved = |&position: &u32| {
                let mut point = centre.to_vec();
                point[index] = position;
                self.is_valid(&point).then_some(point)
            };
            let ascending = knob.ascending();
            let rank = ascending
                .iter()
                .position(|&position| position == centre[index])
                .unwrap_or(0);
            let (below, above) = (&ascending[..rank], &ascending[rank + 1..]);
            let is_number = |value: &Value| value.as_float().is_some();
            let reach = if knob.values().iter().all(is_number) {
                1
            } else {
                usize::MAX
            };
            all.extend(below.iter().rev().filter_map(moved).take(reach));
            all.extend(above.iter().filter_map(moved).take(reach));
        }
        all
    }
}
