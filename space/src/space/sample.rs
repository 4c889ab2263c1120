//! Uniform samples of the valid points.

use std::collections::{HashMap, HashSet};

use rand::{Rng, RngExt};

use super::parts::{Parts, Point};
use crate::condition::{LANES, Prefilter};

/// How many draws in a row may bring nothing new before drawing is given up.
const PATIENCE: usize = 50_000_000;
/// A draw of more knobs than this counts as several, as it takes as long.
const KNOBS_PER_DRAW: usize = 16;
/// Up to this many raw points, a space that drawing fails on is walked.
const WALKABLE: f64 = 1e9;

impl Parts {
    pub(super) fn sample(&self, n: usize, rng: &mut (impl Rng + ?Sized)) -> Vec<Point> {
        if let Some(listed) = &self.listed {
            let ranks = ranks(listed.len() as u128, n, rng);
            return ranks.map(|rank| listed[rank as usize].clone()).collect();
        }
        if let Some(diagram) = self.diagram() {
            return match diagram.count() {
                Some(count) => ranks(count, n, rng)
                    .map(|rank| diagram.point(rank))
                    .collect(),
                // Among more than 2¹²⁸ points, no two draws meet.
                None => (0..n).map(|_| diagram.random_point(rng)).collect(),
            };
        }
        let drawn = self.draw(n, rng.next_u64());
        let raw: f64 = self
            .knobs()
            .iter()
            .map(|knob| knob.values().len() as f64)
            .product();
        if drawn.len() == n || raw > WALKABLE {
            return drawn;
        }
        // Drawing only runs dry where valid points are few, so they fit in memory.
        let all: Vec<Point> = self.points().collect();
        ranks(all.len() as u128, n, rng)
            .map(|rank| all[rank as usize].clone())
            .collect()
    }

    /// Some valid point, and always the same one.
    pub(super) fn any_point(&self) -> Option<Point> {
        match self.diagram() {
            Some(diagram) => (diagram.count() != Some(0)).then(|| diagram.point(0)),
            None => self.draw(1, 0).pop(),
        }
    }

    /// Draws raw points, and keeps the valid ones.
    fn draw(&self, n: usize, seed: u64) -> Vec<Point> {
        let order = self.circuit.natural_order(self.knobs().len());
        let (mut prefilter, mut stages) =
            (Prefilter::new(&self.circuit), self.circuit.stages(&order));
        let mut dice = Dice(seed);
        let mut rows = vec![[0; LANES]; order.len()];
        let (mut seen, mut found, mut misses) = (HashSet::new(), Vec::new(), 0);
        while found.len() < n && misses < PATIENCE {
            for (knob, row) in rows.iter_mut().enumerate() {
                dice.roll(self.size(knob), row);
            }
            misses += LANES * order.len().div_ceil(KNOBS_PER_DRAW).max(1);
            for lane in prefilter.survivors(&rows) {
                if order
                    .iter()
                    .enumerate()
                    .all(|(stage, &knob)| stages.set(stage, rows[knob][lane]))
                {
                    let point: Point = rows.iter().map(|row| row[lane]).collect();
                    if found.len() < n && seen.insert(point.clone()) {
                        found.push(point);
                        misses = 0;
                    }
                }
            }
        }
        found
    }
}

/// The first `n` of a shuffle of `0..count`, which holds only the entries that have moved.
fn ranks(count: u128, n: usize, rng: &mut (impl Rng + ?Sized)) -> impl Iterator<Item = u128> {
    let mut moved = HashMap::new();
    (0..count.min(n as u128)).map(move |next| {
        let pick = rng.random_range(next..count);
        let displaced = moved.remove(&next).unwrap_or(next);
        if pick == next {
            displaced
        } else {
            moved.insert(pick, displaced).unwrap_or(pick)
        }
    })
}

/// SplitMix64. A hundred million rolls of the caller's generator would take most of the time.
struct Dice(u64);

impl Dice {
    /// Each random word gives two rolls, which use up at most 40 of its 64 bits.
    fn roll(&mut self, sides: u32, row: &mut [u32; LANES]) {
        for rolls in row.chunks_exact_mut(2) {
            self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
            let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let mut fraction = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
            for roll in rolls {
                let scaled = u128::from(fraction) * u128::from(sides);
                (*roll, fraction) = ((scaled >> 64) as u32, scaled as u64);
            }
        }
    }
}
