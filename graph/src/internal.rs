//! What kerntune's own crates share. It may change in any release.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::constant::Constant;
pub use crate::constant::Storage;
pub use crate::element::ElementType;
pub use crate::encoding::Quantised;
use crate::graph::Graph;
pub use crate::graph::{Attribute, Declared, Extent, Node};
pub use crate::rewrite::is_quantised;
#[cfg(feature = "run")]
pub use crate::run::{Choice, Rehearsal, in_model};
pub use crate::shapes::inferred_shapes;

/// A graph as a source other than a file hands it over.
#[derive(Debug, Default)]
pub struct GraphParts {
    /// The version of ONNX's own operator set.
    pub opset: u32,
    /// In any order. Those that are in an order in which they can run keep it.
    pub nodes: Vec<Node>,
    /// The constants by name.
    pub constants: BTreeMap<String, Constant>,
    /// The tensors that the caller gives.
    pub inputs: Vec<Declared>,
    /// The tensors that the caller gets.
    pub outputs: Vec<Declared>,
    /// What the source states of other tensors.
    pub inner: Vec<Declared>,
}

impl From<GraphParts> for Graph {
    fn from(parts: GraphParts) -> Self {
        let mut graph = Self {
            opset: 0,
            nodes: parts.nodes,
            constants: parts.constants,
            inputs: parts.inputs,
            outputs: parts.outputs,
            inner: parts.inner,
        };
        graph.set_opset(parts.opset);
        graph.sort();
        graph
    }
}

/// A graph's nodes, each after those whose outputs it reads.
pub fn nodes(graph: &Graph) -> &[Node] {
    &graph.nodes
}

/// A constant whose data is in `storage`.
pub fn constant(
    name: String,
    element: ElementType,
    shape: Vec<i64>,
    storage: Arc<dyn Storage>,
) -> Constant {
    Constant {
        name,
        element,
        shape,
        storage,
    }
}
