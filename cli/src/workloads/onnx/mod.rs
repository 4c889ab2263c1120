//! Finds the workloads of an ONNX model.

mod call;
mod flags;
mod graph;
mod infer;
mod layer;
mod model;
mod rearrange;
mod tensor;
mod wire;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::Entry;
use crate::error::{At, Error, Result};
use crate::output;
use call::Call;
pub(super) use flags::ModelFlags;
use graph::infer_all;
use model::{Graph, Node};

/// How many of the nodes that were skipped for one reason are named.
const MOST_NAMES: usize = 3;

/// The workload of each node that a rule covers. The other nodes are listed on standard error.
pub(super) fn read(path: &Path, flags: &ModelFlags) -> Result<Vec<Entry>> {
    let name = path.display();
    let graph = model::read(path).at(&name)?;
    flags.warn_of_unused_dims(&graph, path);
    let tensors = infer_all(&graph, path.parent().unwrap_or(Path::new("")), flags);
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
        match layer::workload(call(node), next.map(call), flags.layout()) {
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
