//! Finds the pointwise nodes that need no kernel, as they can be part of a quantised tensor's table.

use crate::element::ElementType;
use crate::facts::Facts;
use crate::pointwise;

/// Whether each node gives a function of one tensor of bytes, by way of nodes that are `together`.
pub(super) fn tables(facts: &Facts, together: impl Fn(usize, usize) -> bool) -> Vec<bool> {
    let is_number = |name: &&String| {
        facts.is_constant(name)
            && facts.element(name) == Some(ElementType::F32)
            && facts.scalar(name, name).is_some()
    };
    let mut is_table = vec![false; facts.graph.nodes.len()];
    for at in 0..is_table.len() {
        let call = facts.call(at);
        let is_link = |name: &String| {
            facts
                .producer(name)
                .is_some_and(|other| is_table[other] && together(at, other))
        };
        let mut tensors = call
            .node
            .inputs
            .iter()
            .filter(|name| !name.is_empty() && !is_number(name));
        is_table[at] = match call.kind() {
            "DequantizeLinear" => call.node.quantised.is_some(),
            _ => {
                tensors.next().is_some_and(is_link)
                    && tensors.next().is_none()
                    && pointwise::operands(call).is_some()
            }
        };
    }
    is_table
}
