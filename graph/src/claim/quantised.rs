//! What to leave of a quantised model, so that the runtime keeps its 8-bit kernels, and where those are faster.

use kerntune_space::Isa;

use crate::element::ElementType;
use crate::facts::Facts;
use crate::pointwise;
use crate::shapes::{Call, Int};

/// The most of a stretch's multiply-adds that may run at half the runtime's speed.
const MOST_SLOW: f64 = 0.2;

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
pub(super) fn pays(facts: &Facts, nodes: &[usize], elements: impl Fn(&str) -> f64) -> Option<bool> {
    let isa = Isa::available().last().unwrap_or(Isa::Baseline);
    let (mut layers, mut work) = (0, [0.0; 2]);
    for call in nodes.iter().map(|&at| facts.call(at)) {
        let Some(is_slow) = is_slow(call, isa) else {
            continue;
        };
        let weights = call.input(1).ok()?.shape();
        let filters = weights[usize::from(call.kind() != "Conv" && !call.flag("transB"))];
        let terms = weights.iter().product::<Int>() / filters;
        work[usize::from(is_slow)] += terms as f64 * elements(&call.node.outputs[0]);
        layers += 1;
    }
    // Nothing is known of the speed with neither.
    let is_known = isa == Isa::Avx2 || isa.has_dot_product();
    (layers > 0).then_some(is_known && layers > 1 && work[1] <= MOST_SLOW * (work[0] + work[1]))
}

/// Whether an 8-bit layer multiplies in 16 bits where the runtime multiplies in 8.
fn is_slow(call: Call, isa: Isa) -> Option<bool> {
    let quantised = call.quantised_layer()?;
    let weights = quantised.input(1)?;
    // The runtime has no fast `ConvInteger`, and with AVX2 alone none for unsigned weights.
    let is_slow_there = call.kind() == "Conv" && quantised.is_dynamic
        || weights.element == ElementType::U8 && !isa.has_dot_product();
    Some(!weights.is_symmetric() && !is_slow_there)
}
