//! Sums, products and activations that no layer's epilogue has taken.

use kerntune_kernels::internal::Combine;
use kerntune_space::{Activation, Dtype};

use super::builder::{Builder, order_for, shape_of};
use super::weights::normalisation;
use crate::fuse::{Effect, Epilogue, Flow, Kernel, Tail, clip_bounds, fuse};
use crate::run::error::RunError;
use crate::run::view::{View, plain};
use crate::shapes::Call;

pub(super) fn is_arithmetic(call: Call) -> bool {
    let activations = [
        "Clip",
        "Gelu",
        "HardSigmoid",
        "HardSwish",
        "LeakyRelu",
        "Neg",
        "Relu",
        "Sigmoid",
    ];
    let op = call.node.op.as_str();
    binary(op).is_some() || op == "BatchNormalization" || activations.contains(&op)
}

fn binary(op: &str) -> Option<Combine> {
    match op {
        "Add" | "Sum" => Some(Combine::Add),
        "Sub" => Some(Combine::Sub),
        "Mul" => Some(Combine::Mul),
        "Div" => Some(Combine::Div),
        "PRelu" => Some(Combine::Prelu),
        _ => None,
    }
}

/// One step for the node, and for the activation that follows it.
pub(super) fn emit(builder: &mut Builder, flow: &mut Flow, at: usize) -> Result<(), RunError> {
    let call = flow.call(at);
    let (combine, operands, effect) = operation(builder, call)?;
    let epilogue = Epilogue::new(Kernel::Elementwise, false).then(effect.as_slice());
    let mut epilogue = epilogue.expect("an empty epilogue takes an activation or a clamp");
    if let Some(tail) = Tail::of(flow, at, 1) {
        let matches = fuse(tail, &mut epilogue)?;
        builder
            .nodes
            .extend(matches.into_iter().flat_map(|found| found.nodes));
    }
    builder
        .nodes
        .iter()
        .for_each(|&node| flow.is_taken[node] = true);

    let (tensor, shape) = (call.output()?, shape_of(call.output()?));
    let order = match operands.iter().find(|operand| operand.shape == shape) {
        Some(whole) => order_for(tensor, whole),
        None => plain(shape.len()),
    };
    let aligned = |operand: View| match combine {
        Combine::Copy => operand,
        _ => builder.aligned(operand, &shape, &order),
    };
    let operands: Vec<View> = operands.into_iter().map(aligned).collect();
    let output = builder.inner(Dtype::F32, &shape, &order);
    builder.elementwise((combine, epilogue.for_kernel()), &operands, &output);
    let last = builder.nodes.last().map_or(call, |&last| flow.call(last));
    builder.define(&last.node.outputs[0], output);
    Ok(())
}

fn operation(
    builder: &mut Builder,
    call: Call,
) -> Result<(Combine, Vec<View>, Option<Effect>), RunError> {
    let (op, input) = (call.node.op.as_str(), builder.input(call, 0)?);
    if let Some(combine) = binary(op) {
        return Ok((combine, vec![input, builder.input(call, 1)?], None));
    }
    let effect = match op {
        "BatchNormalization" => {
            let mut shape = vec![1; input.rank().max(2) - 1];
            shape[0] = call.input(0)?.extent(1)? as usize;
            let [scales, biases] = normalisation(builder.graph, call, shape[0])?;
            let [scales, biases] =
                [scales, biases].map(|values| builder.constant(values.into(), &shape));
            return Ok((Combine::MulAdd, vec![input, scales, biases], None));
        }
        "HardSigmoid" => {
            let [slope, middle] = [("alpha", 0.2), ("beta", 0.5)]
                .map(|(name, usual)| builder.scalar(Dtype::F32, call.float(name, usual)));
            return Ok((
                Combine::MulAdd,
                vec![input, slope, middle],
                Some(Effect::Clamp(0.0, 1.0)),
            ));
        }
        "LeakyRelu" => {
            return Ok((
                Combine::Prelu,
                vec![input, builder.scalar(Dtype::F32, call.float("alpha", 0.01))],
                None,
            ));
        }
        "Neg" => {
            return Ok((
                Combine::Mul,
                vec![input, builder.scalar(Dtype::F32, -1.0)],
                None,
            ));
        }
        "Clip" => {
            let (low, high) =
                clip_bounds(call)?.ok_or_else(|| call.fault("its bounds are not fixed"))?;
            Effect::Clamp(low, high)
        }
        "Gelu" if call.text("approximate") == "tanh" => Effect::Activation(Activation::GeluTanh),
        "Gelu" => Effect::Activation(Activation::Gelu),
        "HardSwish" => Effect::Activation(Activation::HardSwish),
        "Sigmoid" => Effect::Activation(Activation::Sigmoid),
        _ => Effect::Activation(Activation::Relu),
    };
    Ok((Combine::Copy, vec![input], Some(effect)))
}
