//! Finds the workloads of an ONNX model.

mod call;
mod infer;
mod layer;
mod model;
mod rearrange;
mod tensor;
mod wire;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use clap::ValueEnum;
use kerntune_space::Layout;

use super::Entry;
use crate::error::{At, Error, Result};
use crate::output;
use call::{Call, Tensors};
use model::{Declared, Extent, Graph, Node};
use tensor::{ElementType, Known, Tensor};

/// How many of the nodes that were skipped for one reason are named.
const MOST_NAMES: usize = 3;

#[derive(clap::Args, Clone, Default)]
pub(super) struct ModelFlags {
    /// Fix a symbolic extent of an ONNX model, such as batch=1. May repeat
    #[arg(long = "dim", value_name = "NAME=N", value_parser = dim)]
    dims: Vec<(String, u32)>,
    /// The layout to tune an ONNX model for
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    layout: ModelLayout,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum ModelLayout {
    #[default]
    Nhwc,
    Nchw,
}

fn dim(text: &str) -> Result<(String, u32), &'static str> {
    match text
        .rsplit_once('=')
        .map(|(name, extent)| (name.trim(), extent.trim().parse()))
    {
        Some((name, Ok(extent @ 1..))) => Ok((name.to_owned(), extent)),
        _ => Err("write a name and a positive whole number, such as batch=1"),
    }
}

/// The workload of each node that a rule covers. The other nodes are listed on standard error.
pub(super) fn read(path: &Path, flags: &ModelFlags) -> Result<Vec<Entry>> {
    let name = path.display();
    let graph = model::read(path).at(&name)?;
    flags.warn_of_unused_dims(&graph, path);
    let tensors = infer_all(&graph, path.parent().unwrap_or(Path::new("")), flags);
    let layout = match flags.layout {
        ModelLayout::Nhwc => Layout::Nhwc,
        ModelLayout::Nchw => Layout::Nchw,
    };

    let sole_readers = sole_readers(&graph);
    let call = |node| Call {
        node,
        tensors: &tensors,
    };
    let mut entries = Vec::new();
    let mut skipped = BTreeMap::<_, Vec<&str>>::new();
    let mut uncovered = BTreeMap::<&str, usize>::new();
    for node in &graph.nodes {
        let next = node
            .outputs
            .first()
            .and_then(|output| *sole_readers.get(output.as_str())?);
        match layer::workload(call(node), next.map(call), layout) {
            Some(Ok(workload)) => entries.push(workload.into()),
            Some(Err(reason)) => skipped
                .entry((&node.op, reason))
                .or_default()
                .push(&node.name),
            None => *uncovered.entry(&node.op).or_default() += 1,
        }
    }

    output::note(format_args!(
        "{name}: a rule covers {} of {}",
        entries.len(),
        output::counted(graph.nodes.len(), "node")
    ));
    for ((op, reason), names) in skipped {
        let more = if names.len() > MOST_NAMES {
            ", …"
        } else {
            ""
        };
        let some = names[..names.len().min(MOST_NAMES)].join(", ");
        output::note(format_args!(
            "  skipped {} {op} ({some}{more}): {reason}",
            names.len()
        ));
    }
    if !uncovered.is_empty() {
        let ops: Vec<_> = uncovered
            .iter()
            .map(|(op, count)| format!("{count} {op}"))
            .collect();
        output::note(format_args!("  no rule for {}", ops.join(", ")));
    }
    if entries.is_empty() {
        return Err(Error::new(format_args!(
            "{name} has no node that can be tuned"
        )));
    }
    Ok(entries)
}

/// Every tensor of the graph. What the file declares serves only where nothing can be inferred,
/// because a model whose input was edited often keeps its old inner shapes.
fn infer_all<'a>(graph: &'a Graph, folder: &Path, flags: &ModelFlags) -> Tensors<'a> {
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

/// For each tensor that is read, its reader if that is one node alone, which takes it as its first input.
fn sole_readers(graph: &Graph) -> HashMap<&str, Option<&Node>> {
    let mut readers: HashMap<&str, _> = graph
        .outputs
        .iter()
        .map(|output| (output.name.as_str(), None))
        .collect();
    for node in &graph.nodes {
        for (at, input) in node.inputs.iter().enumerate() {
            readers
                .entry(input)
                .and_modify(|reader| *reader = None)
                .or_insert((at == 0).then_some(node));
        }
    }
    readers
}

/// What `--dim` calls an extent that is not fixed. One with no name goes by its tensor and axis.
fn symbol(declared: &Declared, axis: usize, extent: &Extent) -> String {
    match extent {
        Extent::Symbol(name) => name.clone(),
        _ => format!("{}.{axis}", declared.name),
    }
}

impl ModelFlags {
    fn resolve(&self, declared: &Declared) -> Known<Tensor> {
        let extents = declared
            .shape
            .as_ref()
            .ok_or_else(|| format!("the model gives no shape for `{}`", declared.name))?;
        let (mut shape, mut free) = (Vec::new(), Vec::new());
        for (axis, extent) in extents.iter().enumerate() {
            let name = symbol(declared, axis, extent);
            match (extent, self.dims.iter().rfind(|(given, _)| *given == name)) {
                (Extent::Fixed(fixed), _) => shape.push(*fixed),
                (_, Some((_, given))) => shape.push((*given).into()),
                (_, None) => free.push(format!("--dim {name}=N")),
            }
        }
        if !free.is_empty() {
            return Err(format!(
                "the shape of `{}` is symbolic; give {}",
                declared.name,
                free.join(" ")
            ));
        }
        Tensor::new(declared.element, shape)
    }

    fn warn_of_unused_dims(&self, graph: &Graph, path: &Path) {
        let mut symbols = BTreeSet::new();
        for declared in graph.inputs.iter().chain(&graph.inner) {
            let extents = declared.shape.iter().flatten().enumerate();
            let free = extents.filter(|(_, extent)| !matches!(extent, Extent::Fixed(_)));
            symbols.extend(free.map(|(axis, extent)| symbol(declared, axis, extent)));
        }
        for (name, _) in self.dims.iter().filter(|(name, _)| !symbols.contains(name)) {
            output::warn(format_args!(
                "{} has no symbolic extent named `{name}`",
                path.display()
            ));
        }
    }
}
