//! Folds the scales and biases that follow a layer into its weights.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use kerntune_kernels::internal::PackedCopies;

use super::byte_taps::byte_taps;
use super::joined::side_by_side;
use crate::constant::Constant;
use crate::fuse::{Effect, Flow};
use crate::graph::Graph;
use crate::lower::{Addend, Fused, addend};
use crate::run::error::RunError;
use crate::run::program::{FloatTaps, LayerWeights, Taps};
use crate::shapes::Call;

/// The packed weights of each layer, by the tensors that its nodes write, for all the plans of a model.
#[derive(Default)]
pub(in crate::run) struct Packings(Mutex<HashMap<Vec<String>, PackedCopies>>);

fn constant<'a>(graph: &'a Graph, call: Call, at: usize) -> Result<&'a Constant, RunError> {
    let constant = (call.node.inputs.get(at)).and_then(|name| graph.constant(name));
    Ok(constant.ok_or_else(|| call.fault(&format!("its input {at} is no constant")))?)
}

/// The floats that a constant is, or stands for.
fn values<'a>(graph: &'a Graph, call: Call, at: usize) -> Result<Cow<'a, [f32]>, RunError> {
    let constant = constant(graph, call, at)?;
    let Some(encoding) = call.node.quantised.as_ref().and_then(|own| own.input(at)) else {
        return Ok(constant.values_f32()?);
    };
    let real = encoding.decode_each(&constant.read(|stored| stored)?);
    Ok(real.into_iter().map(|real| real as f32).collect())
}

/// A constant that has one value for each channel, or one for all.
fn per_channel(
    graph: &Graph,
    call: Call,
    at: usize,
    channels: usize,
) -> Result<Vec<f32>, RunError> {
    match *values(graph, call, at)? {
        [one] => Ok(vec![one; channels]),
        ref each if each.len() == channels => Ok(each.to_vec()),
        _ => Err(call
            .fault(&format!("its input {at} does not fit {channels} channels"))
            .into()),
    }
}

/// The scale and the bias that a `BatchNormalization` gives each channel.
pub(super) fn normalisation(
    graph: &Graph,
    call: Call,
    channels: usize,
) -> Result<[Vec<f32>; 2], RunError> {
    let [scales, biases, means, variances] =
        [1, 2, 3, 4].map(|at| per_channel(graph, call, at, channels));
    let (mut scales, mut biases, means, variances) = (scales?, biases?, means?, variances?);
    let epsilon = call.float("epsilon", 1e-5) as f32;
    for channel in 0..channels {
        scales[channel] /= (variances[channel] + epsilon).sqrt();
        biases[channel] -= means[channel] * scales[channel];
    }
    Ok([scales, biases])
}

pub(super) fn fold<'a>(
    graph: &'a Graph,
    flow: &Flow,
    layer: &Fused,
    packings: &Packings,
) -> Result<Option<LayerWeights<'a>>, RunError> {
    let Some(spec) = layer.workload.weights() else {
        return Ok(None);
    };
    let mut weights = if layer.siblings.is_empty() {
        folded(graph, flow, layer, spec.row_len())?
    } else {
        let terms = spec.len() / spec.row_len();
        let own = |member: &Fused| {
            folded(
                graph,
                flow,
                member,
                flow.call(member.head).input(1)?.count() as usize / terms,
            )
        };
        side_by_side(
            &layer.members().map(own).collect::<Result<Vec<_>, _>>()?,
            terms,
        )
    };
    let tensors = layer
        .nodes()
        .map(|at| flow.call(at).node.outputs[0].clone());
    let mut packings = packings.0.lock().unwrap_or_else(PoisonError::into_inner);
    weights.packed = packings.entry(tensors.collect()).or_default().clone();
    Ok(Some(weights))
}

/// Those of one layer, without its siblings.
fn folded<'a>(
    graph: &'a Graph,
    flow: &Flow,
    layer: &Fused,
    filters: usize,
) -> Result<LayerWeights<'a>, RunError> {
    let head = flow.call(layer.head);
    let each = |call, at| per_channel(graph, call, at, filters);
    let mut scales = vec![head.float("alpha", 1.0) as f32; filters];
    let mut bias = vec![0.0; filters];
    if head.has_input(2) && (head.node.op != "Gemm" || addend(head)? == Addend::Bias) {
        let beta = head.float("beta", 1.0) as f32;
        bias = each(head, 2)?.iter().map(|bias| beta * bias).collect();
    }
    let mut tail = &head.node.outputs[0];
    for found in &layer.matches {
        let call = flow.call(found.last());
        let other = || each(call, usize::from(call.node.inputs[0] == *tail));
        let mapped =
            |change: fn(f32) -> f32| other().map(|values| values.into_iter().map(change).collect());
        let (factors, terms): (Vec<f32>, Vec<f32>) =
            match (&found.effects[..], call.node.op.as_str()) {
                ([Effect::Scale, Effect::Bias], _) => normalisation(graph, call, filters)?.into(),
                ([Effect::Scale], "Div") => (mapped(f32::recip)?, Vec::new()),
                ([Effect::Scale], _) => (other()?, Vec::new()),
                ([Effect::Bias], "Sub") => (Vec::new(), mapped(|value| -value)?),
                ([Effect::Bias, ..], _) => (Vec::new(), other()?),
                _ => Default::default(),
            };
        for scaled in [&mut scales, &mut bias] {
            scaled
                .iter_mut()
                .zip(&factors)
                .for_each(|(value, factor)| *value *= factor);
        }
        bias.iter_mut()
            .zip(terms)
            .for_each(|(bias, term)| *bias += term);
        tail = &call.node.outputs[0];
    }

    let has_filters_first = head.kind() == "Conv" || head.flag("transB");
    let taps = match head.quantised_layer() {
        Some(quantised) => {
            let bias = head
                .has_input(2)
                .then(|| constant(graph, head, 2))
                .transpose()?;
            let constants = (constant(graph, head, 1)?, bias);
            Taps::Bytes(byte_taps(quantised, constants, &scales, has_filters_first)?)
        }
        None => Taps::Floats(FloatTaps {
            unscaled: float_taps(graph, head, filters)?,
            scales,
        }),
    };
    Ok(LayerWeights {
        taps,
        has_filters_first,
        bias,
        packed: PackedCopies::default(),
    })
}

fn float_taps<'a>(
    graph: &'a Graph,
    head: Call,
    filters: usize,
) -> Result<Cow<'a, [f32]>, RunError> {
    Ok(
        match (head.node.op.ends_with("Normalization"), head.has_input(1)) {
            (true, true) => per_channel(graph, head, 1, filters)?.into(),
            (true, false) => vec![1.0; filters].into(),
            (false, _) => values(graph, head, 1)?,
        },
    )
}
