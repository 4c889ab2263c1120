//! What to leave of a quantised model, so that the runtime keeps its 8-bit kernels, and where those are faster.

use std::sync::LazyLock;

use kerntune_space::internal::rules::quantised::WEIGHTS_FOR_EACH_EXCESS;

use super::gain::{elements, is_unstrided};
use super::rates::{Cpu, Form, Layer};
use crate::element::ElementType;
use crate::facts::Facts;
use crate::shapes::{Call, Int};

static HOST: LazyLock<Cpu> = LazyLock::new(Cpu::host);

/// The nodes that are taken, but must go with a neighbour that is not in their stretch. `leaders` has
/// the stretch of each node that is taken.
///
/// The runtime runs an operator in 8 bits only if it has the `DequantizeLinear` before it, the
/// `QuantizeLinear` after it, and any activation between.
pub(super) fn parted(facts: &Facts, leaders: &[Option<usize>]) -> Vec<usize> {
    let (mut is_open, mut parted) = (vec![false; leaders.len()], Vec::new());
    for (at, leader) in leaders.iter().enumerate() {
        let call = facts.call(at);
        let producers = || {
            call.node
                .inputs
                .iter()
                .filter_map(|name| facts.producer(name))
        };
        let mut readers = call
            .node
            .outputs
            .iter()
            .flat_map(|name| facts.readers(name))
            .flatten();
        let follows_open = producers().next().is_some_and(|other| is_open[other]);
        let is_clamp = matches!(call.kind(), "Clip" | "Relu");
        let is_parted = match call.kind() {
            "DequantizeLinear" => readers.any(|&reader| leaders[reader] != *leader),
            kind => follows_open && (is_clamp || kind == "QuantizeLinear"),
        };
        let starts = leader.is_none()
            && producers().any(|other| facts.call(other).op() == "DequantizeLinear");
        is_open[at] = starts || is_clamp && follows_open;
        parted.extend((is_parted && leader.is_some()).then_some(at));
    }
    parted
}

/// Whether a stretch pays by its 8-bit layers, unless it has none.
pub(super) fn pays(facts: &Facts, nodes: &[usize]) -> Option<bool> {
    let layers = Vec::from_iter(nodes.iter().filter_map(|&at| layer(facts, facts.call(at))));
    if layers.is_empty() {
        return None;
    }
    // The runtime too changes the layout of the model's own inputs and outputs.
    let is_inner = |name: &&str| {
        facts.producer(name).is_some() && facts.readers(name).iter().any(Option::is_some)
    };
    let has_maps = layers.iter().any(|layer| layer.form != Form::Product);
    let edges =
        facts.edges(nodes).concat().into_iter().filter(|name| {
            has_maps && is_inner(name) && facts.rank(name).is_none_or(|rank| rank > 3)
        });
    Some(HOST.gains_on(&layers, edges.map(|name| elements(facts, name)).sum()))
}

fn layer(facts: &Facts, call: Call) -> Option<Layer> {
    /// Winograd's algorithm needs two vectors of them.
    const CHANNELS: Int = 32;
    let quantised = call.quantised_layer()?;
    let (weights, shape) = (quantised.input(1)?, call.input(1).ok()?.shape());
    let is_conv = call.kind() == "Conv";
    let filters = shape[usize::from(!is_conv && !call.flag("transB"))];
    let terms = shape.iter().product::<Int>() / filters;
    Some(Layer {
        form: match shape {
            _ if !is_conv => Form::Product,
            _ if quantised.is_dynamic || quantised.element() == ElementType::I32 => {
                Form::ConvInteger
            }
            [_, (CHANNELS..), 3, 3] if is_unstrided(call) => Form::Winograd,
            _ => Form::Convolution,
        },
        is_unsigned: weights.element == ElementType::U8,
        is_symmetric: weights.is_symmetric(),
        is_small: matches!(*HOST, Cpu::Avx2(_))
            && is_small(facts, &call.node.inputs[1]) == Some(true),
        multiply_adds: terms as f64 * elements(facts, &call.node.outputs[0]),
    })
}

/// Judges signed weights by a sample of neighbours, which are as large as the pairs that a kernel will have.
fn is_small(facts: &Facts, weights: &str) -> Option<bool> {
    const SAMPLES: usize = 8192;
    let bytes = facts.graph.constant(weights)?.bytes().ok()?;
    let pairs = bytes.as_chunks::<2>().0;
    let sample = pairs.iter().step_by((pairs.len() / SAMPLES) | 1);
    let is_large = |[a, b]: &&[u8; 2]| (i16::from(*a as i8) + i16::from(*b as i8)).abs() > 128;
    Some(sample.clone().filter(is_large).count() * WEIGHTS_FOR_EACH_EXCESS <= 2 * sample.len())
}
