//! Replaces the parts that exporters write for a norm, a GELU, attention or a quantised operator by one node.
//!
//! A pattern is taken whole or not at all, as a runtime fuses only what it has all of. Matching needs
//! constants and ranks but no extents, so it works on symbolic shapes.

mod attention;
mod gelu;
mod norm;
mod quantised;
mod replacement;

use std::borrow::Cow;

use crate::element::ElementType;
use crate::facts::Facts;
use crate::fuse::Flow;
use crate::graph::{Graph, Node};
pub(crate) use quantised::as_handed_over;
pub use quantised::is_quantised;
use replacement::Replacement;

pub(crate) struct Rewritten<'a> {
    pub(crate) graph: Cow<'a, Graph>,
    /// For each of its nodes, those that it stands for, in order.
    origins: Vec<Vec<usize>>,
    /// Groups of its nodes that share an original one, and so can only be taken together.
    pub(crate) ties: Vec<Vec<usize>>,
}

impl Rewritten<'_> {
    /// The original nodes behind these.
    pub(crate) fn origins(&self, nodes: &[usize]) -> Vec<usize> {
        nodes
            .iter()
            .flat_map(|&at| &self.origins[at])
            .copied()
            .collect()
    }
}

pub(crate) fn rewrite<'a>(graph: &'a Graph, facts: &Facts) -> Rewritten<'a> {
    let (flow, readers) = (Flow::new(facts.graph, facts.scope), graph.readers());
    let mut origins: Vec<Vec<usize>> = (0..graph.nodes.len()).map(|at| vec![at]).collect();
    let mut rewritten = Cow::Borrowed(graph);
    for (at, node) in graph.nodes.iter().enumerate() {
        let found = match node.op.as_str() {
            "Erf" | "Tanh" => gelu::around(facts, &flow, at),
            "Softmax" => attention::around(facts, at),
            "Sqrt" => norm::around(facts, at),
            _ => None,
        };
        let Some(Replacement {
            mut nodes,
            op,
            inputs,
            attributes,
        }) = found
        else {
            continue;
        };
        nodes.sort_unstable();
        nodes.dedup();
        let (&last, inner) = nodes.split_last().expect("a pattern has nodes");
        let mut tensors = inner.iter().flat_map(|&at| &graph.nodes[at].outputs);
        let is_inside =
            |reader: &Option<usize>| reader.is_some_and(|reader| nodes.contains(&reader));
        let fits = tensors.all(|name| {
            !inputs.contains(name)
                && readers
                    .get(name.as_str())
                    .is_none_or(|readers| readers.iter().all(is_inside))
        }) && nodes.iter().all(|&at| origins[at] == [at])
            && facts
                .element(&inputs[0])
                .is_none_or(|element| element == ElementType::F32);
        if fits {
            rewritten.to_mut().nodes[last] = Node {
                op: op.into(),
                inputs,
                attributes: attributes
                    .into_iter()
                    .map(|(name, value)| (name.into(), value))
                    .collect(),
                ..graph.nodes[last].clone()
            };
            inner.iter().for_each(|&at| origins[at].clear());
            origins[last] = nodes;
        }
    }
    let mut ties = quantised::contract(facts, &mut rewritten, &mut origins);
    let kept = Vec::from_iter((0..origins.len()).filter(|&at| !origins[at].is_empty()));
    for at in ties.iter_mut().flatten() {
        *at = kept.partition_point(|other| other < at);
    }
    if let Cow::Owned(graph) = &mut rewritten {
        let mut origins = origins.iter();
        graph
            .nodes
            .retain(|_| origins.next().is_some_and(|nodes| !nodes.is_empty()));
    }
    origins.retain(|nodes| !nodes.is_empty());
    Rewritten {
        graph: rewritten,
        origins,
        ties,
    }
}
