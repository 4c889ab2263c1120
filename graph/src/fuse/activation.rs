//! Activations, as one node or as the parts that exporters write.

use super::epilogue::Effect;
use super::pattern::{Match, Tail};
use crate::shapes::{Call, Known};

/// A `Clip` whose bounds are fixed. One with bounds that vary stays a node of its own.
pub(super) fn clamp(tail: &Tail) -> Known<Option<Match>> {
    let Some((node, call, 0)) = tail
        .sole_reader()
        .filter(|(_, call, _)| call.node.op == "Clip")
    else {
        return Ok(None);
    };
    let bounds = bounds(call)?.filter(|(low, high)| low <= high);
    Ok(bounds.map(|(low, high)| Match::one(node, &[Effect::Clamp(low as f32, high as f32)])))
}

fn bounds(call: Call) -> Known<Option<(f64, f64)>> {
    let bound = |name, at, open: f64| -> Known<Option<f64>> {
        let bound = match call.input(at) {
            _ if !call.has_input(at) => Some(call.float(name, open)),
            Ok(input) => input.scalar()?,
            Err(_) => None,
        };
        // Exporters write an open end as the largest float.
        Ok(bound.map(|bound| {
            if bound.abs() >= f32::MAX.into() {
                bound * f64::INFINITY
            } else {
                bound
            }
        }))
    };
    Ok(bound("min", 1, f64::NEG_INFINITY)?.zip(bound("max", 2, f64::INFINITY)?))
}

pub(super) fn relu(tail: &Tail) -> Known<Option<Match>> {
    let reader = tail
        .sole_reader()
        .filter(|(_, call, _)| call.node.op == "Relu");
    Ok(reader.map(|(node, ..)| Match::one(node, &[Effect::Clamp(0.0, f32::INFINITY)])))
}
