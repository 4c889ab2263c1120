//! The valid points around a given one.

use super::parts::{Parts, Point};
use crate::condition::Stages;
use crate::knob::Value;
use crate::schedule::Schedule;

/// What changing a knob costs, besides the logarithm of the ratio of its values.
const CHANGE: f64 = 0.5;
/// The search settles for the best so far after trying this many values.
const MAX_TRIES: usize = 100_000;
/// Among more words than this, none counts as a neighbour of another.
const MAX_WORDS: usize = 256;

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

    pub(super) fn moves(&self, centre: &[u32]) -> Vec<(usize, u32)> {
        let (mut moves, mut point) = (Vec::new(), centre.to_vec());
        for (index, knob) in self.knobs().iter().enumerate() {
            let (values, ascending) = (knob.values(), knob.ascending());
            // Numbers sort first, so the greatest value tells whether all are.
            let reach = match ascending
                .last()
                .and_then(|&last| values[last as usize].as_float())
            {
                Some(_) => 1,
                None if values.len() <= MAX_WORDS => usize::MAX,
                None => continue,
            };
            let rank = knob.rank(&values[centre[index] as usize]).unwrap_or(0);
            let mut moved = |&position: &u32| {
                point[index] = position;
                self.is_valid(&point).then_some((index, position))
            };
            moves.extend(
                ascending[..rank]
                    .iter()
                    .rev()
                    .filter_map(&mut moved)
                    .take(reach),
            );
            moves.extend(
                ascending[rank + 1..]
                    .iter()
                    .filter_map(&mut moved)
                    .take(reach),
            );
            point[index] = centre[index];
        }
        moves
    }
}
