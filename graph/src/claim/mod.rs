//! Which nodes to take from a runtime, in stretches that each run as one step of its graph.
//!
//! It depends on operators, types and constants alone, as shapes may be symbolic. Whatever is
//! claimed must run at every shape.

mod extract;
mod gain;
mod quantised;
mod rates;
mod support;
mod tables;

use std::collections::{BTreeMap, HashMap};

pub(crate) use extract::extract;
use support::Role;

use crate::element::ElementType;
use crate::facts::Facts;
use crate::graph::Graph;
use crate::options::Options;
use crate::rewrite::rewrite;
use crate::shapes;

/// After so many rounds of giving up nodes that compute shapes, all of them are given up. After as many
/// more, the whole graph is.
const MAX_ROUNDS: usize = 16;

/// The stretches that kerntune can run and is likely to gain on, as indices of the graph's nodes.
///
/// No path leaves a stretch and comes back to it, and all that enters or leaves one is `f32`, bytes, or a layer's 32-bit sums.
pub fn claim(graph: &Graph) -> Vec<Vec<usize>> {
    with_patterns_whole(graph, paying)
}

/// As [`claim`], but also where there is nothing to gain.
pub fn claim_all(graph: &Graph) -> Vec<Vec<usize>> {
    with_patterns_whole(graph, |facts, ties| {
        stretches(facts, ties, support::roles(facts))
    })
}

/// Groups of nodes.
type Groups = Vec<Vec<usize>>;

fn with_patterns_whole(graph: &Graph, choose: fn(&Facts, &Groups) -> Groups) -> Groups {
    let options = Options::default();
    let rewritten = rewrite(
        graph,
        &Facts::new(graph, &shapes::infer(graph, &options), false),
    );
    let scope = shapes::infer(&rewritten.graph, &options);
    let origins = |nodes: Vec<usize>| {
        let mut origins = rewritten.origins(&nodes);
        origins.sort_unstable();
        origins
    };
    choose(
        &Facts::new(&rewritten.graph, &scope, false),
        &rewritten.ties,
    )
    .into_iter()
    .map(origins)
    .collect()
}

pub(crate) fn paying(facts: &Facts, ties: &Groups) -> Groups {
    let mut roles = support::roles(facts);
    gain::leave_patterns(facts, &mut roles);
    let mut found = stretches(facts, ties, roles.clone());
    // Where the 8-bit nodes are better left, those in floats around them may still pay.
    let mut losing = Vec::from_iter(
        found
            .iter()
            .filter(|nodes| quantised::pays(facts, nodes) == Some(false))
            .flatten()
            .copied(),
    );
    losing.retain(|&at| facts.graph.nodes[at].quantised.is_some());
    if !losing.is_empty() {
        losing.into_iter().for_each(|at| roles[at] = None);
        found = stretches(facts, ties, roles);
    }
    found.retain(|nodes| quantised::pays(facts, nodes).unwrap_or_else(|| gain::pays(facts, nodes)));
    found
}

/// A shape can't cross the edge of a stretch, so a node that would pass one on or need one is left.
/// So are the nodes of one of `ties` that are not all in one stretch.
fn stretches(facts: &Facts, ties: &Groups, mut roles: Vec<Option<Role>>) -> Groups {
    for round in 0..2 * MAX_ROUNDS {
        let leaders = leaders(facts, &roles);
        let is_torn = |tie: &&Vec<usize>| tie.iter().any(|&at| leaders[at] != leaders[tie[0]]);
        let mut parted = quantised::parted(facts, &leaders);
        parted.extend(ties.iter().filter(is_torn).flatten());
        parted.iter().for_each(|&at| roles[at] = None);
        let is_table = tables::tables(facts, |one, other| leaders[one] == leaders[other]);
        let mut is_settled = parted.is_empty();
        for (at, node) in facts.graph.nodes.iter().enumerate() {
            let is_shape = |name: &&str| {
                !facts.is_constant(name)
                    && facts.element(name).and_then(ElementType::held).is_none()
            };
            let is_ours =
                |other: Option<usize>| other.is_some_and(|other| leaders[other] == leaders[at]);
            let takes = (node.reads().into_iter().filter(is_shape))
                .any(|name| !is_ours(facts.producer(name)));
            let gives = (node.outputs.iter().map(String::as_str).filter(is_shape))
                .any(|name| !facts.readers(name).iter().copied().all(is_ours));
            let is_late = round >= MAX_ROUNDS && roles[at] == Some(Role::Shape);
            let has_no_table = roles[at] == Some(Role::Table) && !is_table[at];
            if roles[at].is_some() && (takes || gives || is_late || has_no_table) {
                (roles[at], is_settled) = (None, false);
            }
        }
        if is_settled {
            let mut stretches = BTreeMap::<usize, Vec<usize>>::new();
            for (at, leader) in leaders.into_iter().enumerate() {
                leader.inspect(|&leader| stretches.entry(leader).or_default().push(at));
            }
            return stretches.into_values().collect();
        }
    }
    Vec::new()
}

/// For each node that is taken, the first node of its stretch.
///
/// A node's stage is how often the paths to it leave our nodes. So a path between two nodes of one
/// stage stays within it, and those that share a tensor make a stretch.
fn leaders(facts: &Facts, roles: &[Option<Role>]) -> Vec<Option<usize>> {
    let nodes = &facts.graph.nodes;
    let mut stages = vec![0; nodes.len()];
    let mut leaders: Vec<usize> = (0..nodes.len()).collect();
    let mut users = HashMap::new();
    for (at, node) in nodes.iter().enumerate() {
        let mut tensors = node.reads();
        tensors.retain(|name| !facts.is_constant(name));
        let after = |other: usize| {
            stages[other] + usize::from(roles[other].is_some() && roles[at].is_none())
        };
        let producers = tensors.iter().filter_map(|name| facts.producer(name));
        stages[at] = producers.map(after).max().unwrap_or(0);
        if roles[at].is_some() {
            tensors.extend(
                node.outputs
                    .iter()
                    .map(String::as_str)
                    .filter(|name| !name.is_empty()),
            );
            for name in tensors {
                let other = *users.entry((name, stages[at])).or_insert(at);
                let (one, other) = (leader(&mut leaders, at), leader(&mut leaders, other));
                leaders[one.max(other)] = one.min(other);
            }
        }
    }
    (0..nodes.len())
        .map(|at| roles[at].map(|_| leader(&mut leaders, at)))
        .collect()
}

fn leader(leaders: &mut [usize], mut at: usize) -> usize {
    while leaders[at] != at {
        leaders[at] = leaders[leaders[at]];
        at = leaders[at];
    }
    at
}
