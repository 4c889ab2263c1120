//! Turns a graph's nodes into layers, each with its workload.

mod attention;
mod coverage;
mod dense;
mod draft;
mod fused;
mod layer;
mod layers;
mod norm;
mod projections;
mod quantised;
mod ranges;
mod window;

use kerntune_space::Layout;

pub use coverage::Coverage;
pub use layer::Layer;
#[cfg(feature = "run")]
pub(crate) use {
    attention::Heads,
    dense::{Addend, addend},
    fused::Fused,
    layers::layers,
    norm::row_axes,
    ranges::with_keys,
    window::reduction_order,
};

use crate::claim;
use crate::error::Warning;
use crate::facts::Facts;
use crate::fuse::{Flow, with_padding_fused};
use crate::graph::Graph;
use crate::options::Options;
use crate::rewrite::{as_handed_over, rewrite};
use crate::shapes;

/// A model's layers, and an account of its other nodes.
#[derive(Clone, Debug)]
pub struct Lowering {
    layers: Vec<Layer>,
    coverage: Coverage,
    warnings: Vec<Warning>,
    stretches: Vec<Graph>,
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

    /// What the provider will take, each as a graph of its own with made-up weights. For ranges
    /// they have the smallest shape.
    pub fn stretches(&self) -> &[Graph] {
        &self.stretches
    }
}

/// Finds the layers that a rule covers. It reads only constants of a few elements, such as shapes and bounds.
pub fn lower(graph: &Graph, options: &Options) -> Lowering {
    let mut shapes = options
        .shapes()
        .into_iter()
        .map(|options| lower_shape(graph, &options));
    let mut lowering = shapes.next().expect("there is at least one shape");
    let others: Vec<Layer> = shapes.flat_map(|other| other.layers).collect();
    if !others.is_empty() {
        lowering.layers = ranges::joined(lowering.layers.into_iter().chain(others));
    }
    lowering
}

fn lower_shape(graph: &Graph, options: &Options) -> Lowering {
    let padded = with_padding_fused(graph, options);
    let parts = &*as_handed_over(&padded, options);
    let rewritten = rewrite(
        parts,
        &Facts::new(parts, &shapes::infer(parts, options), true),
    );
    let graph = &*rewritten.graph;
    let scope = shapes::infer(graph, options);
    let (mut flow, facts) = (Flow::new(graph, &scope), Facts::new(graph, &scope, true));
    let (mut found, mut stretches) = (Vec::new(), Vec::new());

    // The provider sees a stretch alone, so that is how it must be lowered for its layers to be the same.
    let claimed = (options.layout == Layout::Nhwc).then(|| claim::paying(&facts, &rewritten.ties));
    for nodes in claimed.unwrap_or_default() {
        let Some(stretch) = claim::extract(&facts, &nodes) else {
            continue;
        };
        let own_scope = shapes::infer(&stretch, options);
        let own = layers::layers(&mut Flow::new(&stretch, &own_scope), Layout::Nhwc);
        found.extend(own.into_iter().map(|(at, layer)| {
            let placed = layer.map(|layer| (layer.nodes().map(|at| nodes[at]).collect(), layer));
            (nodes[at], placed)
        }));
        nodes.iter().for_each(|&at| flow.is_taken[at] = true);
        stretches.push(stretch);
    }
    let is_claimed = flow.is_taken.clone();
    let others = layers::layers(&mut flow, options.layout).into_iter();
    found.extend(others.map(|(at, layer)| {
        (
            at,
            layer.map(|layer| (Vec::from_iter(layer.nodes()), layer)),
        )
    }));
    found.sort_by_key(|&(at, _)| at);

    let (mut layers, mut coverage) = (Vec::new(), Coverage::default());
    let mut is_counted = vec![false; graph.nodes.len()];
    for (at, layer) in found {
        is_counted[at] = true;
        match layer {
            Ok((nodes, layer)) => {
                nodes.iter().for_each(|&at| is_counted[at] = true);
                let nodes = rewritten.origins(&nodes);
                coverage.cover(nodes.len());
                layers.push(Layer {
                    workload: layer.workload,
                    count: layer.count,
                    nodes: nodes
                        .iter()
                        .map(|&at| parts.nodes[at].name.clone())
                        .collect(),
                });
            }
            Err(reason) => coverage.skip(&graph.nodes[at], &reason),
        }
    }
    let origins = |at: usize| {
        rewritten
            .origins(&[at])
            .into_iter()
            .map(|at| &parts.nodes[at])
    };
    for (at, node) in graph.nodes.iter().enumerate() {
        // A runtime computes these once, when it loads the model.
        if !is_counted[at]
            && flow
                .call(at)
                .output()
                .is_ok_and(|output| output.is_constant)
        {
            continue;
        }
        if !is_counted[at] && node.subgraphs().any(has_layers) {
            coverage.skip(node, "the layers of a subgraph are not taken");
        } else if !is_counted[at] {
            origins(at).for_each(|node| coverage.leave(node));
        }
        if options.layout == Layout::Nhwc
            && !node.outputs.iter().all(|name| facts.is_constant(name))
        {
            coverage.assign(flow.call(at), origins(at), is_claimed[at]);
        }
    }
    Lowering {
        layers,
        coverage,
        warnings: scope
            .unused_dims()
            .cloned()
            .map(Warning::UnusedDim)
            .collect(),
        stretches,
    }
}

fn has_layers(graph: &Graph) -> bool {
    (graph.nodes.iter())
        .any(|node| layers::head(node).is_some() || node.subgraphs().any(has_layers))
}
