//! Brings the three forms of quantisation to one: a float operator with the [`Quantised`] of its tensors.
//!
//! Such a node stands for all that a runtime would fuse, so that it is taken whole or left whole.

mod dynamic;
mod encodings;
mod handed_over;
mod operators;
mod qdq;
mod unit;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

pub(crate) use handed_over::as_handed_over;
use unit::{Finder, Unit};

use crate::facts::Facts;
use crate::graph::Graph;

/// Whether any of a graph's tensors is quantised.
pub fn is_quantised(graph: &Graph) -> bool {
    let is_part = |op: &str| {
        ["uantize", "QLinear", "QGemm", "Integer"]
            .iter()
            .any(|part| op.contains(part))
    };
    graph.nodes.iter().any(|node| is_part(&node.op))
}

/// Replaces the nodes that no other pattern has, and empties the `origins` of those that go. It gives
/// the groups of nodes that stand for a share of the same one.
pub(super) fn contract(
    facts: &Facts,
    rewritten: &mut Cow<Graph>,
    origins: &mut [Vec<usize>],
) -> Vec<Vec<usize>> {
    if !is_quantised(facts.graph) {
        return Vec::new();
    }
    let (finder, nodes) = (Finder::new(facts), &facts.graph.nodes);
    let mut borrowers = BTreeMap::<usize, Vec<usize>>::new();
    // A `QuantizeLinear` or `DequantizeLinear` stands alone only where no operator has taken it.
    let searches: [fn(&Finder, usize) -> Option<Unit>; 4] =
        [qdq::around, operators::of, dynamic::around, qdq::alone];
    for search in searches {
        for at in 0..nodes.len() {
            let is_free =
                |at: &usize| origins[*at] == [*at] && rewritten.nodes[*at].quantised.is_none();
            let found = is_free(&at).then(|| search(&finder, at)).flatten();
            let Some(unit) =
                found.filter(|unit| unit.own.iter().chain(&unit.borrowed).all(is_free))
            else {
                continue;
            };
            let last = unit.own[unit.own.len() - 1];
            for &at in &unit.borrowed {
                borrowers.entry(at).or_default().push(last);
            }
            unit.own.iter().for_each(|&at| origins[at].clear());
            origins[last].clone_from(&unit.own);
            rewritten.to_mut().nodes[last] = unit.into_node(nodes);
        }
    }

    let mut reads = HashMap::<&str, usize>::new();
    let kept = (rewritten.nodes.iter().zip(&*origins)).filter(|(_, origins)| !origins.is_empty());
    let outputs = rewritten.outputs.iter().map(|output| output.name.as_str());
    for name in kept.flat_map(|(node, _)| node.reads()).chain(outputs) {
        *reads.entry(name).or_default() += 1;
    }
    // A borrowed node that nothing reads any more goes, and counts among its first borrower's.
    for (&at, group) in borrowers.iter_mut().rev() {
        let node = &rewritten.nodes[at];
        if (node.outputs.iter())
            .any(|name| reads.get(name.as_str()).is_some_and(|&reads| reads > 0))
        {
            group.push(at);
            continue;
        }
        for name in node.reads() {
            reads.entry(name).and_modify(|reads| *reads -= 1);
        }
        origins[at].clear();
        origins[group[0]].push(at);
    }
    origins
        .iter_mut()
        .for_each(|origins| origins.sort_unstable());
    borrowers
        .into_values()
        .filter(|group| group.len() > 1)
        .collect()
}
