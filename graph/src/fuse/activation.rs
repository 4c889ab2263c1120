//! Activations, as one node or as the parts that exporters write.

use std::collections::{BTreeSet, HashMap};

use kerntune_space::Activation;

use super::epilogue::Effect;
use super::formula::{Formula, Gate};
use super::pattern::{Flow, Match, Tail};
use crate::shapes::{Call, Known, NO_INPUT, Tensor};

/// GELU by tanh has nine nodes at most.
const MAX_NODES: usize = 16;

/// A `Clip` whose bounds are fixed. One with bounds that vary stays a node of its own.
pub(super) fn clamp(tail: &Tail) -> Known<Option<Match>> {
    let Some((node, call, 0)) = tail
        .sole_reader()
        .filter(|(_, call, _)| call.node.op == "Clip")
    else {
        return Ok(None);
    };
    Ok(clip_bounds(call)?.map(|(low, high)| Match::one(node, &[Effect::Clamp(low, high)])))
}

/// The bounds of a `Clip`, if they are fixed and in order.
pub(crate) fn clip_bounds(call: Call) -> Known<Option<(f32, f32)>> {
    let bounds = bounds(call)?.filter(|(low, high)| low <= high);
    Ok(bounds.map(|(low, high)| (low as f32, high as f32)))
}

fn bounds(call: Call) -> Known<Option<(f64, f64)>> {
    let bound = |name, at, open: f64| -> Known<Option<f64>> {
        let bound = match call.input(at) {
            _ if !call.has_input(at) => Some(call.float(name, open)),
            Ok(input) => input.scalar()?,
            Err(_) => None,
        };
        Ok(bound.map(opened))
    };
    Ok(bound("min", 1, f64::NEG_INFINITY)?.zip(bound("max", 2, f64::INFINITY)?))
}

/// Exporters write an open end as the largest float.
fn opened(bound: f64) -> f64 {
    if bound.abs() >= f32::MAX.into() {
        bound * f64::INFINITY
    } else {
        bound
    }
}

/// The activation that ONNX Runtime's optimiser has made a part of the node, unless no kernel has it.
pub(crate) fn attached(call: Call) -> Option<Vec<Effect>> {
    let listed = call
        .floats("activation_params", NO_INPUT)
        .ok()?
        .unwrap_or_default();
    let [alpha, beta] = [(0, "activation_alpha"), (1, "activation_beta")].map(|(at, name)| {
        listed
            .get(at)
            .copied()
            .unwrap_or(call.float(name, f64::NAN))
    });
    let formula = match call.text("activation") {
        "" => return Some(Vec::new()),
        "Clip" if alpha <= beta => {
            return Some(vec![Effect::Clamp(
                opened(alpha) as f32,
                opened(beta) as f32,
            )]);
        }
        "Relu" => Formula::X.through(Gate::Relu),
        "Sigmoid" => Formula::X.through(Gate::Sigmoid),
        "LeakyRelu" => Formula::X.leaky(alpha),
        "HardSigmoid" => Formula::X.affine(alpha, beta)?.through(Gate::Saturate),
        "HardSwish" => Formula::X.activated(Activation::HardSwish),
        _ => None,
    };
    Some(vec![Effect::Activation(formula?.activation()?)])
}

/// The longest run of nodes that computes an activation of the tail, and whose inner values nothing else reads.
pub(super) fn activation(tail: &Tail) -> Known<Option<Match>> {
    activation_of(
        tail.flow,
        tail.name,
        &|call| tail.is_kept_by(call),
        &|bias| tail.is_per_channel(bias),
    )
}

/// The same of any tensor. `keeps_shape` judges each node, and `is_bias` what one adds first.
pub(crate) fn activation_of(
    flow: &Flow,
    name: &str,
    keeps_shape: &dyn Fn(Call) -> bool,
    is_bias: &dyn Fn(&Tensor) -> bool,
) -> Known<Option<Match>> {
    let mut formulas = HashMap::from([(name, Formula::X)]);
    let (mut nodes, mut found) = (Vec::new(), None);
    let mut next: BTreeSet<_> = flow.readers(name).iter().copied().collect();
    // Each node that reads a value so far must be a part, so the first that can't be one ends the search.
    while let Some(Some(node)) = next.pop_first().filter(|_| nodes.len() < MAX_NODES) {
        let call = flow.call(node);
        let Some(output) = flow.sole_output(node).filter(|_| keeps_shape(call)) else {
            break;
        };
        let Some((formula, has_bias)) = evaluate(call, is_bias, &formulas)? else {
            break;
        };
        formulas.insert(output, formula);
        nodes.push(node);
        if let Some(activation) = formula.activation().filter(|_| next.is_empty()) {
            let bias = has_bias.then_some(Effect::Bias);
            let effects = bias
                .into_iter()
                .chain([Effect::Activation(activation)])
                .collect();
            found = Some(Match {
                nodes: nodes.clone(),
                effects,
            });
        }
        if has_bias {
            break;
        }
        next.extend(flow.readers(output));
    }
    Ok(found)
}

/// A node's output as a function of the tail, and whether the node first adds a bias to the tail.
fn evaluate(
    call: Call,
    is_bias: &dyn Fn(&Tensor) -> bool,
    formulas: &HashMap<&str, Formula>,
) -> Known<Option<(Formula, bool)>> {
    let operand = |at: usize| -> Known<Option<Formula>> {
        let known = (call.node.inputs.get(at)).and_then(|name| formulas.get(name.as_str()));
        Ok(match (known, call.input(at)) {
            (Some(&formula), _) => Some(formula),
            (None, Ok(input)) => input.scalar()?.map(Formula::constant),
            (None, Err(_)) => None,
        })
    };
    let op = call.node.op.as_str();
    let has_bias =
        matches!(op, "com.microsoft.BiasGelu" | "com.microsoft.FastGelu") && call.has_input(1);
    if has_bias && !(formulas.len() == 1 && call.input(1).is_ok_and(is_bias)) {
        return Ok(None);
    }
    let formula = match op {
        "Add" | "Sub" | "Mul" | "Div" | "Pow" => operand(0)?
            .zip(operand(1)?)
            .and_then(|(a, b)| arithmetic(op, a, b)),
        "Clip" => operand(0)?
            .zip(bounds(call)?)
            .and_then(|(x, (low, high))| x.clamped(low, high)),
        _ => {
            let input = (call.node.inputs.first()).and_then(|name| formulas.get(name.as_str()));
            input.and_then(|&x| unary(call, x))
        }
    };
    Ok(formula.map(|formula| (formula, has_bias)))
}

fn arithmetic(op: &str, a: Formula, b: Formula) -> Option<Formula> {
    match (op, b.as_constant()) {
        ("Add", _) => a.plus(b),
        ("Sub", _) => a.plus(b.affine(-1.0, 0.0)?),
        ("Mul", _) => a.times(b),
        ("Div", Some(divisor)) => a.affine(divisor.recip(), 0.0),
        ("Pow", Some(2.0)) => a.times(a),
        ("Pow", Some(3.0)) => a.times(a)?.times(a),
        _ => None,
    }
}

fn unary(call: Call, x: Formula) -> Option<Formula> {
    let swish = |alpha| {
        x.times(
            x.affine(call.float("alpha", alpha), 0.0)?
                .through(Gate::Sigmoid)?,
        )
    };
    match call.node.op.as_str() {
        "Relu" => x.through(Gate::Relu),
        "Sigmoid" => x.through(Gate::Sigmoid),
        "Erf" => x.through(Gate::Erf),
        "Tanh" => x.through(Gate::Tanh),
        "LeakyRelu" => x.leaky(call.float("alpha", 0.01)),
        "HardSigmoid" => x
            .affine(call.float("alpha", 0.2), call.float("beta", 0.5))?
            .through(Gate::Saturate),
        "HardSwish" => x.activated(Activation::HardSwish),
        "Swish" => swish(1.0),
        "com.microsoft.QuickGelu" => swish(1.702),
        "Gelu" if call.text("approximate") == "tanh" => x.activated(Activation::GeluTanh),
        "com.microsoft.FastGelu" => x.activated(Activation::GeluTanh),
        "Gelu" | "com.microsoft.Gelu" | "com.microsoft.BiasGelu" => x.activated(Activation::Gelu),
        _ => None,
    }
}
