//! Adds buffers and steps to a program, and copies a tensor only where a kernel needs it to lie otherwise.

use std::collections::HashMap;
use std::sync::Arc;

use kerntune_kernels::internal::{Combine, Sample};
use kerntune_space::internal::op::Epilogue;

use crate::graph::Graph;
use crate::run::error::RunError;
use crate::run::program::{Buffer, Op, Program, Step};
use crate::run::view::{View, channels_last, plain};
use crate::shapes::{Call, Tensor};

pub(super) struct Builder<'a> {
    pub(super) graph: &'a Graph,
    pub(super) program: Program<'a>,
    /// The nodes to which new steps belong.
    pub(super) nodes: Vec<usize>,
    views: HashMap<String, View>,
    copies: HashMap<View, View>,
}

pub(super) fn shape_of(tensor: &Tensor) -> Vec<usize> {
    tensor
        .shape()
        .iter()
        .map(|&extent| extent as usize)
        .collect()
}

/// The order of a new tensor's axes. A layer will want a feature map's channels last.
pub(super) fn order_for(tensor: &Tensor, source: &View) -> Vec<usize> {
    match tensor.is_feature_map {
        true => channels_last(tensor.rank()),
        false => source.order(),
    }
}

impl<'a> Builder<'a> {
    pub(super) fn new(graph: &'a Graph) -> Self {
        Self {
            graph,
            program: Program::default(),
            nodes: Vec::new(),
            views: HashMap::new(),
            copies: HashMap::new(),
        }
    }

    pub(super) fn buffer(&mut self, buffer: Buffer, shape: &[usize], order: &[usize]) -> View {
        self.program.buffers.push(buffer);
        View::dense(self.program.buffers.len() - 1, shape, order)
    }

    pub(super) fn inner(&mut self, shape: &[usize], order: &[usize]) -> View {
        self.buffer(Buffer::Inner(shape.iter().product()), shape, order)
    }

    pub(super) fn constant(&mut self, values: Arc<[f32]>, shape: &[usize]) -> View {
        self.buffer(Buffer::Constant(values), shape, &plain(shape.len()))
    }

    pub(super) fn scalar(&mut self, value: f64) -> View {
        self.constant(Arc::new([value as f32]), &[])
    }

    pub(super) fn define(&mut self, name: &str, view: View) {
        self.views.insert(name.to_owned(), view);
    }

    pub(super) fn named(&mut self, name: &str) -> Result<View, RunError> {
        if let Some(view) = self.views.get(name) {
            return Ok(view.clone());
        }
        let missing = || RunError::Node(format!("nothing produces the tensor `{name}`"));
        let constant = self.graph.constant(name).ok_or_else(missing)?;
        let shape: Vec<usize> = constant
            .shape()
            .iter()
            .map(|&extent| extent as usize)
            .collect();
        let view = self.constant(constant.values_f32()?.into(), &shape);
        self.define(name, view.clone());
        Ok(view)
    }

    pub(super) fn input(&mut self, call: Call, at: usize) -> Result<View, RunError> {
        call.input(at)?;
        self.named(&call.node.inputs[at])
    }

    pub(super) fn push(&mut self, op: Op<'a>, inputs: Vec<View>, output: View) {
        let nodes = self.nodes.clone();
        self.program.steps.push(Step {
            op,
            inputs,
            output,
            nodes,
        });
    }

    /// The operands are broadcast to the output.
    pub(super) fn elementwise(
        &mut self,
        (combine, epilogue): (Combine, Epilogue),
        operands: &[View],
        output: &View,
    ) {
        if output.count() > 0 {
            let order = output.order();
            let operands = operands
                .iter()
                .map(|view| view.broadcast(&output.shape).permuted(&order));
            self.push(
                Op::Elementwise(combine, epilogue),
                operands.collect(),
                output.permuted(&order),
            );
        }
    }

    pub(super) fn copy(&mut self, from: &View, to: &View) {
        self.elementwise(
            (Combine::Copy, Epilogue::default()),
            std::slice::from_ref(from),
            to,
        );
    }

    /// The same tensor, with its elements following each other.
    pub(super) fn dense(&mut self, view: View) -> View {
        if view.is_dense() {
            return view;
        }
        if let Some(copy) = self.copies.get(&view) {
            return copy.clone();
        }
        let copy = self.inner(&view.shape, &plain(view.rank()));
        self.copy(&view, &copy);
        self.copies.insert(view, copy.clone());
        copy
    }

    /// The same tensor in a layer's shape, as rows with a stride.
    pub(super) fn rows(&mut self, view: View, shape: &[usize]) -> View {
        let rows = view
            .reshaped(shape)
            .filter(|rows| rows.row_stride().is_some());
        rows.unwrap_or_else(|| {
            self.dense(view)
                .reshaped(shape)
                .expect("a dense tensor takes any shape")
        })
    }

    pub(super) fn reshaped(&mut self, view: View, shape: &[usize]) -> View {
        if let Some(reshaped) = view.reshaped(shape) {
            return reshaped;
        }
        // What had its channels last keeps them there, as in a channel shuffle.
        let is_last_innermost = view.order().last() == Some(&(view.rank() - 1));
        let order = channels_last(shape.len());
        match View::dense(0, shape, &order).reshaped(&view.shape) {
            Some(parts) if !is_last_innermost => {
                let copy = self.inner(shape, &order);
                self.copy(
                    &view,
                    &View {
                        buffer: copy.buffer,
                        ..parts
                    },
                );
                copy
            }
            _ => self
                .dense(view)
                .reshaped(shape)
                .expect("a dense tensor takes any shape"),
        }
    }

    /// A new tensor whose axes lie in `order`, with `samples` along one of them.
    pub(super) fn resampled(
        &mut self,
        view: &View,
        order: &[usize],
        axis: usize,
        samples: Vec<Sample>,
    ) -> View {
        let mut shape = view.shape.clone();
        shape[axis] = samples.len();
        let (input, output) = (self.dense(view.permuted(order)), self.inner(&shape, order));
        let place = order
            .iter()
            .position(|&own| own == axis)
            .expect("an order has every axis");
        self.push(
            Op::Resample(place, samples),
            vec![input],
            output.permuted(order),
        );
        output
    }
}
