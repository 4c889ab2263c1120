//! What a model is fed: the user's arrays, or made ones that are valid.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use kerntune_graph::internal::{self, Attribute, Declared, ElementType, Extent};
use kerntune_graph::{Graph, read_onnx};
use kerntune_onnxruntime::internal::Array;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{ModelFault, Result, fault, npz};
use crate::memory;

/// The operators whose output has only values of their first input.
const REARRANGING: [&str; 9] = [
    "Cast",
    "Expand",
    "Flatten",
    "Identity",
    "Reshape",
    "Slice",
    "Squeeze",
    "Transpose",
    "Unsqueeze",
];

/// Where a model's inputs come from.
#[derive(Clone, Debug)]
pub enum Inputs<'a> {
    /// A `.npz` file with an array for each.
    File(&'a Path),
    /// Random numbers.
    Made {
        /// The symbolic extents. One with no name goes by its tensor and axis, as in `input.0`.
        dims: BTreeMap<String, u32>,
        /// The seed of the values.
        seed: u64,
    },
}

impl Inputs<'_> {
    /// An array for each input, in their order.
    pub fn arrays(&self, model: &Path, inputs: &[Declared]) -> Result<Vec<Array>> {
        if let Some(input) = inputs.iter().find(|input| input.element.bytes().is_none()) {
            return Err(fault(
                model,
                format_args!("the input `{}` is not a tensor of numbers", input.name),
            ));
        }
        let (dims, mut rng) = match self {
            Self::File(path) => return npz::read(path, inputs),
            Self::Made { dims, seed } => (dims, ChaCha8Rng::seed_from_u64(*seed)),
        };
        let graph = read_onnx(model).map_err(|error| ModelFault(error.to_string()))?;
        let tables = table_lengths(&graph);
        let shapes = shapes(inputs, dims).map_err(|cause| fault(model, cause))?;
        let make = |(input, shape): (&Declared, Vec<usize>)| {
            let count = shape
                .iter()
                .fold(1, |count: usize, &extent| count.saturating_mul(extent));
            // The runtime gets a copy.
            let bytes =
                (count as u64).saturating_mul(2 * input.element.bytes().unwrap_or(1) as u64);
            memory::room_for(bytes).map_err(|lack| {
                fault(
                    model,
                    format_args!("the input `{}` needs {lack}", input.name),
                )
            })?;
            let (table, is_mask) = (
                tables.get(input.name.as_str()),
                input.name.to_lowercase().contains("mask"),
            );
            let value = |_| match (table, input.element) {
                (Some(&length), _) => rng.random_range(0..length) as f64,
                _ if is_mask => 1.0,
                (_, element) if element.is_float() => rng.random(),
                (_, ElementType::BOOL) => 0.0,
                (_, ElementType::U8) => rng.random::<u8>().into(),
                // It may be a length, a size or an index.
                _ => 1.0,
            };
            Ok(Array::new(input.element, shape, (0..count).map(value)))
        };
        inputs.iter().zip(shapes).map(make).collect()
    }
}

fn shapes(inputs: &[Declared], dims: &BTreeMap<String, u32>) -> Result<Vec<Vec<usize>>, String> {
    let mut free = Vec::new();
    let mut extent = |input: &Declared, axis: usize, extent: &Extent| {
        let name = match extent {
            &Extent::Fixed(fixed) => return fixed as usize,
            Extent::Symbol(name) => name.clone(),
            Extent::Unnamed => format!("{}.{axis}", input.name),
        };
        let flag = format!("--dim {name}=N");
        if !dims.contains_key(&name) && !free.contains(&flag) {
            free.push(flag);
        }
        dims.get(&name).map_or(0, |&extent| extent as usize)
    };
    let shapes = inputs.iter().map(|input| {
        let axes = input.shape.iter().flatten().enumerate();
        axes.map(|(axis, stated)| extent(input, axis, stated))
            .collect()
    });
    let shapes = shapes.collect();
    match free.is_empty() {
        true => Ok(shapes),
        false => Err(format!(
            "its shapes are symbolic; give {}, or --input",
            free.join(" ")
        )),
    }
}

/// For each tensor that indexes constant tables, as token ids do, the length of the shortest.
fn table_lengths(graph: &Graph) -> HashMap<&str, i64> {
    let mut lengths = HashMap::new();
    for node in internal::nodes(graph).iter().rev() {
        let found = match (node.op.as_str(), &node.inputs[..], &node.outputs[..]) {
            ("Gather", [table, indices], _) => graph.constant(table).and_then(|table| {
                let axis = match node.attributes.get("axis") {
                    Some(Attribute::Ints(axis)) => *axis.first()?,
                    _ => 0,
                };
                let axis = axis.checked_rem_euclid(table.shape().len() as i64)?;
                Some((indices, table.shape()[axis as usize].max(1)))
            }),
            (op, [input, ..], [output]) if REARRANGING.contains(&op) => {
                lengths.get(output.as_str()).map(|&length| (input, length))
            }
            _ => None,
        };
        if let Some((name, length)) = found {
            let shortest = lengths.entry(name.as_str()).or_insert(length);
            *shortest = length.min(*shortest);
        }
    }
    lengths
}
