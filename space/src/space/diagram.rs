//! A decision diagram of the valid points, which counts them and finds the n-th.
//!
//! Prefixes that leave the conditions in the same state share a node, so its size follows the
//! number of distinct partial results, not the number of points. Groups of knobs that no condition
//! joins have a root each, so a space can be sampled even where its count overflows.

use std::collections::HashMap;

use rand::{Rng, RngExt};

use crate::condition::{Circuit, Scalar, Stages};

/// What a diagram may take, in bytes and in gates evaluated, before it is given up.
const MAX_BYTES: usize = 48 << 20;
const MAX_WORK: usize = 20_000_000;
/// The node at which every path of a group ends.
const END: u32 = 0;

pub(super) struct Diagram {
    order: Vec<usize>,
    nodes: Vec<Node>,
    /// Each group's first stage, and its root.
    groups: Vec<(usize, u32)>,
}

struct Node {
    /// The points under it.
    count: u128,
    edges: Box<[Edge]>,
}

/// A run of positions that lead to one child.
struct Edge {
    /// The points under the node's earlier edges.
    before: u128,
    first: u32,
    child: u32,
}

struct Builder<'a> {
    sizes: Vec<u32>,
    stages: Stages<'a>,
    nodes: Vec<Node>,
    known: HashMap<(usize, Vec<Scalar>), u32>,
    bytes: usize,
    work: usize,
}

impl Diagram {
    /// `None` where it would be too large, or the count of one group does not fit.
    pub(super) fn new(circuit: &Circuit, sizes: &[u32]) -> Option<Self> {
        let order = circuit.natural_order(sizes.len());
        let mut builder = Builder {
            sizes: order.iter().map(|&knob| sizes[knob]).collect(),
            stages: circuit.stages(&order),
            nodes: vec![Node {
                count: 1,
                edges: Box::default(),
            }],
            known: HashMap::new(),
            bytes: 0,
            work: 0,
        };
        let is_start = |&stage: &usize| builder.stages.state(stage).1.is_empty();
        let starts: Vec<usize> = (0..order.len()).filter(is_start).collect();
        let ends = starts.iter().copied().skip(1).chain([order.len()]);
        let groups = starts
            .iter()
            .zip(ends)
            .map(|(&start, end)| Some((start, builder.node(start, end)?)));
        Some(Diagram {
            groups: groups.collect::<Option<_>>()?,
            nodes: builder.nodes,
            order,
        })
    }

    pub(super) fn bytes(&self) -> usize {
        let nodes = self
            .nodes
            .iter()
            .map(|node| size_of_val(node) + size_of_val(&*node.edges));
        size_of_val(self) + nodes.sum::<usize>()
    }

    fn under(&self, node: u32) -> u128 {
        self.nodes[node as usize].count
    }

    /// `None` where it does not fit.
    pub(super) fn count(&self) -> Option<u128> {
        let counts = || self.groups.iter().map(|&(_, root)| self.under(root));
        match counts().min() {
            Some(0) => Some(0),
            _ => counts().try_fold(1, u128::checked_mul),
        }
    }

    /// Each rank below the count gives another point.
    pub(super) fn point(&self, mut rank: u128) -> Vec<u32> {
        self.point_from(|count| {
            let within = rank % count;
            rank /= count;
            within
        })
    }

    pub(super) fn random_point(&self, rng: &mut (impl Rng + ?Sized)) -> Vec<u32> {
        self.point_from(|count| rng.random_range(0..count))
    }

    /// `rank_below` gives the rank within each group, from the last to the first.
    fn point_from(&self, mut rank_below: impl FnMut(u128) -> u128) -> Vec<u32> {
        let mut point = vec![0; self.order.len()];
        for &(mut stage, mut node) in self.groups.iter().rev() {
            let mut rank = rank_below(self.under(node));
            while node != END {
                let edges = &self.nodes[node as usize].edges;
                let edge = &edges[edges.partition_point(|edge| edge.before <= rank) - 1];
                let (within, each) = (rank - edge.before, self.under(edge.child));
                point[self.order[stage]] = edge.first + (within / each) as u32;
                (stage, node, rank) = (stage + 1, edge.child, within % each);
            }
        }
        point
    }
}

impl Builder<'_> {
    /// The node for the stages from `stage` to `end`, given the knobs before them.
    fn node(&mut self, stage: usize, end: usize) -> Option<u32> {
        if stage == end {
            return Some(END);
        }
        let state = self.stages.state(stage);
        // Hashing a state costs about as much as this many gates.
        self.work += 10 + 2 * state.1.len();
        if let Some(&node) = self.known.get(&state) {
            return Some(node);
        }
        // Where no gate reads the knob, its first value stands for all.
        let size = self.sizes[stage];
        let step = if self.stages.work(stage) == 1 {
            size
        } else {
            1
        };
        let (mut edges, mut count, mut last) = (Vec::new(), 0u128, None);
        for position in (0..size).step_by(step as usize) {
            self.work += self.stages.work(stage);
            if self.work > MAX_WORK || self.bytes > MAX_BYTES {
                return None;
            }
            let child = match self.stages.set(stage, position) {
                true => Some(self.node(stage + 1, end)?),
                false => None,
            };
            let under = child.map_or(0, |child| self.nodes[child as usize].count);
            if let Some(child) = child.filter(|_| under > 0 && child != last) {
                edges.push(Edge {
                    before: count,
                    first: position,
                    child,
                });
            }
            count = count.checked_add(under.checked_mul(step.into())?)?;
            last = child;
        }
        // A table entry, with the room that the table keeps free, and two allocations.
        const OVERHEAD: usize = 192;
        self.bytes += OVERHEAD + size_of_val(&edges[..]) + size_of_val(&state.1[..]);
        let node = self.nodes.len() as u32;
        self.nodes.push(Node {
            count,
            edges: edges.into(),
        });
        self.known.insert(state, node);
        Some(node)
    }
}

/// Counts as a diagram does, but keeps no edges and never gives up. It stops at `u128::MAX`.
pub(super) fn count(circuit: &Circuit, sizes: &[u32]) -> u128 {
    let order = circuit.natural_order(sizes.len());
    let sizes: Vec<u32> = order.iter().map(|&knob| sizes[knob]).collect();
    count_from(0, &sizes, &mut circuit.stages(&order), &mut HashMap::new())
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
