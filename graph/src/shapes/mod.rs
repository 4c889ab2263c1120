//! Follows shapes, types and small values from a model's inputs and constants through its nodes.
//!
//! Each family of operators has a file with a table of its rules.

mod attention;
mod call;
mod control;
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
#[cfg(test)]
mod tests;
mod window;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(crate) use attention::{ATTENTION, is_plain_attention, scores_shape};
use call::Rule;
pub(crate) use call::{Call, NO_INPUT};
pub(crate) use product::operands;
pub(crate) use rearrange::permutation;
pub(crate) use reduce::reduced_axes;
pub(crate) use scope::{GIVE_DIM, Scope};
pub(crate) use tensor::{Int, Known, MAX_AXES, Tensor, axis_of};
pub(crate) use window::{Window, weights, windows};
#[cfg(feature = "run")]
pub(crate) use {index::slice_walks, rearrange::pad_widths};

use crate::graph::{Attribute, Graph};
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
    let mut scope = Scope::new(options, graph.opset);
    for input in &graph.inputs {
        scope.tensors.insert(&input.name, scope.resolve(input));
    }
    scope.has_free_input = (scope.tensors.iter())
        .any(|(name, tensor)| tensor.is_err() && graph.constant(name).is_none());
    follow(graph, &mut scope);
    scope
}

/// The shapes that follow from a graph's inputs and nodes alone. One that it only declares may be stale.
pub fn inferred_shapes(graph: &Graph) -> HashMap<String, Vec<Int>> {
    let options = Options::default();
    let mut scope = Scope::new(&options, graph.opset);
    for input in &graph.inputs {
        scope.tensors.insert(&input.name, scope.resolve(input));
    }
    follow_with(graph, &mut scope, HashMap::new());
    let known = (scope.tensors.into_iter())
        .filter_map(|(name, tensor)| Some((name.to_owned(), tensor.ok()?.shape().to_vec())));
    known.collect()
}

/// As [`infer`] for inputs of these shapes, as a plan sees it: no declared shape counts, and only the
/// graph's own constants are constant, as nothing is folded.
#[cfg(feature = "run")]
pub(crate) fn infer_at<'a>(
    graph: &'a Graph,
    options: &'a Options,
    shapes: &[Vec<usize>],
) -> Scope<'a> {
    let mut scope = Scope::new(options, graph.opset);
    for (input, shape) in graph.inputs.iter().zip(shapes) {
        let shape = shape.iter().map(|&extent| extent as Int).collect();
        scope
            .tensors
            .insert(&input.name, Tensor::new(input.element, shape));
    }
    follow_with(graph, &mut scope, HashMap::new());
    for (name, tensor) in &mut scope.tensors {
        tensor
            .iter_mut()
            .for_each(|tensor| tensor.is_constant = graph.constant(name).is_some());
    }
    scope
}

/// Adds a graph's constants and the outputs of its nodes. What the model declares serves only where
/// nothing can be inferred, because a model whose input was edited often keeps its old inner shapes.
fn follow<'a>(graph: &'a Graph, scope: &mut Scope<'a>) {
    let declared = (graph.inner.iter().chain(&graph.outputs))
        .filter_map(|declared| Some((&declared.name, scope.resolve(declared).ok()?)))
        .collect();
    follow_with(graph, scope, declared);
}

fn follow_with<'a>(graph: &'a Graph, scope: &mut Scope<'a>, declared: HashMap<&String, Tensor>) {
    for (name, constant) in &graph.constants {
        scope.tensors.insert(name, Tensor::of(constant));
    }
    for node in &graph.nodes {
        let outputs = match control::rule(&node.op) {
            Some(rule) => rule(node, scope, follow),
            None => outputs(Call { node, scope }),
        };
        let inputs: Vec<_> = node.reads().iter().map(|name| scope.get(name)).collect();
        let trusts_declared = !scope.has_free_input || inputs.iter().all(Option::is_some);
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

pub(crate) fn outputs(call: Call) -> Known<Vec<Tensor>> {
    if let Some((name, _)) =
        (call.node.attributes.iter()).find(|(_, value)| matches!(value, Attribute::TooLong))
    {
        return Err(call.fault(&format!("`{name}` is too long to be read")));
    }
    let quantised = call.node.quantised.as_deref();
    let op = match call.kind() {
        "DequantizeLinear" | "QuantizeLinear" if quantised.is_some() => "Identity",
        op => op,
    };
    let mut outputs = match RULES.get(op) {
        Some(Rule::One(rule)) => vec![rule(call)?],
        Some(Rule::Many(rule)) => rule(call)?,
        None => return Err(call.fault("shapes are not inferred through this operator")),
    };
    if let Some((quantised, output)) = quantised.zip(outputs.first_mut()) {
        *output = output.mapped(|_| None).retyped(quantised.element());
    }
    Ok(outputs)
}
