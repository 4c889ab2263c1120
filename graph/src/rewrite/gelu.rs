//! GELU by `Erf` or by `Tanh`.

use kerntune_space::Activation;

use super::replacement::Replacement;
use crate::facts::Facts;
use crate::fuse::{Effect, Flow, activation_of};
use crate::graph::Attribute;
use crate::shapes::Call;

/// The most nodes from a GELU's input to its `Tanh`.
const MOST_STEPS: usize = 7;

pub(super) fn around(facts: &Facts, flow: &Flow, core: usize) -> Option<Replacement> {
    let operand = |node: usize| {
        facts.graph.nodes[node]
            .inputs
            .iter()
            .find(|name| !facts.is_constant(name))
    };
    let earlier = std::iter::successors(operand(core), |name| operand(facts.producer(name)?));
    earlier.take(MOST_STEPS).find_map(|input| {
        // A constant with more axes than the input would give the result another shape.
        let rank = facts.rank(input).unwrap_or(0);
        let keeps_shape = |call: Call| {
            call.node.inputs.iter().all(|name| {
                !facts.is_constant(name) || facts.rank(name).is_some_and(|own| own <= rank)
            })
        };
        let found = activation_of(flow, input, &keeps_shape, &|_| false).ok()??;
        let approximate = match found.effects[..] {
            [Effect::Activation(Activation::Gelu)] => "none",
            [Effect::Activation(Activation::GeluTanh)] => "tanh",
            _ => return None,
        };
        found.nodes.contains(&core).then(|| Replacement {
            nodes: found.nodes,
            op: "Gelu",
            inputs: vec![input.clone()],
            attributes: vec![("approximate", Attribute::Text(approximate.into()))],
        })
    })
}
