//! Walks the nodes in order, and hands each to its kind.

use std::collections::HashMap;

use kerntune_space::Layout;

use super::builder::{Builder, shape_of};
use super::weights::Packings;
use super::{arithmetic, layer, moves, quantised};
use crate::element::ElementType;
use crate::facts::Facts;
use crate::fuse::Flow;
use crate::graph::Graph;
use crate::lower::{Fused, layers};
use crate::options::Options;
use crate::rewrite::rewrite;
use crate::run::error::RunError;
use crate::run::program::{Buffer, Port, Program};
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
        let unheld = || {
            RunError::Tensors(format!(
                "the input `{}` is neither in f32 nor in 8 bits",
                input.name
            ))
        };
        let dtype = input.element.held().ok_or_else(unheld)?;
        let view = builder.buffer(Buffer::Input(at), dtype, shape, &plain(shape.len()));
        builder.program.inputs.push(Port {
            dtype,
            shape: shape.clone(),
        });
        builder.define(&input.name, view);
    }
    // A layer runs at its last node, as its residual may be computed after its first.
    let mut layers: HashMap<_, _> = (layers(&mut flow, Layout::Nhwc).into_iter())
        .map(|(at, layer)| (layer.as_ref().map_or(at, Fused::last), layer))
        .collect();
    for at in 0..graph.nodes.len() {
        let (call, layer) = (flow.call(at), layers.remove(&at));
        let output = call.output()?;
        let is_shape = output.element == ElementType::I32 && call.node.quantised.is_none();
        builder.nodes = vec![at];
        match (layer, output.element.held().filter(|_| !is_shape)) {
            (Some(Ok(layer)), _) => layer::emit(&mut builder, &flow, &layer, packings)?,
            // Shapes were computed along with those of the tensors.
            (_, None) => {}
            _ if flow.is_taken[at] => {}
            (_, Some(dtype)) if output.count() == 0 && call.node.op != "Split" => {
                let empty = builder.inner(dtype, &shape_of(output), &plain(output.rank()));
                builder.define(&call.node.outputs[0], empty);
            }
            (Some(Err(reason)), _) => layer::without_kernel(&mut builder, call, &reason)?,
            _ if quantised::tabulate(&mut builder, call)? => {}
            _ if arithmetic::is_arithmetic(call) => arithmetic::emit(&mut builder, &mut flow, at)?,
            _ => match &call.node.quantised {
                Some(own) => quantised::emit(&mut builder, call, own)?,
                None => moves::emit(&mut builder, call)?,
            },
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
        let whole = builder.buffer(
            Buffer::Output(at),
            view.dtype,
            &view.shape,
            &plain(view.rank()),
        );
        builder.copy(&view, &whole);
        builder.program.outputs.push(Port {
            dtype: view.dtype,
            shape: view.shape,
        });
    }
    for step in &mut builder.program.steps {
        step.nodes = rewritten.origins(&step.nodes);
    }
    Ok(builder.program)
}
