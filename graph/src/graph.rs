//! The neutral graph: what every source of models becomes. Its operators have ONNX's names and meanings.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::constant::Constant;
use crate::element::ElementType;
use crate::encoding::Quantised;

/// A model's nodes and tensors, apart from any file format.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// The version of ONNX's own operator set. The bodies of its nodes have the same.
    pub(crate) opset: u32,
    /// Each comes after those whose outputs it reads, once [`Graph::sort`] has run.
    pub(crate) nodes: Vec<Node>,
    pub(crate) constants: BTreeMap<String, Constant>,
    pub(crate) inputs: Vec<Declared>,
    pub(crate) outputs: Vec<Declared>,
    /// The inner shapes that the source states, if any.
    pub(crate) inner: Vec<Declared>,
}

/// One use of an operator.
#[derive(Clone, Debug, Default)]
pub struct Node {
    /// Its name in the model, or else that of its first output.
    pub name: String,
    /// The operator, after its domain where that is not ONNX's own.
    pub op: String,
    /// An optional one that is left out has an empty name.
    pub inputs: Vec<String>,
    /// The tensors that it writes.
    pub outputs: Vec<String>,
    /// Its settings by name.
    pub attributes: BTreeMap<String, Attribute>,
    /// Only a rewrite gives it one.
    pub quantised: Option<Arc<Quantised>>,
}

/// A node's setting. A single number or graph is a list of one.
#[derive(Clone, Debug)]
pub enum Attribute {
    /// Integers.
    Ints(Vec<i64>),
    /// Floats.
    Floats(Vec<f32>),
    /// A string.
    Text(String),
    /// A tensor.
    Tensor(Constant),
    /// The bodies of a branch or a loop.
    Graphs(Vec<Graph>),
    /// A value too long to be a shape or a setting, which was not kept.
    TooLong,
}

/// A tensor's type and shape as the source states them.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    /// The tensor.
    pub name: String,
    /// The type of its elements.
    pub element: ElementType,
    /// Its extents, outermost first, unless even its rank is unknown.
    pub shape: Option<Vec<Extent>>,
}

/// The length of an axis as the source states it.
#[derive(Clone, Debug)]
pub enum Extent {
    /// Always this.
    Fixed(i64),
    /// It may vary, and has a name.
    Symbol(String),
    /// It may vary.
    Unnamed,
}

impl Graph {
    /// The constant of this name. Its data is read only when it is asked for.
    pub fn constant(&self, name: &str) -> Option<&Constant> {
        self.constants.get(name)
    }

    /// Gives the version of the operator set to this graph and the bodies of its nodes.
    pub(crate) fn set_opset(&mut self, opset: u32) {
        self.opset = opset;
        for attribute in (self.nodes.iter_mut()).flat_map(|node| node.attributes.values_mut()) {
            if let Attribute::Graphs(bodies) = attribute {
                bodies.iter_mut().for_each(|body| body.set_opset(opset));
            }
        }
    }

    /// Puts each node after those that it reads from, and otherwise keeps their order. Tools that
    /// edit a model often append their nodes, and ONNX Runtime accepts that. Nodes in a cycle come last.
    pub(crate) fn sort(&mut self) {
        let mut producers = HashMap::new();
        for (at, node) in self.nodes.iter().enumerate() {
            producers.extend(node.outputs.iter().map(|output| (output.as_str(), at)));
        }
        let mut waits = vec![0_usize; self.nodes.len()];
        let mut readers = vec![Vec::new(); self.nodes.len()];
        for (at, node) in self.nodes.iter().enumerate() {
            for &producer in node.reads().iter().filter_map(|name| producers.get(name)) {
                waits[at] += 1;
                readers[producer].push(at);
            }
        }
        let mut ready: BTreeSet<_> = (0..waits.len()).filter(|&at| waits[at] == 0).collect();
        let mut left: Vec<_> = self.nodes.drain(..).map(Some).collect();
        while let Some(at) = ready.pop_first() {
            self.nodes.extend(left[at].take());
            for &reader in &readers[at] {
                waits[reader] -= 1;
                if waits[reader] == 0 {
                    ready.insert(reader);
                }
            }
        }
        self.nodes.extend(left.into_iter().flatten());
    }

    /// For each tensor, a node for each time that it is read. The caller, who reads the outputs, is `None`.
    pub(crate) fn readers(&self) -> HashMap<&str, Vec<Option<usize>>> {
        let mut readers = HashMap::<_, Vec<_>>::new();
        for output in &self.outputs {
            readers.entry(output.name.as_str()).or_default().push(None);
        }
        for (at, node) in self.nodes.iter().enumerate() {
            for name in node.reads() {
                readers.entry(name).or_default().push(Some(at));
            }
        }
        readers
    }

    /// The tensors of enclosing graphs that this one reads.
    fn captures(&self) -> Vec<&str> {
        let own: HashSet<&str> = (self.nodes.iter().flat_map(|node| &node.outputs))
            .chain(self.constants.keys())
            .chain(self.inputs.iter().map(|input| &input.name))
            .map(String::as_str)
            .collect();
        (self.nodes.iter().flat_map(Node::reads))
            .chain(self.outputs.iter().map(|output| output.name.as_str()))
            .filter(|name| !own.contains(name))
            .collect()
    }
}

impl Node {
    pub(crate) fn subgraphs(&self) -> impl Iterator<Item = &Graph> {
        self.attributes
            .values()
            .flat_map(|attribute| match attribute {
                Attribute::Graphs(graphs) => &graphs[..],
                _ => &[],
            })
    }

    /// Every tensor that it reads, from inside its subgraphs too.
    pub(crate) fn reads(&self) -> Vec<&str> {
        (self.inputs.iter().map(String::as_str))
            .chain(self.subgraphs().flat_map(Graph::captures))
            .filter(|name| !name.is_empty())
            .collect()
    }
}
