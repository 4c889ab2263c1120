//! The operators that run a subgraph.

use super::call::Call;
use super::scope::Scope;
use super::tensor::{Int, Known, Tensor, axis_of};
use crate::element::ElementType;
use crate::graph::{Attribute, Graph, Node};

/// Infers the tensors of a graph whose inputs are in the scope.
pub(super) type Follow = for<'a> fn(&'a Graph, &mut Scope<'a>);

pub(super) type ControlRule = for<'a> fn(&'a Node, &mut Scope<'a>, Follow) -> Known<Vec<Tensor>>;

pub(super) fn rule(op: &str) -> Option<ControlRule> {
    match op {
        "If" => Some(branches),
        "Loop" => Some(iterations),
        "Scan" => Some(scan),
        _ => None,
    }
}

/// The outputs of the subgraph that the attribute `name` holds, when it is given `inputs`.
fn enter<'a>(
    node: &'a Node,
    name: &str,
    inputs: &[Tensor],
    scope: &mut Scope<'a>,
    follow: Follow,
) -> Known<Vec<Tensor>> {
    let graph = match node.attributes.get(name) {
        Some(Attribute::Graphs(graphs))
            if graphs.len() == 1 && graphs[0].inputs.len() == inputs.len() =>
        {
            &graphs[0]
        }
        _ => {
            return Err(
                Call { node, scope }.fault(&format!("it has no `{name}` that fits its inputs"))
            );
        }
    };
    let names = graph.inputs.iter().map(|input| input.name.as_str());
    // A subgraph's own names may hide outer ones.
    let own = (names.clone())
        .chain(graph.constants.keys().map(String::as_str))
        .chain((graph.nodes.iter().flat_map(|node| &node.outputs)).map(String::as_str));
    let hidden: Vec<_> = own
        .filter_map(|name| scope.tensors.remove_entry(name))
        .collect();
    scope
        .tensors
        .extend(names.zip(inputs.iter().cloned().map(Ok)));
    follow(graph, scope);
    let outputs = graph.outputs.iter().map(|output| {
        let known = scope.tensors.get(output.name.as_str()).cloned();
        known.unwrap_or_else(|| Err(format!("nothing produces `{}`", output.name).into()))
    });
    let outputs = outputs.collect();
    scope.tensors.extend(hidden);
    outputs
}

fn are_alike(a: &[Tensor], b: &[Tensor]) -> bool {
    let is_alike = |(a, b): (&Tensor, &Tensor)| {
        a.shape() == b.shape() && a.element == b.element && a.items.is_none() && b.items.is_none()
    };
    a.len() == b.len() && a.iter().zip(b).all(is_alike)
}

fn without_values(tensor: &Tensor) -> Tensor {
    tensor.mapped(|_| None)
}

/// The branch that the condition picks, or else what both agree on.
fn branches<'a>(node: &'a Node, scope: &mut Scope<'a>, follow: Follow) -> Known<Vec<Tensor>> {
    let condition = Call { node, scope }.input(0).and_then(Tensor::scalar);
    let mut branch = |name| enter(node, name, &[], scope, follow);
    match condition {
        Ok(Some(0.0)) => branch("else_branch"),
        Ok(Some(_)) => branch("then_branch"),
        _ => {
            let (first, second) = (branch("then_branch")?, branch("else_branch")?);
            if !are_alike(&first, &second) {
                condition?;
                return Err(Call { node, scope }.fault("its branches give different shapes"));
            }
            Ok(first.iter().map(without_values).collect())
        }
    }
}

/// What a body gives at each turn beside its state, whose shapes it must leave as it found them.
fn per_turn<'t>(call: Call, state: &[Tensor], outputs: &'t [Tensor]) -> Known<&'t [Tensor]> {
    match outputs.split_at_checked(state.len()) {
        Some((next, rest)) if are_alike(state, next) => Ok(rest),
        _ => Err(call.fault("its shapes change from turn to turn")),
    }
}

fn stacked(tensor: &Tensor, axis: Int, turns: Int) -> Known<Tensor> {
    let mut shape = tensor.shape().to_vec();
    shape.insert(axis_of(axis, tensor.rank() + 1)?, turns);
    tensor.reshaped(shape)
}

fn iterations<'a>(node: &'a Node, scope: &mut Scope<'a>, follow: Follow) -> Known<Vec<Tensor>> {
    let call = Call { node, scope };
    let turn = Tensor::new(ElementType::I64, Vec::new())?;
    let goes_on = Tensor::new(ElementType::BOOL, Vec::new())?.with_each(|_| Some(1.0));
    let state = (2..node.inputs.len()).map(|at| call.input(at).map(without_values));
    let mut results: Vec<_> = state.collect::<Known<_>>()?;
    let outputs = enter(
        node,
        "body",
        &[&[turn, goes_on], &results[..]].concat(),
        scope,
        follow,
    )?;
    let call = Call { node, scope };
    let scanned = per_turn(call, &results, outputs.get(1..).unwrap_or_default())?;
    let is_true = |tensor: &Tensor| tensor.values() == Some(&[1.0]);
    let never_breaks = !call.has_input(1)
        || (call.input(1).is_ok_and(is_true) && outputs.first().is_some_and(is_true));
    if let (true, Ok(turns)) = (never_breaks, call.required_int("M", 0)) {
        for tensor in scanned {
            results.push(stacked(tensor, 0, turns.max(0))?);
        }
    }
    Ok(results)
}

fn scan<'a>(node: &'a Node, scope: &mut Scope<'a>, follow: Follow) -> Known<Vec<Tensor>> {
    let call = Call { node, scope };
    let (from, to) = (
        call.attribute("scan_input_axes").unwrap_or_default(),
        call.attribute("scan_output_axes").unwrap_or_default(),
    );
    let mut inputs: Vec<_> = call.inputs()?.into_iter().map(without_values).collect();
    let scanned = usize::try_from(call.int("num_scan_inputs", 0)).unwrap_or(0);
    let (states, mut turns) = (inputs.len().saturating_sub(scanned), 0);
    for (at, input) in inputs[states..].iter_mut().enumerate() {
        let mut shape = input.shape().to_vec();
        turns = shape.remove(axis_of(from.get(at).copied().unwrap_or(0), input.rank())?);
        *input = input.reshaped(shape)?;
    }
    let outputs = enter(node, "body", &inputs, scope, follow)?;
    let mut results = inputs[..states].to_vec();
    for (at, tensor) in per_turn(Call { node, scope }, &inputs[..states], &outputs)?
        .iter()
        .enumerate()
    {
        results.push(stacked(tensor, to.get(at).copied().unwrap_or(0), turns)?);
    }
    Ok(results)
}
