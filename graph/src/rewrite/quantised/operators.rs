//! Operators that have scales and zero points among their inputs.

use super::unit::{Channels, Finder, Unit, input};
use crate::element::ElementType;
use crate::encoding::Encoding;
use crate::graph::Attribute;
use crate::shapes::{Call, NO_INPUT};

/// The unit of such a node.
pub(super) fn of(finder: &Finder, at: usize) -> Option<Unit> {
    let call = finder.facts.call(at);
    // The float operator, where each operand stands before its scale and zero point, and where the output's do.
    let (op, operands, output): (_, &[usize], _) = match call.op() {
        "ConvInteger" => return integer("Conv", finder, at),
        "MatMulInteger" => return integer("MatMul", finder, at),
        "QGemm" => ("Gemm", &[0], 7),
        "QLinearAdd" => ("Add", &[0, 3], 6),
        "QLinearAveragePool" => ("AveragePool", &[0], 3),
        "QLinearConcat" => (
            "Concat",
            &Vec::from_iter((2..call.node.inputs.len()).step_by(3)),
            0,
        ),
        "QLinearConv" => ("Conv", &[0], 6),
        "QLinearGlobalAveragePool" => ("GlobalAveragePool", &[0], 3),
        "QLinearLeakyRelu" => ("LeakyRelu", &[0], 3),
        "QLinearMatMul" => ("MatMul", &[0], 6),
        "QLinearMul" => ("Mul", &[0, 3], 6),
        "QLinearSigmoid" => ("Sigmoid", &[0], 3),
        // Its own operator set says which axes make a row.
        "QLinearSoftmax" if (call.int("opset", 0) < 13) == (finder.facts.graph.opset < 13) => {
            ("Softmax", &[0], 3)
        }
        _ => return None,
    };
    let mut unit = Unit::new(op, at, call);
    unit.attributes
        .retain(|name, _| !matches!(name.as_str(), "channels_last" | "opset"));
    if op == "Softmax" {
        (unit.attributes.entry("axis".into())).or_insert(Attribute::Ints(vec![-1]));
    }
    for &at in operands {
        read(finder, &mut unit, call, [at, at + 1, at + 2], None)?;
    }
    if op != "Gemm" || call.has_input(output) {
        let names = [output, output + 1].map(|at| input(call, at));
        unit.quantised.output = Some(finder.bytes(call.node.outputs.first()?, names, None)?);
    }
    if let "Conv" | "Gemm" | "MatMul" = op {
        let channels = finder.filters(op, call, input(call, 3))?;
        read(finder, &mut unit, call, [3, 4, 5], Some(channels))?;
        let weights = &mut unit.quantised.inputs[1];
        *weights = weights
            .take()
            .map(|own| own.scaled(call.float("alpha", 1.0) as f32));
        unit.attributes.remove("alpha");
        read_bias(
            finder,
            &mut unit,
            input(call, if op == "Gemm" { 6 } else { 8 }),
            channels,
        )?;
        unit.has_finite_scales().then_some(())?;
    }
    (!call.flag("channels_last") && !unit.inputs.is_empty()).then_some(unit)
}

/// Has the unit read the node's input at the first position, with the scale and the zero point at the others.
pub(super) fn read(
    finder: &Finder,
    unit: &mut Unit,
    call: Call,
    positions: [usize; 3],
    channels: Option<Channels>,
) -> Option<()> {
    let [name, scales, zeros] = positions.map(|at| input(call, at));
    unit.read(name, Some(finder.bytes(name, [scales, zeros], channels)?));
    Some(())
}

/// It is in the units of the sums.
fn read_bias(finder: &Finder, unit: &mut Unit, name: &str, channels: Channels) -> Option<()> {
    if name.is_empty() {
        return Some(());
    }
    let (element, scales) = (ElementType::I32, unit.quantised.sum_scales());
    unit.read(
        name,
        Some(Encoding {
            element,
            scales,
            zeros: vec![0],
        }),
    );
    (finder.is_row(name, channels) && finder.facts.element(name) == Some(element)).then_some(())
}

/// It gives its sums as they are.
fn integer(op: &str, finder: &Finder, at: usize) -> Option<Unit> {
    let call = finder.facts.call(at);
    let (mut unit, channels) = (
        Unit::new(op, at, call),
        finder.filters(op, call, input(call, 1))?,
    );
    read(finder, &mut unit, call, [0, NO_INPUT, 2], None)?;
    read(finder, &mut unit, call, [1, NO_INPUT, 3], Some(channels))?;
    unit.quantised.output = finder.encoding(ElementType::I32, [""; 2], None);
    Some(unit)
}
