//! Where taking nodes from a runtime is likely to pay.

use super::support::Role;
use crate::facts::Facts;
use crate::shapes::Call;

/// What an element costs, in multiply-adds, where it crosses the edge of a stretch. ONNX Runtime changes
/// the layout around a convolution too, so most of that is no loss.
const EDGE_COST: f64 = 6.0;
/// It all is beside these operators, which ONNX Runtime runs in the layout of its convolutions.
const BLOCKED: [&str; 6] = [
    "AveragePool",
    "Conv",
    "MaxPool",
    "Resize",
    "Tanh",
    "Upsample",
];
const BLOCKED_EDGE_COST: f64 = 14.0;
/// The share of a convolution's time that we save: with Winograd's algorithm or a depthwise kernel, and otherwise.
const SAVED: [f64; 2] = [0.6, 0.04];
/// What a symbolic extent counts as, unless it is the batch.
const USUAL_EXTENT: f64 = 32.0;

/// Leaves the arithmetic around an operator that we lack. It is a part of a norm or an activation
/// that the runtime fuses only if it has all of it.
pub(super) fn leave_patterns(facts: &Facts, roles: &mut [Option<Role>]) {
    let nodes = &facts.graph.nodes;
    // A runtime's fusion of attention runs from the norm before its projections to the sum after them.
    if (0..nodes.len()).any(|at| is_attention_with_a_choice(facts, at)) {
        let is_part = |op: &str| matches!(op, "Gemm" | "MatMul" | "Softmax" | "LayerNormalization");
        roles
            .iter_mut()
            .zip(nodes)
            .filter(|(_, node)| is_part(&node.op))
            .for_each(|(role, _)| *role = None);
    }
    let is_core = |at: &usize| {
        matches!(
            nodes[*at].op.as_str(),
            "Erf" | "Pow" | "Softplus" | "Sqrt" | "Tanh"
        )
    };
    let mut left: Vec<usize> = (0..nodes.len()).filter(is_core).collect();
    left.retain(|&at| roles[at].is_none());
    while let Some(at) = left.pop() {
        let before = (nodes[at].reads().into_iter()).filter_map(|name| facts.producer(name));
        let after = nodes[at]
            .outputs
            .iter()
            .flat_map(|name| facts.readers(name));
        for other in before.chain(after.flatten().copied()) {
            let is_part = match nodes[other].op.as_str() {
                "Div" | "Mul" | "ReduceMean" | "Sub" => true,
                "Add" => nodes[other]
                    .inputs
                    .iter()
                    .any(|name| facts.is_constant(name)),
                _ => false,
            };
            if is_part && roles[other].take().is_some() {
                left.push(other);
            }
        }
    }
}

/// Whether this is a softmax of scores that `Where` has masked, which we can't take whole.
fn is_attention_with_a_choice(facts: &Facts, node: usize) -> bool {
    let before = |node: usize| {
        facts.graph.nodes[node]
            .inputs
            .iter()
            .filter_map(|name| facts.producer(name))
    };
    let is = |op: &'static str| move |node: &usize| facts.graph.nodes[*node].op == op;
    let near = |node: usize| before(node).flat_map(move |other| before(other).chain([other]));
    is("Softmax")(&node)
        && near(node)
            .filter(is("Where"))
            .flat_map(near)
            .any(|other| is("MatMul")(&other))
}

/// Those of a tensor, with a guess for each symbolic extent.
pub(super) fn elements(facts: &Facts, name: &str) -> f64 {
    let extents = facts.extents(name).unwrap_or_else(|| vec![None; 4]);
    let extent = |(axis, extent): (usize, Option<i128>)| match extent {
        Some(fixed) => fixed as f64,
        None if axis == 0 => 1.0,
        None => USUAL_EXTENT,
    };
    extents.into_iter().enumerate().map(extent).product()
}

/// Whether a convolution has no stride, no dilation and one group.
pub(super) fn is_unstrided(call: Call) -> bool {
    let lists = ["strides", "dilations", "group"].map(|name| call.attribute(name));
    lists.into_iter().flatten().flatten().all(|step| step == 1)
}

/// A stretch in floats pays by its convolutions and products: several products, or convolutions that save more than its edges cost.
pub(super) fn pays(facts: &Facts, nodes: &[usize]) -> bool {
    let elements = |name: &str| elements(facts, name);
    let is = |ops: &[&str], node: &usize| ops.contains(&facts.graph.nodes[*node].op.as_str());
    let saving = |node: &usize| {
        let call = facts.call(*node);
        let (&depth, kernel) = call.input(1).ok()?.shape()[1..].split_first()?;
        let taps: i128 = kernel.iter().product();
        let is_quick = taps > 1 && (depth == 1 || is_unstrided(call));
        Some(
            SAVED[usize::from(!is_quick)] * (depth * taps) as f64 * elements(&call.node.outputs[0]),
        )
    };
    let savings: Vec<f64> = nodes
        .iter()
        .filter(|node| is(&["Conv"], node))
        .filter_map(saving)
        .collect();
    let cost = |name: &str| {
        let others = facts
            .readers(name)
            .iter()
            .copied()
            .chain([facts.producer(name)])
            .flatten();
        let mut others = others.filter(|node| nodes.binary_search(node).is_err());
        match (others.any(|node| is(&BLOCKED, &node)), savings.len()) {
            (true, _) => BLOCKED_EDGE_COST * elements(name),
            (false, 1) => EDGE_COST * elements(name),
            // What is saved between several convolutions makes up for it.
            (false, _) => 0.0,
        }
    };
    let products = nodes.iter().filter(|node| is(&["Gemm", "MatMul"], node));
    let costs = facts.edges(nodes).concat().into_iter().map(cost);
    products.count() > 1 || !savings.is_empty() && savings.iter().sum::<f64>() >= costs.sum()
}
