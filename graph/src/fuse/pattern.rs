//! What a fusion sees of the graph, and what it gives back.

use std::collections::HashMap;

use super::epilogue::Effect;
use crate::graph::Graph;
use crate::shapes::{Call, Scope, Tensor, permutation};

/// A graph with its shapes, who reads each tensor, and which nodes are in a layer already.
pub(crate) struct Flow<'a> {
    graph: &'a Graph,
    scope: &'a Scope<'a>,
    readers: HashMap<&'a str, Vec<Option<usize>>>,
    pub(crate) is_taken: Vec<bool>,
}

impl<'a> Flow<'a> {
    pub(crate) fn new(graph: &'a Graph, scope: &'a Scope<'a>) -> Self {
        // A shape is known without the tensor.
        let mut readers = graph.readers();
        let needs_no_data = |at: usize| graph.nodes[at].op == "Shape";
        readers
            .values_mut()
            .for_each(|readers| readers.retain(|reader| !reader.is_some_and(needs_no_data)));
        Self {
            graph,
            scope,
            readers,
            is_taken: vec![false; graph.nodes.len()],
        }
    }

    pub(crate) fn call(&self, node: usize) -> Call<'a> {
        Call {
            node: &self.graph.nodes[node],
            scope: self.scope,
        }
    }

    pub(super) fn readers(&self, tensor: &str) -> &[Option<usize>] {
        self.readers.get(tensor).map_or(&[], Vec::as_slice)
    }

    /// The name of a node's output, if it has just one.
    pub(super) fn sole_output(&self, node: usize) -> Option<&'a str> {
        let (first, others) = self.graph.nodes[node].outputs.split_first()?;
        others.iter().all(String::is_empty).then_some(first)
    }
}

/// The output of a layer as it stands, where a pattern would start.
pub(crate) struct Tail<'a> {
    pub(super) flow: &'a Flow<'a>,
    pub(super) name: &'a str,
    pub(super) tensor: &'a Tensor,
    /// The axis of the channels, counted from the end, where the last is 1.
    pub(super) channel_axis: usize,
}

/// A pattern that was found.
pub(crate) struct Match {
    /// Its nodes. The last gives its result, and nothing else reads what the others give.
    pub(crate) nodes: Vec<usize>,
    pub(crate) effects: Vec<Effect>,
}

impl Match {
    pub(crate) fn last(&self) -> usize {
        self.nodes[self.nodes.len() - 1]
    }

    pub(super) fn one(node: usize, effects: &[Effect]) -> Self {
        Self {
            nodes: vec![node],
            effects: effects.to_vec(),
        }
    }
}

impl<'a> Tail<'a> {
    /// The output of a node, if it has one whose shape is known.
    pub(crate) fn of(flow: &'a Flow<'a>, node: usize, channel_axis: usize) -> Option<Self> {
        let name = flow.sole_output(node)?;
        let tensor = flow
            .scope
            .get(name)
            .filter(|tensor| (1..=tensor.rank()).contains(&channel_axis))?;
        Some(Self {
            flow,
            name,
            tensor,
            channel_axis,
        })
    }

    /// The tail once a pattern is fused, unless another layer has taken a part of it.
    pub(super) fn after(&self, found: &Match) -> Option<Self> {
        let is_free = found.nodes.iter().all(|&node| !self.flow.is_taken[node]);
        let (call, rank) = (self.flow.call(found.last()), self.tensor.rank());
        let channel_axis = match call.node.op.as_str() {
            "Transpose" => {
                let order = permutation(call).ok()?;
                rank - order
                    .iter()
                    .position(|&axis| axis == rank - self.channel_axis)?
            }
            _ => self.channel_axis,
        };
        Self::of(self.flow, found.last(), channel_axis).filter(|_| is_free)
    }

    /// The one node that reads it, and which of its inputs this is.
    pub(super) fn sole_reader(&self) -> Option<(usize, Call<'a>, usize)> {
        let &[Some(node)] = self.flow.readers(self.name) else {
            return None;
        };
        let call = self.flow.call(node);
        Some((
            node,
            call,
            call.node
                .inputs
                .iter()
                .position(|input| input == self.name)?,
        ))
    }

    /// Whether a node's output has the tail's shape and type, so that it broadcasts nothing wider.
    pub(super) fn is_kept_by(&self, call: Call) -> bool {
        (call.output()).is_ok_and(|output| {
            output.shape() == self.tensor.shape() && output.element == self.tensor.element
        })
    }

    /// Whether a tensor is a constant that, broadcast to the tail, varies at most from channel to channel.
    pub(crate) fn is_per_channel(&self, tensor: &Tensor) -> bool {
        let mut extents = (1..).zip(tensor.shape().iter().rev());
        tensor.is_constant
            && extents.all(|(axis, &extent)| extent == 1 || axis == self.channel_axis)
    }
}
