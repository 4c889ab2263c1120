//! Follows shapes from a model's inputs and constants through all of its nodes.

use std::collections::HashMap;
use std::path::Path;

use super::call::{Call, Tensors};
use super::model::{self, Graph};
use super::tensor::{ElementType, Known, Tensor};
use super::{ModelFlags, infer};

/// Every tensor of the graph. What the file declares serves only where nothing can be inferred,
/// because a model whose input was edited often keeps its old inner shapes.
pub(super) fn infer_all<'a>(graph: &'a Graph, folder: &Path, flags: &ModelFlags) -> Tensors<'a> {
    let inputs = graph
        .inputs
        .iter()
        .map(|input| (input.name.as_str(), flags.resolve(input)));
    let constants = graph
        .constants
        .iter()
        .map(|constant| (constant.name.as_str(), constant.tensor(folder)));
    let mut tensors: Tensors = inputs.chain(constants).collect();
    let declared: HashMap<_, _> = graph
        .inner
        .iter()
        .chain(&graph.outputs)
        .map(|inner| (&inner.name, inner))
        .collect();
    let has_free_input = tensors.values().any(Result::is_err);
    for node in &graph.nodes {
        let call = Call {
            node,
            tensors: &tensors,
        };
        let outputs = match node.op.as_str() {
            "Constant" | "ConstantOfShape" => constant(call, folder).map(|tensor| vec![tensor]),
            _ => infer::outputs(call),
        };
        let inputs_known = node
            .inputs
            .iter()
            .all(|input| tensors.get(input.as_str()).is_none_or(Result::is_ok));
        let unfollowed = call.fault("only the shape of its first output is inferred");
        for (at, name) in node
            .outputs
            .iter()
            .enumerate()
            .filter(|(_, name)| !name.is_empty())
        {
            let inferred = outputs
                .as_ref()
                .and_then(|outputs| outputs.get(at).ok_or(&unfollowed));
            let stated = || {
                flags
                    .resolve(
                        declared
                            .get(name)
                            .filter(|_| inputs_known || !has_free_input)?,
                    )
                    .ok()
            };
            tensors.insert(
                name,
                inferred
                    .cloned()
                    .or_else(|reason| stated().ok_or_else(|| reason.clone())),
            );
        }
    }
    tensors
}

fn constant(call: Call, folder: &Path) -> Known<Tensor> {
    let value = match call
        .node
        .attributes
        .iter()
        .find(|(name, _)| name.starts_with("value"))
    {
        Some((
            _,
            model::Attribute {
                tensor: Some(tensor),
                ..
            },
        )) => tensor.tensor(folder)?,
        Some((name, _)) => {
            let element = if name.contains("int") {
                ElementType::I64
            } else {
                ElementType::F32
            };
            let list = Tensor::list(element, call.floats(name, usize::MAX)?.unwrap_or_default())?;
            if name.ends_with('s') {
                list
            } else {
                list.reshaped(Vec::new())?.with_each(|_| list.at(&[0]))
            }
        }
        None if call.node.op == "Constant" => return Err(call.fault("it has no dense value")),
        None => Tensor::list(ElementType::F32, vec![0.0])?,
    };
    if call.node.op == "Constant" {
        return Ok(value);
    }
    Ok(value
        .reshaped(call.required_ints("shape", 0)?)?
        .with_each(|_| value.values()?.first().copied()))
}
