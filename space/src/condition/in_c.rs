//! A space's conditions as C, for the header that a database exports.

use std::fmt::Write;

use super::circuit::{Circuit, Gate};
use super::compile::compile;
use super::constants::Constants;
use super::function::Unary;
use super::operator::Operator;
use super::scalar::Scalar;
use crate::knob::Knob;

/// The C functions that exported conditions call. They need `math.h`, `stdio.h` and `stdlib.h`.
pub const ARITHMETIC_IN_C: &str = include_str!("arithmetic.h");

/// See [`conditions_in_c`](crate::internal::conditions_in_c).
pub(crate) fn in_c(
    conditions: &[String],
    knobs: &[Knob],
    constants: &Constants,
    point: &[u32],
    keys: &[(&str, Option<usize>)],
) -> Option<String> {
    let mut fixed = constants.clone();
    fixed.retain(|name, _| keys.iter().all(|(key, _)| key != name));
    let mut inputs: Vec<Knob> = knobs
        .iter()
        .map(|knob| knob.clone().resolve(&fixed).ok())
        .collect::<Option<_>>()?;
    // As a knob, a key becomes an input of the circuit and not a part of it. It has no
    // values, so that nothing is worked out for it in advance.
    let numbers: Vec<_> = keys
        .iter()
        .filter_map(|&(name, place)| Some((name, place?)))
        .collect();
    inputs.extend(numbers.iter().map(|(name, _)| Knob::new(name, [0; 0])));
    let circuit = compile(conditions, &inputs, &fixed)
        .ok()
        .filter(has_plain_types)?;

    let mut body = format!("    double w[{}];\n", circuit.gates.len() + 1);
    for (wire, gate) in circuit.gates.iter().enumerate() {
        let value = match gate {
            Gate::Constant(scalar) => literal(*scalar),
            Gate::Input { knob, table } => match point.get(*knob) {
                Some(&position) => literal(table[position as usize]),
                None => format!("key[{}]", numbers[knob - point.len()].1),
            },
            Gate::Unary(unary, a) => format!("kerntune_call_(KERNTUNE_{unary:?}_, w[{a}])"),
            Gate::Choice([test, then, other]) => {
                format!("kerntune_choose_(w[{test}], w[{then}], w[{other}])")
            }
            Gate::Binary(operator, [a, b]) => {
                format!("kerntune_apply_(KERNTUNE_{operator:?}_, w[{a}], w[{b}])")
            }
        };
        writeln!(body, "    w[{wire}] = {value};").ok()?;
    }
    let checks = circuit
        .checks
        .iter()
        .map(|(wire, _)| format!(" && kerntune_choose_(w[{wire}], 1, 0) == 1"));
    Some(format!(
        "{body}    (void)key, (void)w;\n    return 1{};\n",
        checks.collect::<String>()
    ))
}

/// C holds every number as a double, so it can't refuse `4.0` where Python takes only `4`.
fn has_plain_types(circuit: &Circuit) -> bool {
    let is_float = |scalar: &Scalar| matches!(scalar, Scalar::Float(_));
    let mut may_be_float: Vec<bool> = Vec::new();
    for gate in &circuit.gates {
        let any = |wires: &[usize]| wires.iter().any(|&wire| may_be_float[wire]);
        let (needs_integers, gives_float): (&[usize], _) = match gate {
            Gate::Constant(scalar) => (&[], is_float(scalar)),
            Gate::Input { table, .. } => (&[], table.iter().any(is_float)),
            Gate::Unary(unary, wire) if unary.needs_integer() => {
                (std::slice::from_ref(wire), false)
            }
            Gate::Unary(Unary::Abs, wire) => (&[], may_be_float[*wire]),
            Gate::Unary(unary, _) => (&[], unary.gives_float()),
            Gate::Binary(operator, wires) if operator.needs_integers() => (wires, false),
            Gate::Binary(Operator::RoundTo, wires) => (&wires[1..], any(wires)),
            Gate::Binary(Operator::Divide | Operator::Logarithm, _) => (&[], true),
            Gate::Binary(operator, wires) => (&[], !operator.compares() && any(wires)),
            Gate::Choice(wires) => (&[], any(&wires[1..])),
        };
        if any(needs_integers) {
            return false;
        }
        may_be_float.push(gives_float);
    }
    true
}

/// Words and the undefined are numbers too large to be meant, because `-ffast-math` has no NaN.
fn literal(scalar: Scalar) -> String {
    match scalar {
        Scalar::Int(int) => format!("{:?}", int as f64),
        Scalar::Float(float) if float.is_finite() => format!("{float:?}"),
        Scalar::Float(float) if float.is_infinite() => {
            format!("KERNTUNE_WORD_ / {:?}", float.signum() * 1.5)
        }
        Scalar::Word(word) => format!("KERNTUNE_WORD_ * {}", u64::from(word) + 1),
        _ => "KERNTUNE_UNDEFINED_".to_owned(),
    }
}
