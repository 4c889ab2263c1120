//! Turns a graph's nodes into layers, each with its workload.

mod coverage;
mod dense;
mod draft;
mod window;

use kerntune_space::{Layout, Workload};

pub use coverage::Coverage;
use draft::Draft;

use crate::error::Warning;
use crate::fuse::{Flow, Tail, fuse};
use crate::graph::Graph;
use crate::options::Options;
use crate::shapes::{self, Call, Known};

/// The layer that a node starts, or why it starts none.
type Head = fn(Call, Layout) -> Known<Draft>;

/// The operators that can start a layer.
const HEADS: &[(&str, Head)] = &[
    ("Conv", window::convolution),
    ("QLinearConv", window::convolution),
    ("com.microsoft.FusedConv", window::convolution),
    ("Gemm", dense::gemm),
    ("com.microsoft.FusedGemm", dense::gemm),
    ("MatMul", dense::matmul),
    ("com.microsoft.FusedMatMul", dense::matmul),
    ("MaxPool", window::max_pool),
    ("AveragePool", window::average_pool),
    ("GlobalMaxPool", |call, layout| {
        window::global_pool(Workload::adaptive_pool_max, call, layout)
    }),
    ("GlobalAveragePool", |call, layout| {
        window::global_pool(Workload::adaptive_pool_avg, call, layout)
    }),
    ("ReduceSum", |call, layout| {
        window::reduction(Workload::reduce_sum, call, layout)
    }),
    ("ReduceMean", |call, layout| {
        window::reduction(Workload::reduce_mean, call, layout)
    }),
];

/// The nodes that one kernel computes.
#[derive(Clone, Debug)]
pub struct Layer {
    workload: Workload,
    count: u32,
    nodes: Vec<String>,
}

impl Layer {
    /// What the kernel computes.
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// How often the kernel runs: once, or for a batched product once for each second matrix.
    pub fn count(&self) -> u32 {
        self.count
    }

    /// The names of its nodes, in order. A node with no name goes by its first output.
    pub fn nodes(&self) -> &[String] {
        &self.nodes
    }
}

/// A model's layers, and an account of its other nodes.
#[derive(Clone, Debug)]
pub struct Lowering {
    layers: Vec<Layer>,
    coverage: Coverage,
    warnings: Vec<Warning>,
}

impl Lowering {
    /// The layers, in the order of their first nodes. Equal ones repeat.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// Which nodes are in no layer, and why.
    pub fn coverage(&self) -> &Coverage {
        &self.coverage
    }

    /// Likely slips in the options.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

/// Finds the layers that a rule covers. It reads only constants of a few elements, such as shapes and bounds.
pub fn lower(graph: &Graph, options: &Options) -> Lowering {
    let scope = shapes::infer(graph, options);
    let mut flow = Flow::new(graph, &scope);
    let (mut layers, mut coverage) = (Vec::new(), Coverage::default());
    let head = |op: &str| HEADS.iter().find(|head| head.0 == op).map(|head| head.1);
    for (at, node) in graph.nodes.iter().enumerate() {
        let call = flow.call(at);
        match head(&node.op) {
            _ if flow.is_taken[at] => {}
            Some(head) => {
                match head(call, options.layout).and_then(|draft| finish(draft, at, &flow)) {
                    Ok((layer, nodes)) => {
                        coverage.cover(nodes.len());
                        nodes
                            .into_iter()
                            .for_each(|node| flow.is_taken[node] = true);
                        layers.push(layer);
                    }
                    Err(reason) => coverage.skip(node, &reason),
                }
            }
            // A runtime computes these once, when it loads the model.
            None if call.output().is_ok_and(|output| output.is_constant) => {}
            None if node
                .subgraphs()
                .any(|graph| holds(graph, &|op| head(op).is_some())) =>
            {
                coverage.skip(node, "the layers of a subgraph are not taken");
            }
            None => coverage.leave(node),
        }
    }
    let warnings = scope
        .unused_dims()
        .cloned()
        .map(Warning::UnusedDim)
        .collect();
    Lowering {
        layers,
        coverage,
        warnings,
    }
}

/// Whether a graph has such an operator, at any depth.
fn holds(graph: &Graph, is_sought: &dyn Fn(&str) -> bool) -> bool {
    (graph.nodes.iter())
        .any(|node| is_sought(&node.op) || node.subgraphs().any(|graph| holds(graph, is_sought)))
}

/// The layer that starts at the node `head`, and all of its nodes.
fn finish(draft: Draft, head: usize, flow: &Flow) -> Known<(Layer, Vec<usize>)> {
    // A node that the shape rules refuse may have been misread.
    flow.call(head).output()?;
    let (mut builder, mut nodes) = (draft.builder, vec![head]);
    if let Some((mut epilogue, channel_axis)) = draft.epilogue {
        if let Some(tail) = Tail::of(flow, head, channel_axis) {
            nodes.extend(fuse(tail, &mut epilogue)?);
        }
        builder = epilogue.apply(builder);
    }
    let layer = Layer {
        workload: builder.build().map_err(|error| error.to_string())?,
        count: draft.count,
        nodes: (nodes.iter())
            .map(|&node| flow.call(node).node.name.clone())
            .collect(),
    };
    Ok((layer, nodes))
}
