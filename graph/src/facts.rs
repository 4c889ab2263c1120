//! What is known of a graph's tensors whatever its shapes turn out to be.

use std::collections::{HashMap, HashSet};

use crate::element::ElementType;
use crate::graph::{Declared, Extent, Graph, Node};
use crate::shapes::{Call, Int, Scope};

pub(crate) struct Facts<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) scope: &'a Scope<'a>,
    declared: HashMap<&'a str, &'a Declared>,
    constants: HashSet<&'a str>,
    producers: HashMap<&'a str, usize>,
    readers: HashMap<&'a str, Vec<Option<usize>>>,
}

impl<'a> Facts<'a> {
    /// With `will_fold`, the graph is a file's, whose constant nodes a runtime computes before it asks us.
    pub(crate) fn new(graph: &'a Graph, scope: &'a Scope<'a>, will_fold: bool) -> Self {
        let mut constants: HashSet<&str> = graph.constants.keys().map(String::as_str).collect();
        let mut producers = HashMap::new();
        for (at, node) in graph.nodes.iter().enumerate() {
            let outputs = node.outputs.iter().map(String::as_str);
            producers.extend(outputs.clone().map(|name| (name, at)));
            // A runtime keeps quantised weights as they are, for its 8-bit kernels.
            let is_folded = will_fold
                && !node.op.ends_with("DequantizeLinear")
                && (node.op == "Shape" || node.reads().iter().all(|name| constants.contains(name)));
            let is_known = |name: &&str| {
                (scope.get(name))
                    .is_some_and(|tensor| tensor.is_constant || tensor.values().is_some())
            };
            if is_folded {
                constants.extend(outputs.filter(is_known));
            }
        }
        let mut readers = graph.readers();
        let is_gone = |at: usize| {
            graph.nodes[at]
                .outputs
                .iter()
                .all(|name| constants.contains(name.as_str()))
        };
        readers
            .values_mut()
            .for_each(|readers| readers.retain(|reader| !reader.is_some_and(is_gone)));
        let declared = graph
            .inputs
            .iter()
            .chain(&graph.outputs)
            .chain(&graph.inner);
        Self {
            graph,
            scope,
            declared: declared
                .map(|tensor| (tensor.name.as_str(), tensor))
                .collect(),
            constants,
            producers,
            readers,
        }
    }

    pub(crate) fn call(&self, node: usize) -> Call<'a> {
        Call {
            node: &self.graph.nodes[node],
            scope: self.scope,
        }
    }

    pub(crate) fn is_constant(&self, name: &str) -> bool {
        self.constants.contains(name)
    }

    pub(crate) fn producer(&self, name: &str) -> Option<usize> {
        self.producers.get(name).copied()
    }

    pub(crate) fn readers(&self, name: &str) -> &[Option<usize>] {
        self.readers.get(name).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn element(&self, name: &str) -> Option<ElementType> {
        let inferred = self.scope.get(name).map(|tensor| tensor.element);
        inferred.or_else(|| Some(self.declared.get(name)?.element))
    }

    /// Each extent that is fixed, if the rank is known.
    pub(crate) fn extents(&self, name: &str) -> Option<Vec<Option<Int>>> {
        if let Some(tensor) = self.scope.get(name) {
            return Some(tensor.shape().iter().copied().map(Some).collect());
        }
        let fixed = |extent: &Extent| match *extent {
            Extent::Fixed(fixed) => Some(fixed.into()),
            Extent::Symbol(_) | Extent::Unnamed => None,
        };
        Some(
            self.declared
                .get(name)?
                .shape
                .as_ref()?
                .iter()
                .map(fixed)
                .collect(),
        )
    }

    /// A runtime may not know a rank that the node before shows.
    pub(crate) fn rank(&self, name: &str) -> Option<usize> {
        self.rank_within(name, 6)
    }

    fn rank_within(&self, name: &str, steps: usize) -> Option<usize> {
        if let Some(extents) = self.extents(name) {
            return Some(extents.len());
        }
        let call = self.call(self.producer(name).filter(|_| steps > 0)?);
        let mut ranks = (call.node.inputs.iter()).map(|name| self.rank_within(name, steps - 1));
        match call.node.op.as_str() {
            "Transpose" => Some(call.attribute("perm")?.len()),
            "Reshape" => self
                .extents(call.node.inputs.get(1)?)?
                .first()?
                .map(|len| len as usize),
            "Add" | "Div" | "Mul" | "Softmax" | "Sub" => {
                ranks.try_fold(0, |most, rank| Some(rank?.max(most)))
            }
            "MatMul" => ranks.try_fold(0, |most, rank| {
                Some(rank.filter(|&rank| rank > 1)?.max(most))
            }),
            _ => None,
        }
    }

    pub(crate) fn is_last_axis(&self, axis: Int, name: &str) -> bool {
        axis == -1 || self.rank(name).is_some_and(|rank| axis + 1 == rank as Int)
    }

    /// The node that makes this tensor, if it is an `op`.
    pub(crate) fn made_by(&self, name: &str, op: &str) -> Option<usize> {
        self.producer(name)
            .filter(|&at| self.graph.nodes[at].op == op)
    }

    pub(crate) fn sole_reader(&self, name: &str) -> Option<(usize, &'a Node)> {
        let &[Some(at)] = self.readers(name) else {
            return None;
        };
        Some((at, &self.graph.nodes[at]))
    }

    /// The tensor before any casts from `f32` to `f32`.
    pub(crate) fn uncast<'b>(&'b self, name: &'b str) -> &'b str {
        let source = |name: &&'b str| {
            let input = self.graph.nodes[self.made_by(name, "Cast")?]
                .inputs
                .first()?
                .as_str();
            [input, name]
                .iter()
                .all(|name| self.element(name) == Some(ElementType::F32))
                .then_some(input)
        };
        std::iter::successors(Some(name), source)
            .take(4)
            .last()
            .unwrap_or(name)
    }

    /// The value of a constant of one element that gives `other` no further axis.
    pub(crate) fn scalar(&self, name: &str, other: &str) -> Option<f64> {
        let tensor = self.scope.get(name).filter(|_| self.is_constant(name))?;
        tensor
            .scalar()
            .ok()?
            .filter(|_| tensor.rank() <= self.rank(other).unwrap_or(1))
    }

    /// Of two operands of which one is such a constant: the other, and the constant.
    pub(crate) fn with_scalar<'b>(&self, operands: &'b [String]) -> Option<(&'b String, f64)> {
        let [a, b] = operands else {
            return None;
        };
        [(a, b), (b, a)]
            .into_iter()
            .find_map(|(other, scalar)| Some((other, self.scalar(scalar, other)?)))
    }

    /// The tensors that enter these nodes, which are in order, and those that leave them.
    pub(crate) fn edges(&self, nodes: &[usize]) -> [Vec<&'a str>; 2] {
        let is_inside =
            |node: Option<usize>| node.is_some_and(|node| nodes.binary_search(&node).is_ok());
        let own = nodes.iter().map(|&at| &self.graph.nodes[at]);
        let mut seen = HashSet::new();
        let entering = own.clone().flat_map(|node| node.reads()).filter(|name| {
            !self.is_constant(name) && !is_inside(self.producer(name)) && seen.insert(*name)
        });
        let leaving = (own.flat_map(|node| &node.outputs).map(String::as_str))
            .filter(|name| !self.readers(name).iter().copied().all(is_inside));
        [entering.collect(), leaving.collect()]
    }
}
