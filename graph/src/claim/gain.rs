//! Where taking nodes from a runtime is likely to pay.

use super::support::Role;
use crate::facts::Facts;

/// The multiply-adds that make up for one element that changes its layout at the edge of a stretch.
const EDGE_COST: f64 = 16.0;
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

/// A stretch pays by its convolutions and products: several in a row, or one convolution with much work.
pub(super) fn pays(facts: &Facts, nodes: &[usize]) -> bool {
    let elements = |name: &str| {
        let extents = facts.extents(name).unwrap_or_else(|| vec![None; 4]);
        let extent = |(axis, extent): (usize, Option<i128>)| match extent {
            Some(fixed) => fixed as f64,
            None if axis == 0 => 1.0,
            None => USUAL_EXTENT,
        };
        extents.into_iter().enumerate().map(extent).product::<f64>()
    };
    let convolutions =
        (nodes.iter().map(|&at| facts.call(at))).filter(|call| call.node.op == "Conv");
    let works: Vec<f64> = convolutions
        .filter_map(|call| {
            let terms: i128 = call.input(1).ok()?.shape()[1..].iter().product();
            Some(terms as f64 * elements(&call.node.outputs[0]))
        })
        .collect();
    let crossing: f64 = facts.edges(nodes).concat().into_iter().map(elements).sum();
    let products = nodes
        .iter()
        .filter(|&&at| matches!(facts.graph.nodes[at].op.as_str(), "Gemm" | "MatMul"));
    works.len() > 1
        || products.count() > 1
        || works
            .first()
            .is_some_and(|&work| work >= EDGE_COST * crossing)
}
