//! Layers whose input each run quantises: `DynamicQuantizeLinear`, an integer product, a cast, and the scales.
//!
//! They go from `f32` to `f32`, so the bias and all else that follows is fused as after any layer.

use super::operators::read;
use super::unit::{Finder, Unit, input};
use crate::element::ElementType;
use crate::shapes::{Call, Int};

pub(super) fn around(finder: &Finder, at: usize) -> Option<Unit> {
    let call = finder.facts.call(at);
    let mut unit = match call.op() {
        "ConvInteger" => of_parts("Conv", finder, at),
        "MatMulInteger" => of_parts("MatMul", finder, at),
        "DynamicQuantizeMatMul" => whole(finder, at),
        _ => None,
    }?;
    unit.quantised.is_dynamic = true;
    Some(unit)
}

/// The node that ONNX Runtime's optimiser makes of the parts.
fn whole(finder: &Finder, at: usize) -> Option<Unit> {
    let call = finder.facts.call(at);
    let (mut unit, channels) = (
        Unit::new("MatMul", at, call),
        finder.filters("MatMul", call, input(call, 1))?,
    );
    unit.read(input(call, 0), None);
    read(finder, &mut unit, call, [1, 2, 3], Some(channels))?;
    if call.has_input(4) {
        unit.read(input(call, 4), None);
    }
    (!call.has_input(4) || finder.is_row(input(call, 4), channels)).then_some(unit)
}

fn of_parts(op: &str, finder: &Finder, at: usize) -> Option<Unit> {
    let (facts, call) = (finder.facts, finder.facts.call(at));
    let quantiser = facts.made_by(input(call, 0), "DynamicQuantizeLinear")?;
    let source = facts.call(quantiser);
    let [bytes, scale, zero] = &source.node.outputs[..] else {
        return None;
    };
    let (cast, floats) = finder.next(call).filter(|(_, next)| {
        next.node.op == "Cast" && next.int("to", 0) == Int::from(ElementType::F32.0)
    })?;
    let (product, scaled) = finder.next(floats)?;
    let both = facts.made_by(other_factor(scaled, &floats.node.outputs[0])?, "Mul")?;
    let scales = other_factor(facts.call(both), scale)?;

    let channels = finder.filters(op, call, input(call, 1))?;
    // The scales must lie along the output's channels, and give it no further axis.
    let (rank, inner) = match (op, call.input(1).ok()?.rank()) {
        ("Conv", rank) => (rank, rank - 2),
        _ => (1, 0),
    };
    let shape = facts.scope.get(scales)?.shape();
    let is_along =
        (shape.iter().rev().enumerate()).all(|(axis, &extent)| extent == 1 || axis == inner);
    let weights = finder.bytes(input(call, 1), [scales, input(call, 3)], Some(channels))?;

    let mut unit = Unit::new(op, at, call);
    unit.read(input(source, 0), None);
    unit.read(input(call, 1), Some(weights));
    unit.own.extend([cast, product]);
    unit.borrowed = vec![quantiser, both];
    let is_wired = input(call, 0) == bytes && input(call, 2) == zero && !zero.is_empty();
    (is_wired && is_along && shape.len() <= rank).then_some(unit)
}

/// What a `Mul` multiplies this tensor by.
fn other_factor<'a>(call: Call<'a>, name: &str) -> Option<&'a str> {
    match (call.node.op.as_str(), &call.node.inputs[..]) {
        ("Mul", [own, other] | [other, own]) if own == name => Some(other),
        _ => None,
    }
}
