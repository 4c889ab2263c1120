//! A stretch of a file's graph as a runtime would hand it over, but with made-up weights.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use crate::constant::{Constant, Storage};
use crate::element::ElementType;
use crate::error::ModelError;
use crate::facts::Facts;
use crate::graph::{Declared, Extent, Graph};
use crate::shapes::Tensor;

/// `None` where the shape of a tensor at its edge is unknown.
pub(crate) fn extract(facts: &Facts, nodes: &[usize]) -> Option<Graph> {
    let declare = |names: Vec<&str>| -> Option<Vec<Declared>> {
        let declared = |name: &str| {
            let tensor = facts.scope.get(name)?;
            let extents = tensor.shape().iter();
            Some(Declared {
                name: name.to_owned(),
                element: tensor.element,
                shape: Some(
                    extents
                        .map(|&extent| Extent::Fixed(extent as i64))
                        .collect(),
                ),
            })
        };
        names.into_iter().map(declared).collect()
    };
    let [inputs, outputs] = facts.edges(nodes).map(declare);
    let mut graph = Graph {
        opset: facts.graph.opset,
        nodes: nodes
            .iter()
            .map(|&at| facts.graph.nodes[at].clone())
            .collect(),
        inputs: inputs?,
        outputs: outputs?,
        ..Graph::default()
    };
    for name in graph.nodes.iter().flat_map(|node| &node.inputs) {
        if facts.is_constant(name) {
            (graph.constants).insert(
                name.clone(),
                stand_in(name, facts.scope.get(name)?, facts.graph),
            );
        }
    }
    Some(graph)
}

/// A small constant may be a setting, so it keeps its values.
fn stand_in(name: &str, tensor: &Tensor, graph: &Graph) -> Constant {
    let shape: Vec<i64> = tensor.shape().iter().map(|&extent| extent as i64).collect();
    let (element, storage): (_, Arc<dyn Storage>) = match (tensor.values(), tensor.element) {
        (Some(values), ElementType::F32) => {
            let floats: Vec<f32> = values.iter().map(|&value| value as f32).collect();
            (ElementType::F32, Arc::new(floats))
        }
        (Some(values), own) => {
            let element = if own.held().is_some() {
                own
            } else {
                ElementType::I64
            };
            let bytes = values.iter().flat_map(|&value| element.encode(value));
            (element, Arc::new(bytes.collect::<Vec<u8>>()))
        }
        (None, own) if !own.is_float() => (own, Arc::new(Integers(graph.constant(name).cloned()))),
        (None, _) => (
            ElementType::F32,
            Arc::new(MadeUp(shape.clone(), OnceLock::new())),
        ),
    };
    Constant {
        name: name.to_owned(),
        element,
        shape,
        storage,
    }
}

/// Weights of this shape that keep a network's values finite and normal. They are made when first read.
struct MadeUp(Vec<i64>, OnceLock<Vec<f32>>);

impl MadeUp {
    fn values(&self) -> &Vec<f32> {
        self.1.get_or_init(|| {
            let count = self.0.iter().product::<i64>();
            // A list may be one of variances.
            let (middle, width) = match self.0[..] {
                [rows, _, ..] => (0.0, ((count / rows.max(1)) as f32).sqrt().recip()),
                _ => (0.75, 0.25),
            };
            let noise =
                |at: i64| (at as u32).wrapping_mul(0x9e37_79b9) as i32 as f32 / i32::MAX as f32;
            (0..count)
                .map(|at| middle + width * noise(at + 1))
                .collect()
        })
    }
}

impl Storage for MadeUp {
    fn read(&self, width: usize, length: usize) -> Result<Vec<u8>, ModelError> {
        self.values().read(width, length)
    }

    fn floats(&self) -> Option<&[f32]> {
        Some(self.values())
    }
}

/// The file's own where they can be read, as the range of 8-bit weights decides which instructions multiply them.
struct Integers(Option<Constant>);

impl Storage for Integers {
    fn read(&self, width: usize, length: usize) -> Result<Vec<u8>, ModelError> {
        let noise = |at: usize| {
            (at as u32).wrapping_mul(0x9e37_79b9).to_be_bytes()[0] * u8::from(width == 1)
        };
        let own = self.0.as_ref().and_then(|constant| constant.bytes().ok());
        Ok(own.map_or_else(|| (0..length).map(noise).collect(), Cow::into_owned))
    }
}
