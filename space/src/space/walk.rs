//! Visits the valid points in order, and skips every prefix that breaks a condition.

use std::collections::HashSet;

use super::error::SpaceError;
use super::parts::{Parts, Point};
use crate::condition::{Scalar, Stages};

/// The most scalars that are kept to recognise dead ends.
const MEMORY: usize = 1 << 19;
/// A dead end that was quicker than this to explore is not worth remembering.
const COSTLY: u64 = 64;
/// The work, in gates, that the search for a default may take in each direction.
const DEFAULT_WORK: u64 = 8_000_000;

struct Walk<'a> {
    parts: &'a Parts,
    stages: Stages<'a>,
    point: Point,
    /// The knob whose position in `point` is tried next.
    depth: usize,
    /// For each knob, the work done when its first value came up, until a valid point is found.
    barren_since: Vec<Option<u64>>,
    dead_ends: HashSet<(usize, Vec<Scalar>)>,
    memory: usize,
    work: u64,
    max_work: u64,
}

impl<'a> Walk<'a> {
    /// Starts at a point, which need not be valid. The space must have a knob.
    fn new(parts: &'a Parts, start: Point) -> Self {
        let order: Vec<usize> = (0..start.len()).collect();
        Walk {
            parts,
            stages: parts.circuit.stages(&order),
            barren_since: vec![None; start.len()],
            point: start,
            depth: 0,
            dead_ends: HashSet::new(),
            memory: 0,
            work: 0,
            max_work: u64::MAX,
        }
    }

    fn advance(&mut self) {
        self.point[self.depth] += 1;
        self.point[self.depth + 1..].fill(0);
    }

    fn retreat(&mut self) {
        let barren = self.barren_since[self.depth].take();
        if barren.is_some_and(|since| self.work - since > COSTLY) && self.memory < MEMORY {
            let state = self.stages.state(self.depth);
            self.memory += 2 + state.1.len();
            self.dead_ends.insert(state);
        }
        self.depth -= 1;
        self.advance();
    }

    fn is_dead_end(&self, depth: usize) -> bool {
        !self.dead_ends.is_empty() && self.dead_ends.contains(&self.stages.state(depth))
    }
}

impl Iterator for Walk<'_> {
    type Item = Point;

    fn next(&mut self) -> Option<Point> {
        while self.work < self.max_work {
            let depth = self.depth;
            self.work += self.stages.work(depth) as u64;
            if self.point[depth] == self.parts.size(depth) {
                if depth == 0 {
                    return None;
                }
                self.retreat();
            } else if !self.stages.set(depth, self.point[depth]) {
                self.advance();
            } else if depth + 1 == self.point.len() {
                let found = self.point.clone();
                self.barren_since.fill(None);
                self.advance();
                return Some(found);
            } else if self.is_dead_end(depth + 1) {
                self.advance();
            } else {
                self.depth += 1;
                let from_start = self.point[self.depth..]
                    .iter()
                    .all(|&position| position == 0);
                self.barren_since[self.depth] = from_start.then_some(self.work);
            }
        }
        None
    }
}

impl Parts {
    pub(super) fn points(&self) -> Box<dyn Iterator<Item = Point> + '_> {
        match (&self.listed, self.knobs().len()) {
            (Some(listed), _) => Box::new(listed.iter().cloned()),
            (None, 0) => Box::new(std::iter::once(Point::new())),
            (None, knobs) => Box::new(Walk::new(self, vec![0; knobs])),
        }
    }

    /// The first valid point from this one on, going round at the end.
    pub(super) fn first_valid(&self, wanted: Point) -> Result<Point, SpaceError> {
        let Err(cause) = self.check(&wanted) else {
            return Ok(wanted);
        };
        if let Some(listed) = &self.listed {
            let next = listed.get(listed.partition_point(|point| *point < wanted));
            return next
                .or(listed.first())
                .cloned()
                .ok_or(SpaceError::Empty(cause));
        }
        if wanted.is_empty() {
            return Err(SpaceError::Empty(cause));
        }
        let origin = vec![0; wanted.len()];
        for start in [wanted, origin] {
            let mut walk = Walk {
                max_work: DEFAULT_WORK,
                ..Walk::new(self, start)
            };
            match walk.next() {
                Some(point) => return Ok(point),
                // The next one is too far to walk to, so any valid one has to do.
                None if walk.work >= walk.max_work => {
                    return self.any_point().ok_or(match self.diagram() {
                        Some(_) => SpaceError::Empty(cause),
                        None => SpaceError::TooSparse,
                    });
                }
                None => {}
            }
        }
        Err(SpaceError::Empty(cause))
    }
}
