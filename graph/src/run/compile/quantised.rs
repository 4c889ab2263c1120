//! The quantised nodes between layers.

use kerntune_kernels::internal::{ByteOp, Combine, Rounding};
use kerntune_space::Dtype;
use kerntune_space::internal::op::Epilogue;

use super::builder::{Builder, order_for, shape_of};
use super::coded::Coded;
use super::moves;
use super::weights::normalisation;
use crate::encoding::{Encoding, Quantised};
use crate::pointwise;
use crate::run::error::RunError;
use crate::run::view::{View, plain};
use crate::shapes::Call;

/// An operand as the float operator sees it, if it is a function of some bytes.
fn coded(builder: &mut Builder, call: Call, at: usize) -> Result<Option<Coded>, RunError> {
    let encoding = call.node.quantised.as_ref().and_then(|own| own.input(at));
    call.input(at)?;
    Ok(builder
        .coded(&call.node.inputs[at])?
        .map(|coded| coded.decoded(encoding)))
}

/// The same, computed.
pub(super) fn floats(builder: &mut Builder, call: Call, at: usize) -> Result<View, RunError> {
    match coded(builder, call, at)?.filter(|_| call.node.quantised.is_some()) {
        Some(coded) => Ok(builder.computed(&coded)),
        None => builder.input(call, at),
    }
}

/// Takes a pointwise node into the function of its operands, if those are numbers or come from the same bytes.
pub(super) fn tabulate(builder: &mut Builder, call: Call) -> Result<bool, RunError> {
    let (Some(count), Some(function)) = (pointwise::operands(call), pointwise::function(call))
    else {
        return Ok(false);
    };
    let (mut source, mut operands) = (None::<Coded>, Vec::new());
    for at in 0..count {
        let own = coded(builder, call, at)?;
        let number = match builder.graph.constant(&call.node.inputs[at]) {
            Some(_) => call.input(at)?.scalar()?,
            None => None,
        };
        let bits = own
            .as_ref()
            .and_then(|own| builder.constant_byte(&own.bytes));
        operands.push(match (own, bits, number) {
            (Some(own), Some(bits), _) if count > 1 => [own.value(bits); 256],
            (Some(own), ..) if source.get_or_insert_with(|| own.clone()).bytes == own.bytes => {
                std::array::from_fn(|bits| own.value(bits as u8))
            }
            (None, _, Some(number)) => [number as f32; 256],
            _ => return Ok(false),
        });
    }
    let Some(source) = source else {
        return Ok(false);
    };
    let result = source.with(|bits| {
        function(
            operands[0][usize::from(bits)],
            operands[count - 1][usize::from(bits)],
        )
    });
    let mut result = result.encoded(call.node.quantised.as_deref());
    // A constant may add axes of one.
    let shape = shape_of(call.output()?);
    if shape != result.bytes.shape {
        result.bytes = result.bytes.broadcast(&shape);
    }
    result.node = builder.nodes.last().copied();
    builder.define_coded(&call.node.outputs[0], result);
    Ok(true)
}

/// The steps of a quantised node that is neither a layer nor part of a table.
pub(super) fn emit(
    builder: &mut Builder,
    call: Call,
    quantised: &Quantised,
) -> Result<(), RunError> {
    let output = match call.kind() {
        "Add" | "Mul" | "Sub" => arithmetic(builder, call, quantised)?,
        "BatchNormalization" => normalise(builder, call, quantised)?,
        "Concat" => {
            let parts =
                (0..call.node.inputs.len()).map(|at| requantised(builder, call, quantised, at));
            let parts = parts.collect::<Result<Vec<_>, _>>()?;
            moves::concat(builder, call, &parts)?
        }
        _ => requantised(builder, call, quantised, 0)?,
    };
    builder.define(&call.node.outputs[0], output);
    Ok(())
}

/// An operand in the encoding of the output.
fn requantised(
    builder: &mut Builder,
    call: Call,
    quantised: &Quantised,
    at: usize,
) -> Result<View, RunError> {
    Ok(match coded(builder, call, at)? {
        Some(coded) => builder.computed(&coded.encoded(Some(quantised))),
        None => {
            let floats = builder.input(call, at)?;
            quantise(builder, floats, quantised)
        }
    })
}

fn rounding(quantised: &Quantised, output: &Encoding) -> Rounding {
    let (low, high) = quantised.clamp.unwrap_or(output.range());
    Rounding {
        zero: output.zero(),
        low,
        high,
    }
}

/// Floats as the output of a node with these encodings.
fn quantise(builder: &mut Builder, floats: View, quantised: &Quantised) -> View {
    let Some(output) = &quantised.output else {
        return floats;
    };
    let bytes = builder.inner(output.dtype(), &floats.shape, &floats.order());
    builder.bytewise(
        ByteOp::Quantise(output.scale(), rounding(quantised, output)),
        &[floats],
        &bytes,
    );
    bytes
}

/// A sum, a difference or a product of two tensors of bytes.
fn arithmetic(builder: &mut Builder, call: Call, quantised: &Quantised) -> Result<View, RunError> {
    let encodings = (quantised.input(0), quantised.input(1), &quantised.output);
    let (Some(a), Some(b), Some(output)) = encodings else {
        return Err(call.fault("its tensors are not all in 8 bits").into());
    };
    let (mut operands, mut zeros) = (
        [builder.input(call, 0)?, builder.input(call, 1)?],
        [a.zero(), b.zero()],
    );
    if a.element != b.element {
        // The kernels take one type, and 128 more or less is the other.
        let shift = a.range().0 - b.range().0;
        let retyped = Quantised {
            output: Some(Encoding {
                element: a.element,
                scales: vec![1.0],
                zeros: vec![shift],
            }),
            ..Quantised::default()
        };
        operands[1] = builder.computed(&Coded::of(operands[1].clone()).encoded(Some(&retyped)));
        zeros[1] += shift;
    }
    let (to, [first, second]) = (
        rounding(quantised, output),
        [a, b].map(|own| own.scale() / output.scale()),
    );
    let op = match call.kind() {
        "Add" => ByteOp::Add(a.dtype(), zeros, [first, second], to),
        "Sub" => ByteOp::Add(a.dtype(), zeros, [first, -second], to),
        _ => ByteOp::Mul(a.dtype(), zeros, a.scale() * second, to),
    };
    let (tensor, shape) = (call.output()?, shape_of(call.output()?));
    let whole = operands.iter().find(|operand| operand.shape == shape);
    let order = whole.map_or_else(|| plain(shape.len()), |whole| order_for(tensor, whole));
    let operands = operands.map(|operand| builder.aligned(operand, &shape, &order));
    let result = builder.inner(output.dtype(), &shape, &order);
    builder.bytewise(op, &operands, &result);
    Ok(result)
}

/// A `BatchNormalization` from bytes to bytes.
fn normalise(builder: &mut Builder, call: Call, quantised: &Quantised) -> Result<View, RunError> {
    let (Some(from), Some(to)) = (quantised.input(0), &quantised.output) else {
        return Err(call.fault("its tensors are not all in 8 bits").into());
    };
    let (input, channels) = (builder.input(call, 0)?, call.input(0)?.extent(1)? as usize);
    let (shape, order) = (input.shape.clone(), order_for(call.output()?, &input));
    let mut along = vec![1; shape.len() - 1];
    along[0] = channels;
    let [scales, biases] = normalisation(builder.graph, call, channels)?;
    let [scales, biases] = [(scales, from.scale()), (biases, 1.0)].map(|(values, factor)| {
        let steps = Vec::from_iter(values.iter().map(|value| value * factor / to.scale()));
        builder.constant(steps.into(), &along)
    });
    let operands = [builder.aligned(input, &shape, &order), scales, biases];
    let result = builder.inner(to.dtype(), &shape, &order);
    let op = ByteOp::MulAdd(from.dtype(), from.zero(), rounding(quantised, to));
    builder.bytewise(op, &operands, &result);
    Ok(result)
}

/// Defines the output of a quantised pooling, mean, softmax or norm, from that of its kernel, which read `input`.
pub(super) fn finish(
    builder: &mut Builder,
    name: &str,
    quantised: &Quantised,
    input: Dtype,
    mut result: View,
) {
    if result.dtype != Dtype::F32 {
        let coded = Coded::of(result).decoded(quantised.input(0));
        return builder.define_coded(name, coded.encoded(Some(quantised)));
    }
    // This is a mean of bytes.
    if let Some(encoding) = quantised.input(0).filter(|_| input != Dtype::F32) {
        for (combine, number) in [
            (Combine::Sub, encoding.zero() as f32),
            (Combine::Mul, encoding.scale()),
        ] {
            let operands = [result.clone(), builder.scalar(Dtype::F32, number.into())];
            result = builder.inner(Dtype::F32, &result.shape, &result.order());
            builder.elementwise((combine, Epilogue::default()), &operands, &result);
        }
    }
    let output = quantise(builder, result, quantised);
    builder.define(name, output);
}
