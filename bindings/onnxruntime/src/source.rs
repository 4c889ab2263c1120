//! Reads ONNX Runtime's graphs into the neutral graph. Large constants are borrowed, not copied.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use kerntune_graph::internal::{
    self, Attribute, Declared, ElementType, Extent, GraphParts, Node, Storage,
};
use kerntune_graph::{Constant, Graph, ModelError};

use crate::api::Handle;
use crate::error::{Error, Result};
use crate::node::{attributes, inputs, names, operator, opset, outputs, stated};
use crate::sys::{OrtGraph, OrtNode, OrtValueInfo};
use crate::tensor::{View, as_floats};

/// A constant of up to this many bytes is copied, and a model may keep it.
const MOST_COPIED: usize = 4096;

/// Data that is ONNX Runtime's, and is there only during its call.
struct Loan {
    bytes: *const [u8],
    element: ElementType,
}

// SAFETY: nothing writes to a constant.
unsafe impl Send for Loan {}
// SAFETY: as above.
unsafe impl Sync for Loan {}

impl Loan {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the graphs are dropped before the call ends, and so is a model that kept a loan.
        unsafe { &*self.bytes }
    }
}

impl Storage for Loan {
    fn read(&self, _: usize, _: usize) -> Result<Vec<u8>, ModelError> {
        Ok(self.bytes().to_vec())
    }

    fn bytes(&self) -> Option<&[u8]> {
        Some(Loan::bytes(self))
    }

    fn floats(&self) -> Option<&[f32]> {
        as_floats(self.bytes()).filter(|_| self.element == ElementType::F32)
    }
}

/// The shapes that follow from a model's inputs, by tensor.
pub(crate) type Shapes = HashMap<String, Vec<i128>>;

/// A node of ONNX Runtime's, after the names of its outputs.
type Origin<'a> = (Vec<String>, Handle<'a, OrtNode>);

#[derive(Default)]
pub(crate) struct Source<'a> {
    parts: GraphParts,
    origins: Vec<Origin<'a>>,
    /// The tensors that are already among the parts.
    seen: HashSet<String>,
    loans: Vec<Arc<Loan>>,
}

impl<'a> Source<'a> {
    /// A model's graph, and the runtime's node for each of ours.
    pub(crate) fn whole(
        &mut self,
        graph: Handle<'a, OrtGraph>,
    ) -> Result<(Graph, Vec<Origin<'a>>)> {
        self.read(graph)?;
        let outputs = graph.parts(|api| (api.Graph_GetNumOutputs, api.Graph_GetOutputs))?;
        self.parts.outputs = outputs
            .into_iter()
            .flatten()
            .map(stated)
            .collect::<Result<_>>()?;
        Ok((
            std::mem::take(&mut self.parts).into(),
            std::mem::take(&mut self.origins),
        ))
    }

    /// A claimed group, and where each of its inputs stands among those of the node that replaces it.
    pub(crate) fn fused(
        &mut self,
        graph: Handle<'a, OrtGraph>,
        node: Handle<OrtNode>,
        inferred: &Shapes,
    ) -> Result<(Graph, Vec<usize>)> {
        self.read(graph)?;
        let mut parts = std::mem::take(&mut self.parts);
        // The runtime believes the inner shapes of a file, which may be from before an edit of its inputs.
        for Declared { name, shape, .. } in &mut parts.inputs {
            let fixed = |extent: &Extent| match *extent {
                Extent::Fixed(fixed) => Some(i128::from(fixed)),
                Extent::Symbol(_) | Extent::Unnamed => None,
            };
            shape.take_if(|shape| {
                !(inferred.get(name))
                    .is_some_and(|own| shape.iter().map(fixed).eq(own.iter().copied().map(Some)))
            });
        }
        let given = names(inputs(node)?)?;
        let place = |input: &Declared| given.iter().position(|name| *name == input.name);
        parts.inputs.sort_by_key(place);
        let places = parts.inputs.iter().map(|input| {
            place(input).ok_or_else(|| {
                Error::failed(format_args!(
                    "`{}` is neither an input nor a constant",
                    input.name
                ))
            })
        });
        let places = places.collect::<Result<_>>()?;
        parts.outputs = outputs(node)?
            .into_iter()
            .flatten()
            .map(stated)
            .collect::<Result<_>>()?;
        Ok((parts.into(), places))
    }

    /// The bytes that were borrowed. It fails if anything still refers to them.
    pub(crate) fn end_loans(self) -> Result<usize> {
        if self.loans.iter().any(|loan| Arc::strong_count(loan) > 1) {
            return Err(Error::failed(
                "internal error: a model kept weights that it had only borrowed",
            ));
        }
        Ok(self.loans.iter().map(|loan| loan.bytes.len()).sum())
    }

    fn read(&mut self, graph: Handle<'a, OrtGraph>) -> Result<()> {
        self.parts.opset = opset(graph)?;
        // They come in an order in which they can run.
        for node in graph
            .parts(|api| (api.Graph_GetNumNodes, api.Graph_GetNodes))?
            .into_iter()
            .flatten()
        {
            let (inputs, outputs) = (inputs(node)?, outputs(node)?);
            let captured =
                node.parts(|api| (api.Node_GetNumImplicitInputs, api.Node_GetImplicitInputs))?;
            for &input in inputs.iter().chain(&captured).flatten() {
                self.add_source(input)?;
            }
            for &output in outputs.iter().flatten() {
                let output = stated(output)?;
                self.seen.insert(output.name.clone());
                self.parts.inner.push(output);
            }
            let (inputs, outputs) = (names(inputs)?, names(outputs)?);
            let mut attributes = attributes(node)?;
            if !captured.is_empty() {
                // Of a branch's or a loop's bodies, it matters only what they read.
                let outputs = captured
                    .into_iter()
                    .flatten()
                    .map(stated)
                    .collect::<Result<_>>()?;
                let bodies = GraphParts {
                    outputs,
                    ..GraphParts::default()
                };
                attributes.insert("bodies".into(), Attribute::Graphs(vec![bodies.into()]));
            }
            let mut name = node.text(|api| api.Node_GetName)?;
            if name.is_empty() {
                name = outputs.first().cloned().unwrap_or_default();
            }
            self.origins.push((outputs.clone(), node));
            self.parts.nodes.push(Node {
                name,
                op: operator(node)?,
                inputs,
                outputs,
                attributes,
                quantised: None,
            });
        }
        Ok(())
    }

    /// Adds a tensor that is read, as a constant or an input, unless it is known.
    fn add_source(&mut self, value: Handle<'a, OrtValueInfo>) -> Result<()> {
        let name = value.text(|api| api.GetValueInfoName)?;
        if !self.seen.insert(name.clone()) {
            return Ok(());
        }
        if value.get(|api| api.ValueInfo_IsConstantInitializer)?
            && let Some(data) = value.part(|api| api.ValueInfo_GetInitializerValue)?
        {
            let constant = self.constant(name.clone(), View::of(data)?);
            self.parts.constants.insert(name, constant);
        } else {
            self.parts.inputs.push(stated(value)?);
        }
        Ok(())
    }

    fn constant(
        &mut self,
        name: String,
        View {
            element,
            shape,
            bytes,
        }: View,
    ) -> Constant {
        let storage: Arc<dyn Storage> = if bytes.len() <= MOST_COPIED {
            Arc::new(bytes.to_vec())
        } else {
            let loan = Arc::new(Loan { bytes, element });
            self.loans.push(Arc::clone(&loan));
            loan
        };
        let shape = shape.into_iter().map(|extent| extent as i64).collect();
        internal::constant(name, element, shape, storage)
    }
}
