//! Walks the nodes in order, and hands each to its kind.

use std::collections::HashMap;

use kerntune_space::Layout;

use super::builder::{Builder, shape_of};
use super::weights::Packings;
use super::{arithmetic, layer, moves, resize};
use crate::element::ElementType;
use crate::facts::Facts;
use crate::fuse::Flow;
use crate::graph::Graph;
use crate::lower::{Fused, layers};
use crate::options::Options;
use crate::rewrite::rewrite;
use crate::run::error::RunError;
use crate::run::program::{Buffer, Program};
use crate::run::view::plain;
use crate::shapes;

pub(in crate::run) fn compile<'a>(
    parts: &'a Graph,
    shapes: &[Vec<usize>],
    packings: &Packings,
) -> Result<Program<'a>, RunError> {
    let options = Options::default();
    let rewritten = rewrite(
        parts,
        &Facts::new(parts, &shapes::infer_at(parts, &options, shapes), false),
    );
    let graph = &*rewritten.graph;
    let scope = shapes::infer_at(graph, &options, shapes);
    let (mut flow, mut builder) = (Flow::new(graph, &scope), Builder::new(parts));
    for (at, (input, shape)) in graph.inputs.iter().zip(shapes).enumerate() {
        scope.tensors[input.name.as_str()]
            .as_ref()
            .map_err(Clone::clone)?;
        let view = builder.buffer(Buffer::Input(at), shape, &plain(shape.len()));
        builder.define(&input.name, view);
    }
    // A layer runs at its last node, as its residual may be computed after its first.
    let mut layers: HashMap<_, _> = (layers(&mut flow, Layout::Nhwc).into_iter())
        .map(|(at, layer)| (layer.as_ref().map_or(at, Fused::last), layer))
        .collect();
    for at in 0..graph.nodes.len() {
        let (call, layer) = (flow.call(at), layers.remove(&at));
        let output = call.output()?;
        builder.nodes = vec![at];
        match layer {
            Some(Ok(layer)) => layer::emit(&mut builder, &flow, &layer, packings)?,
            // Shapes were computed along with those of the tensors.
            _ if flow.is_taken[at] || output.element != ElementType::F32 => {}
            _ if call.node.op == "Split" => moves::split(&mut builder, call)?,
            _ if output.count() == 0 => {
                let empty = builder.inner(&shape_of(output), &plain(output.rank()));
                builder.define(&call.node.outputs[0], empty);
            }
            Some(Err(reason)) => layer::without_kernel(&mut builder, call, &reason)?,
            None if arithmetic::is_arithmetic(call) => {
                arithmetic::emit(&mut builder, &mut flow, at)?
            }
            None => {
                let view = match call.node.op.as_str() {
                    "Concat" => moves::concat(&mut builder, call)?,
                    "Expand" => builder.input(call, 0)?.broadcast(&shape_of(output)),
                    "Gather" => moves::gather(&mut builder, call)?,
                    "Pad" => moves::pad(&mut builder, call)?,
                    "Resize" => resize::resize(&mut builder, call)?,
                    "Slice" => moves::slice(&mut builder, call)?,
                    _ => {
                        let input = builder.input(call, 0)?;
                        moves::viewed(&mut builder, call, input)?
                    }
                };
                builder.define(&call.node.outputs[0], view);
            }
        }
    }
    for (at, output) in graph.outputs.iter().enumerate() {
        builder.nodes = Vec::from_iter(
            graph
                .nodes
                .iter()
                .rposition(|node| node.outputs.contains(&output.name)),
        );
        let view = builder.named(&output.name)?;
        let whole = builder.buffer(Buffer::Output(at), &view.shape, &plain(view.rank()));
        builder.copy(&view, &whole);
        builder.program.output_shapes.push(view.shape);
    }
    for step in &mut builder.program.steps {
        step.nodes = rewritten.origins(&step.nodes);
    }
    Ok(builder.program)
}
