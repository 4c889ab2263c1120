//! Float operators between `DequantizeLinear` and `QuantizeLinear`.

use super::unit::{Channels, Finder, Unit, input};
use crate::element::ElementType;
use crate::encoding::Encoding;
use crate::fuse::clip_bounds;
use crate::shapes::{Call, axis_of};

/// The most activations between an operator and its `QuantizeLinear`.
const MOST_CLAMPS: usize = 3;

/// The unit of a float operator that reads quantised tensors.
pub(super) fn around(finder: &Finder, at: usize) -> Option<Unit> {
    let call = finder.facts.call(at);
    let (op, inputs) = (call.node.op.as_str(), &call.node.inputs);
    let mut unit = Unit::new(op, at, call);
    // Reads the bytes behind an input, if there are such, and otherwise the input.
    let mut read = |name: &str| {
        let is_quantised = read_bytes(finder, &mut unit, name, None).is_some();
        if !is_quantised {
            unit.read(name, None);
        }
        is_quantised
    };
    let mut quantised = || Vec::from_iter(inputs.iter().map(|name| read(name)));
    let (fits, needs_output) = match op {
        "Conv" | "Gemm" | "MatMul" => return layer(finder, unit, call),
        "BatchNormalization" => return batch_norm(finder, unit, call),
        "LayerNormalization" => return norm(finder, unit, call),
        "Add" | "Mul" | "Sub" => (quantised() == [true; 2], true),
        "Concat" => (quantised().contains(&true), true),
        "AveragePool" | "GlobalAveragePool" | "GlobalMaxPool" | "MaxPool" | "ReduceMean" => {
            (quantised().first() == Some(&true), false)
        }
        _ => return None,
    };
    (fits && (write_bytes(finder, &mut unit).is_some() || !needs_output)).then_some(unit)
}

/// The unit of a `QuantizeLinear` or a `DequantizeLinear` by itself.
pub(super) fn alone(finder: &Finder, at: usize) -> Option<Unit> {
    let call = finder.facts.call(at);
    let mut unit = Unit::new(call.op(), at, call);
    unit.attributes.clear();
    if is(call, "DequantizeLinear") {
        let name = input(call, 0);
        unit.read(name, Some(finder.bytes(name, parameters(call), None)?));
    } else {
        unit.quantised.output = Some(quantisation(finder, call)?);
        unit.read(input(call, 0), None);
    }
    Some(unit)
}

/// Whether it is this operator, in `f32`, with no blocks.
fn is(call: Call, op: &str) -> bool {
    let is_usual = |name: &String| match name.as_str() {
        "axis" | "saturate" => true,
        "block_size" => !call.flag(name),
        "output_dtype" if op == "QuantizeLinear" => true,
        "output_dtype" | "precision" => matches!(call.int(name, 0), 0 | 1),
        _ => false,
    };
    call.op() == op && call.has_input(1) && call.node.attributes.keys().all(is_usual)
}

fn parameters<'a>(call: Call<'a>) -> [&'a str; 2] {
    [input(call, 1), input(call, 2)]
}

/// What a `QuantizeLinear` of a tensor that is no constant gives.
fn quantisation(finder: &Finder, call: Call) -> Option<Encoding> {
    let (facts, source) = (finder.facts, input(call, 0));
    let fits = is(call, "QuantizeLinear")
        && !facts.is_constant(source)
        && facts
            .element(source)
            .is_none_or(|element| element == ElementType::F32);
    fits.then(|| finder.bytes(call.node.outputs.first()?, parameters(call), None))?
}

/// The `DequantizeLinear` that makes this tensor.
fn dequantisation<'a>(finder: &Finder<'a>, name: &str) -> Option<(usize, Call<'a>)> {
    let at = finder.facts.producer(name)?;
    Some((at, finder.facts.call(at))).filter(|&(_, call)| is(call, "DequantizeLinear"))
}

/// Has the unit read the bytes behind a tensor, which are weights if there are `channels`.
fn read_bytes(
    finder: &Finder,
    unit: &mut Unit,
    name: &str,
    channels: Option<Channels>,
) -> Option<()> {
    let (at, call) = dequantisation(finder, name)?;
    let encoding = finder.bytes(input(call, 0), parameters(call), channels)?;
    if encoding.scales.len().max(encoding.zeros.len()) > 1 {
        let axis = axis_of(call.int("axis", 1), call.input(0).ok()?.rank()).ok()?;
        (axis == channels?.axis).then_some(())?;
    }
    unit.read(input(call, 0), Some(encoding));
    unit.borrowed.push(at);
    Some(())
}

/// Has the unit read a constant row: of floats, or of any integers behind a `DequantizeLinear`.
fn read_row(finder: &Finder, unit: &mut Unit, name: &str, channels: Channels) -> Option<()> {
    let (source, element, names) = match dequantisation(finder, name) {
        Some((at, call)) => {
            unit.borrowed.push(at);
            let element = finder.facts.element(input(call, 0))?;
            let is_whole = element.is_byte() || element == ElementType::I32;
            (
                input(call, 0),
                is_whole.then_some(element)?,
                parameters(call),
            )
        }
        None => (
            name,
            finder
                .facts
                .element(name)
                .filter(|&own| own == ElementType::F32)?,
            [""; 2],
        ),
    };
    unit.read(
        source,
        Some(finder.encoding(element, names, Some(channels))?),
    );
    finder.is_row(source, channels).then_some(())
}

/// Has the unit take the `QuantizeLinear` after it, with any `Relu` or `Clip` between.
fn write_bytes(finder: &Finder, unit: &mut Unit) -> Option<()> {
    let mut call = finder.facts.call(unit.own[0]);
    let (mut nodes, mut bounds) = (Vec::new(), [f32::NEG_INFINITY, f32::INFINITY]);
    while nodes.len() <= MOST_CLAMPS {
        let (at, next) = finder
            .next(call)
            .filter(|&(_, next)| input(next, 0) == call.node.outputs[0])?;
        nodes.push(at);
        let is_fixed = |name: &String| name.is_empty() || finder.facts.is_constant(name);
        let (low, high) = match next.node.op.as_str() {
            "Relu" => (0.0, f32::INFINITY),
            "Clip" if next.node.inputs[1..].iter().all(is_fixed) => clip_bounds(next).ok()??,
            _ => {
                let output = quantisation(finder, next)?;
                let clamp = bounds.map(|bound| output.encode(bound)).into();
                unit.quantised.clamp = (clamp != output.range()).then_some(clamp);
                unit.quantised.output = Some(output);
                unit.own.extend(nodes);
                return Some(());
            }
        };
        (bounds, call) = (bounds.map(|bound| bound.clamp(low, high)), next);
    }
    None
}

fn layer(finder: &Finder, mut unit: Unit, call: Call) -> Option<Unit> {
    read_bytes(finder, &mut unit, input(call, 0), None)?;
    let (_, weights) = dequantisation(finder, input(call, 1))?;
    let channels = finder.filters(&call.node.op, call, input(weights, 0))?;
    read_bytes(finder, &mut unit, input(call, 1), Some(channels))?;
    if call.has_input(2) {
        read_row(finder, &mut unit, input(call, 2), channels)?;
    }
    for (encoding, factor) in unit.quantised.inputs[1..].iter_mut().zip(["alpha", "beta"]) {
        *encoding = encoding
            .take()
            .map(|own| own.scaled(call.float(factor, 1.0) as f32));
        unit.attributes.remove(factor);
    }
    // An 8-bit output has its bias in 32 bits. Where that is too few, the output is in floats.
    let bias = (unit.inputs.get(2)).and_then(|bias| finder.numbers(bias, Some(channels)));
    let whole = bias.map_or_else(Vec::new, |bias| unit.quantised.whole_bias(&bias));
    if whole.iter().all(|&bias| f64::from(bias as i32) == bias) {
        write_bytes(finder, &mut unit);
    }
    unit.has_finite_scales().then_some(unit)
}

/// It runs in floats, but has constants behind a `DequantizeLinear`.
fn norm(finder: &Finder, mut unit: Unit, call: Call) -> Option<Unit> {
    let (_, scales) = dequantisation(finder, input(call, 1))?;
    let count = scales.input(0).ok()?.count();
    unit.read(input(call, 0), None);
    for name in call.node.inputs[1..]
        .iter()
        .take_while(|name| !name.is_empty())
    {
        read_row(finder, &mut unit, name, Channels { axis: 0, count })?;
    }
    Some(unit)
}

/// It goes from bytes to bytes, and any of its constants may stand behind a `DequantizeLinear`.
fn batch_norm(finder: &Finder, mut unit: Unit, call: Call) -> Option<Unit> {
    let count = call.input(3).ok()?.count();
    read_bytes(finder, &mut unit, input(call, 0), None)?;
    for at in 1..=4 {
        read_row(
            finder,
            &mut unit,
            input(call, at),
            Channels { axis: 0, count },
        )?;
    }
    write_bytes(finder, &mut unit).map(|()| unit)
}
