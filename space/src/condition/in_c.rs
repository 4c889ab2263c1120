//! A space's conditions as C, for the header that a database exports.

use std::fmt::Write;

use super::circuit::Gate;
use super::{Constants, Scalar, compile};
use crate::knob::Knob;

/// See [`Space::conditions_in_c`](crate::Space::conditions_in_c). The header defines the functions that this calls.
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
    // As a knob, a key becomes an input of the circuit and not a part of it.
    let numbers: Vec<_> = keys
        .iter()
        .filter_map(|&(name, place)| Some((name, place?)))
        .collect();
    inputs.extend(numbers.iter().map(|(name, _)| Knob::new(name, [0])));
    let circuit = compile(conditions, &inputs, &fixed).ok()?;

    let mut body = format!("    double w[{}];\n", circuit.gates.len() + 1);
    for (wire, gate) in circuit.gates.iter().enumerate() {
        let value = match gate {
            Gate::Constant(scalar) => literal(*scalar),
            Gate::Input { knob, table } => match point.get(*knob) {
                Some(&position) => literal(table[position as usize]),
                None => format!("key[{}]", numbers[knob - point.len()].1),
            },
            Gate::Not(test) => format!("kerntune_choose_(w[{test}], 0, 1)"),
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

/// Words and the undefined are numbers too large to be meant, because `-ffast-math` has no NaN.
fn literal(scalar: Scalar) -> String {
    match scalar {
        Scalar::Int(int) => format!("{:?}", int as f64),
        Scalar::Float(float) if float.is_finite() => format!("{float:?}"),
        Scalar::Word(word) => format!("KERNTUNE_WORD_ * {}", u64::from(word) + 1),
        _ => "KERNTUNE_UNDEFINED_".to_owned(),
    }
}
