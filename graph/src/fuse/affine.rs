//! The fusions that are linear in a layer's output.

use super::epilogue::Effect;
use super::pattern::{Match, Tail};
use crate::shapes::{Call, Known, Tensor};

/// Batch normalisation with fixed statistics.
pub(super) fn batch_norm(tail: &Tail) -> Known<Option<Match>> {
    let Some((node, call, 0)) = tail.sole_reader() else {
        return Ok(None);
    };
    let is_fixed =
        |at| (call.input(at)).is_ok_and(|statistic| statistic.is_constant && statistic.rank() == 1);
    let fits = call.node.op == "BatchNormalization"
        && !call.flag("training_mode")
        && tail.channel_axis + 1 == tail.tensor.rank()
        && (1..=4).all(is_fixed);
    Ok(fits.then(|| Match::one(node, &[Effect::Scale, Effect::Bias])))
}

/// The node of two operands that alone reads the tail, which operand the tail is, and the other.
fn binary<'a>(tail: &Tail<'a>) -> Option<(usize, Call<'a>, usize, &'a Tensor)> {
    let (node, call, at) = tail.sole_reader()?;
    let is_binary = call.node.inputs.len() == 2 && tail.is_kept_by(call);
    Some((
        node,
        call,
        at,
        call.input(usize::from(at == 0))
            .ok()
            .filter(|_| is_binary)?,
    ))
}

/// A sum or a product with a constant for each channel, as exporters write a bias or a layer's scale.
pub(super) fn bias_or_scale(tail: &Tail) -> Known<Option<Match>> {
    Ok(binary(tail).and_then(|(node, call, at, other)| {
        let effect = match (call.node.op.as_str(), at) {
            ("Add" | "Sum", _) | ("Sub", 0) => Effect::Bias,
            ("Mul", _) | ("Div", 0) => Effect::Scale,
            _ => return None,
        };
        tail.is_per_channel(other)
            .then(|| Match::one(node, &[effect]))
    }))
}

/// A sum with another tensor of the same shape.
pub(super) fn residual(tail: &Tail) -> Known<Option<Match>> {
    Ok(binary(tail).and_then(|(node, call, _, other)| {
        // With as many elements as the sum, it differs from it only in axes of one.
        let fits =
            matches!(call.node.op.as_str(), "Add" | "Sum") && other.count() == tail.tensor.count();
        fits.then(|| Match::one(node, &[Effect::Residual]))
    }))
}

/// A node that moves nothing: a copy, or a reshape that keeps the channels and the axes after them.
pub(super) fn view(tail: &Tail) -> Known<Option<Match>> {
    let Some((node, call, 0)) = tail.sole_reader() else {
        return Ok(None);
    };
    let is_view = match call.node.op.as_str() {
        "Identity" | "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" => true,
        "Dropout" => !call.has_input(2),
        _ => false,
    };
    let inner = &tail.tensor.shape()[tail.tensor.rank() - tail.channel_axis..];
    let fits = is_view
        && call
            .output()
            .is_ok_and(|output| output.shape().ends_with(inner));
    Ok(fits.then(|| Match::one(node, &[Effect::View])))
}

/// A transpose, which moves nothing either, as a runtime follows it with strides.
pub(super) fn transpose(tail: &Tail) -> Known<Option<Match>> {
    let reader = tail
        .sole_reader()
        .filter(|(_, call, _)| call.node.op == "Transpose");
    Ok(reader.map(|(node, ..)| Match::one(node, &[Effect::View])))
}
