//! A decision diagram of the valid points, which counts them and finds the n-th.
//!
//! Prefixes that leave the conditions in the same state share a node, so its size follows the
//! number of distinct partial results, not the number of points.

use std::collections::HashMap;

use super::{Parts, Point};
use crate::condition::{Scalar, Stages};

/// What a diagram may take, in bytes and in gates evaluated, before it is given up.
const MAX_BYTES: usize = 48 << 20;
const MAX_WORK: usize = 20_000_000;

pub(super) struct Diagram {
    order: Vec<usize>,
    /// Each node's edges. The first node is the end, and the last is the root.
    nodes: Vec<Box<[Edge]>>,
    count: u128,
}

struct Edge {
    /// The points under the node's earlier edges.
    before: u128,
    position: u32,
    child: u32,
}

/// A node, and the number of points under it.
type Subtree = (u32, u128);

struct Builder<'a> {
    parts: &'a Parts,
    stages: Stages<'a>,
    diagram: Diagram,
    known: HashMap<(usize, Vec<Scalar>), Subtree>,
    bytes: usize,
    work: usize,
}

impl Diagram {
    /// `None` where it would be too large, or the count does not fit.
    pub(super) fn new(parts: &Parts) -> Option<Self> {
        let order = parts.circuit.natural_order(parts.knobs().len());
        let stages = parts.circuit.stages(&order);
        let diagram = Diagram {
            order,
            nodes: vec![Box::default()],
            count: 0,
        };
        let mut builder = Builder {
            parts,
            stages,
            diagram,
            known: HashMap::new(),
            bytes: 0,
            work: 0,
        };
        let (_, count) = builder.subtree(0)?;
        Some(Diagram {
            count,
            ..builder.diagram
        })
    }

    pub(super) fn count(&self) -> u128 {
        self.count
    }

    /// Each rank below the count gives another point.
    pub(super) fn point(&self, mut rank: u128) -> Point {
        let mut point = vec![0; self.order.len()];
        let mut node = self.nodes.len() - 1;
        for &knob in &self.order {
            let edges = &self.nodes[node];
            let edge = &edges[edges.partition_point(|edge| edge.before <= rank) - 1];
            rank -= edge.before;
            point[knob] = edge.position;
            node = edge.child as usize;
        }
        point
    }
}

/// Counts as a diagram does, but keeps no edges and never gives up. It stops at `u128::MAX`.
pub(super) fn count(parts: &Parts) -> u128 {
    let order = parts.circuit.natural_order(parts.knobs().len());
    let sizes: Vec<u32> = order.iter().map(|&knob| parts.size(knob)).collect();
    count_from(
        0,
        &sizes,
        &mut parts.circuit.stages(&order),
        &mut HashMap::new(),
    )
}

fn count_from(
    stage: usize,
    sizes: &[u32],
    stages: &mut Stages,
    known: &mut HashMap<(usize, Vec<Scalar>), u128>,
) -> u128 {
    const MOST_STATES: usize = 1 << 21;
    let Some(&size) = sizes.get(stage) else {
        return 1;
    };
    let state = stages.state(stage);
    if let Some(count) = known.get(&state) {
        return *count;
    }
    let mut total = 0u128;
    for position in 0..size {
        if stages.set(stage, position) {
            total = total.saturating_add(count_from(stage + 1, sizes, stages, known));
        }
    }
    if known.len() < MOST_STATES {
        known.insert(state, total);
    }
    total
}

impl Builder<'_> {
    fn subtree(&mut self, stage: usize) -> Option<Subtree> {
        let Some(&knob) = self.diagram.order.get(stage) else {
            return Some((0, 1));
        };
        let state = self.stages.state(stage);
        // Hashing a state costs about as much as this many gates.
        self.work += 10 + 2 * state.1.len();
        if let Some(subtree) = self.known.get(&state) {
            return Some(*subtree);
        }
        let mut edges = Vec::new();
        let mut total = 0u128;
        for position in 0..self.parts.size(knob) {
            self.work += self.stages.work(stage);
            if self.work > MAX_WORK || self.bytes > MAX_BYTES {
                return None;
            }
            if self.stages.set(stage, position) {
                let (child, count) = self.subtree(stage + 1)?;
                if count > 0 {
                    edges.push(Edge {
                        before: total,
                        position,
                        child,
                    });
                    total = total.checked_add(count)?;
                }
            }
        }
        // A table entry, with the room that the table keeps free, and two allocations.
        const OVERHEAD: usize = 192;
        self.bytes += OVERHEAD + size_of_val(&edges[..]) + size_of_val(&state.1[..]);
        let subtree = (self.diagram.nodes.len() as u32, total);
        self.diagram.nodes.push(edges.into());
        self.known.insert(state, subtree);
        Some(subtree)
    }
}
