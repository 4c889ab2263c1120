//! What the search for a quantised node sees, and what it gives back.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::encoding::{Encoding, QUANTISED, Quantised};
use crate::facts::Facts;
use crate::graph::{Attribute, Node};
use crate::shapes::{Call, Int};

/// So many products fit 32 bits, whatever the zero points are.
const MOST_TERMS: Int = 1 << 15;

pub(super) struct Finder<'a> {
    pub(super) facts: &'a Facts<'a>,
    /// Those that a runtime will fold are among them.
    readers: HashMap<&'a str, Vec<Option<usize>>>,
}

/// The filters of a convolution's or a product's weights.
#[derive(Clone, Copy)]
pub(super) struct Channels {
    pub(super) axis: usize,
    pub(super) count: Int,
}

impl<'a> Finder<'a> {
    pub(super) fn new(facts: &'a Facts<'a>) -> Self {
        Self {
            facts,
            readers: facts.graph.readers(),
        }
    }

    /// The one node that reads a node's one output.
    pub(super) fn next(&self, call: Call) -> Option<(usize, Call<'a>)> {
        let (first, others) = call.node.outputs.split_first()?;
        match self.readers.get(first.as_str())?[..] {
            [Some(at)] if others.iter().all(String::is_empty) => Some((at, self.facts.call(at))),
            _ => None,
        }
    }

    /// The filters of these weights in a node of this `op`, if a kernel takes them.
    pub(super) fn filters(&self, op: &str, call: Call, weights: &str) -> Option<Channels> {
        let tensor = self
            .facts
            .scope
            .get(weights)
            .filter(|_| self.facts.is_constant(weights))?;
        let (fits, axis) = match op {
            "Conv" => (tensor.rank() > 2, 0),
            _ => (tensor.rank() == 2, usize::from(!call.flag("transB"))),
        };
        let count = *tensor
            .shape()
            .get(axis)
            .filter(|&&count| fits && count > 0)?;
        (tensor.count() / count <= MOST_TERMS).then_some(Channels { axis, count })
    }

    /// Whether this is a constant with one element for each channel along its last axis, or one for all.
    pub(super) fn is_row(&self, name: &str, channels: Channels) -> bool {
        let tensor = self
            .facts
            .scope
            .get(name)
            .filter(|_| self.facts.is_constant(name));
        tensor.is_some_and(|row| {
            row.count() == 1
                || row.count() == channels.count && row.shape().last() == Some(&channels.count)
        })
    }
}

/// The name of a node's input, which is empty where it has none.
pub(super) fn input<'a>(call: Call<'a>, at: usize) -> &'a str {
    call.node.inputs.get(at).map_or("", String::as_str)
}

/// A quantised node in the making.
pub(super) struct Unit {
    /// The float operator.
    op: String,
    pub(super) attributes: BTreeMap<String, Attribute>,
    pub(super) inputs: Vec<String>,
    pub(super) quantised: Quantised,
    /// The nodes that it replaces, in order. The first gives its name, and the last its result.
    pub(super) own: Vec<usize>,
    /// Those that it reads past, and that others may read too.
    pub(super) borrowed: Vec<usize>,
}

impl Unit {
    /// It has the attributes of its first node, and no input yet.
    pub(super) fn new(op: &str, at: usize, call: Call) -> Self {
        Self {
            op: op.to_owned(),
            attributes: call.node.attributes.clone(),
            inputs: Vec::new(),
            quantised: Quantised::default(),
            own: vec![at],
            borrowed: Vec::new(),
        }
    }

    pub(super) fn read(&mut self, name: &str, encoding: Option<Encoding>) {
        self.inputs.push(name.to_owned());
        self.quantised.inputs.push(encoding);
    }

    /// Whether each factor between a layer's sums and its output is a number.
    pub(super) fn has_finite_scales(&self) -> bool {
        let output = self.quantised.output.as_ref().map_or(1.0, Encoding::scale);
        (self.quantised.sum_scales().iter()).all(|scale| (scale / output).is_finite())
    }

    pub(super) fn into_node(self, nodes: &[Node]) -> Node {
        Node {
            name: nodes[self.own[0]].name.clone(),
            op: format!("{QUANTISED}{}", self.op),
            inputs: self.inputs,
            outputs: nodes[self.own[self.own.len() - 1]].outputs.clone(),
            attributes: self.attributes,
            quantised: Some(Arc::new(self.quantised)),
        }
    }
}
