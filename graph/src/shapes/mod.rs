//! Follows shapes, types and small values from a model's inputs and constants through its nodes.
//!
//! Each family of operators has a file with a table of its rules.

mod attention;
mod call;
mod create;
mod elementwise;
mod index;
mod product;
mod rearrange;
mod reduce;
mod scope;
mod sequence;
mod signal;
mod tensor;
mod window;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(crate) use call::Call;
use call::Rule;
pub(crate) use reduce::reduced_axes;
pub(crate) use scope::Scope;
pub(crate) use tensor::{Int, Known, Tensor};
pub(crate) use window::{Window, weights, windows};

use crate::element::ElementType;
use crate::graph::{Attribute, Graph, Node};
use crate::options::Options;

static RULES: LazyLock<HashMap<String, Rule>> = LazyLock::new(|| {
    let families = [
        attention::RULES,
        create::RULES,
        elementwise::RULES,
        index::RULES,
        product::RULES,
        rearrange::RULES,
        reduce::RULES,
        sequence::RULES,
        signal::RULES,
        window::RULES,
    ];
    let rows = families.into_iter().flatten();
    rows.flat_map(|&(names, rule)| {
        (names.split(' ')).map(move |name| (name.replace("ms.", "com.microsoft."), rule))
    })
    .collect()
});

/// What is known of every tensor of the graph.
pub(crate) fn infer<'a>(graph: &'a Graph, options: &'a Options) -> Scope<'a> {
    let mut scope = Scope::new(options);
    for input in &graph.inputs {
        scope.tensors.insert(&input.name, scope.resolve(input));
    }
    let has_free_input = (scope.tensors.iter())
        .any(|(name, tensor)| tensor.is_err() && graph.constant(name).is_none());
    follow(graph, has_free_input, &mut scope);
    scope
}

/// Adds a graph's constants and the outputs of its nodes. What the model declares serves only where
/// nothing can be inferred, because a model whose input was edited often keeps its old inner shapes.
fn follow<'a>(graph: &'a Graph, has_free_input: bool, scope: &mut Scope<'a>) {
    for (name, constant) in &graph.constants {
        scope.tensors.insert(name, Tensor::of(constant));
    }
    let declared: HashMap<_, _> = (graph.inner.iter().chain(&graph.outputs))
        .filter_map(|declared| Some((&declared.name, scope.resolve(declared).ok()?)))
        .collect();
    for node in &graph.nodes {
        let outputs = match node.op.as_str() {
            "If" => branches(node, has_free_input, scope),
            "Loop" => iterations(node, has_free_input, scope),
            _ => outputs(Call { node, scope }),
        };
        let inputs: Vec<_> = node.reads().iter().map(|name| scope.get(name)).collect();
        let trusts_declared = !has_free_input || inputs.iter().all(Option::is_some);
        let is_constant = !node.op.starts_with("Random")
            && !matches!(node.op.as_str(), "Bernoulli" | "Multinomial")
            && inputs
                .iter()
                .all(|input| input.is_some_and(|input| input.is_constant));
        // Values would have been followed, had they been there to read.
        let unreadable = (inputs.iter().flatten())
            .filter(|input| input.values().is_none())
            .try_fold(None, |_, input| input.unreadable.clone().map(Some))
            .flatten();
        for (at, name) in node
            .outputs
            .iter()
            .enumerate()
            .filter(|(_, name)| !name.is_empty())
        {
            let inferred = outputs.as_ref().map_err(Clone::clone).and_then(|outputs| {
                let output = outputs.get(at).cloned();
                output.ok_or_else(|| {
                    Call { node, scope }
                        .fault(&format!("the shape of its output {at} is not inferred"))
                })
            });
            let stated = declared.get(name).filter(|_| trusts_declared);
            let tensor = inferred
                .or_else(|reason| stated.cloned().ok_or(reason))
                .map(|mut tensor| {
                    tensor.is_constant = is_constant;
                    tensor.unreadable = match node.op.as_str() {
                        "Constant" => tensor.unreadable,
                        _ => unreadable.clone(),
                    };
                    tensor
                });
            scope.tensors.insert(name, tensor);
        }
    }
}

fn outputs(call: Call) -> Known<Vec<Tensor>> {
    if let Some((name, _)) =
        (call.node.attributes.iter()).find(|(_, value)| matches!(value, Attribute::TooLong))
    {
        return Err(call.fault(&format!("`{name}` is too long to be read")));
    }
    match RULES.get(&call.node.op) {
        Some(Rule::One(rule)) => Ok(vec![rule(call)?]),
        Some(Rule::Many(rule)) => rule(call),
        None => Err(call.fault("shapes are not inferred through this operator")),
    }
}

/// The outputs of the subgraph that the attribute `name` holds, when it is given `inputs`.
fn enter<'a>(
    node: &'a Node,
    name: &str,
    inputs: &[Tensor],
    has_free_input: bool,
    scope: &mut Scope<'a>,
) -> Known<Vec<Tensor>> {
    let Some(Attribute::Graphs(graphs)) = node.attributes.get(name) else {
        return Err(Call { node, scope }.fault(&format!("it has no `{name}`")));
    };
    let graph = &graphs[0];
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
    follow(graph, has_free_input, scope);
    let outputs = graph.outputs.iter().map(|output| {
        let known = scope.tensors.get(output.name.as_str()).cloned();
        known.unwrap_or_else(|| Err(format!("nothing produces `{}`", output.name).into()))
    });
    let outputs = outputs.collect();
    scope.tensors.extend(hidden);
    outputs
}

fn is_alike(a: &Tensor, b: &Tensor) -> bool {
    a.shape() == b.shape() && a.element == b.element && a.items.is_none() && b.items.is_none()
}

/// `If`: the branch that the condition picks, or else what both agree on.
fn branches<'a>(node: &'a Node, has_free_input: bool, scope: &mut Scope<'a>) -> Known<Vec<Tensor>> {
    let condition = Call { node, scope }.input(0).and_then(Tensor::scalar);
    let mut branch = |name| enter(node, name, &[], has_free_input, scope);
    match condition {
        Ok(Some(0.0)) => branch("else_branch"),
        Ok(Some(_)) => branch("then_branch"),
        _ => {
            let (first, second) = (branch("then_branch")?, branch("else_branch")?);
            let agreed = |(a, b): (&Tensor, &Tensor)| is_alike(a, b).then(|| a.mapped(|_| None));
            (first.iter().zip(&second).map(agreed).collect::<Option<_>>()).ok_or_else(|| {
                (condition.err()).unwrap_or_else(|| {
                    Call { node, scope }.fault("its branches give different shapes")
                })
            })
        }
    }
}

/// `Loop`, where each turn leaves the shapes as it found them.
fn iterations<'a>(
    node: &'a Node,
    has_free_input: bool,
    scope: &mut Scope<'a>,
) -> Known<Vec<Tensor>> {
    let call = Call { node, scope };
    let mut inputs = vec![
        Tensor::new(ElementType::I64, Vec::new())?,
        Tensor::new(ElementType::BOOL, Vec::new())?,
    ];
    for at in 2..node.inputs.len() {
        inputs.push(call.input(at)?.mapped(|_| None));
    }
    let outputs = enter(node, "body", &inputs, has_free_input, scope)?;
    let (call, carried) = (Call { node, scope }, &inputs[2..]);
    let ends = outputs.get(1..=carried.len()).unwrap_or_default();
    if ends.len() != carried.len() || !carried.iter().zip(ends).all(|(a, b)| is_alike(a, b)) {
        return Err(call.fault("its shapes change from turn to turn"));
    }
    let mut results = carried.to_vec();
    // Without a condition it runs for exactly its count of turns.
    if let (false, Ok(turns)) = (call.has_input(1), call.required_int("M", 0)) {
        for scanned in outputs.iter().skip(1 + carried.len()) {
            results.push(scanned.reshaped([&[turns.max(0)], scanned.shape()].concat())?);
        }
    }
    Ok(results)
}
