//! What is known of a graph's tensors whatever its shapes turn out to be.

use std::collections::{HashMap, HashSet};

use crate::element::ElementType;
use crate::graph::{Declared, Extent, Graph};
use crate::shapes::{Call, Int, Scope};

pub(crate) struct Facts<'a> {
    pub(super) graph: &'a Graph,
    pub(super) scope: &'a Scope<'a>,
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

    pub(super) fn producer(&self, name: &str) -> Option<usize> {
        self.producers.get(name).copied()
    }

    pub(super) fn readers(&self, name: &str) -> &[Option<usize>] {
        self.readers.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn element(&self, name: &str) -> Option<ElementType> {
        let inferred = self.scope.get(name).map(|tensor| tensor.element);
        inferred.or_else(|| Some(self.declared.get(name)?.element))
    }

    /// Each extent that is fixed, if the rank is known.
    pub(super) fn extents(&self, name: &str) -> Option<Vec<Option<Int>>> {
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

    /// The tensors that enter these nodes, which are in order, and those that leave them.
    pub(super) fn edges(&self, nodes: &[usize]) -> [Vec<&'a str>; 2] {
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
