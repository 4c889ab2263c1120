//! Adds buffers and steps to a program, and copies a tensor only where a kernel needs it to lie otherwise.

use std::collections::HashMap;
use std::sync::Arc;

use kerntune_kernels::internal::{self as kernels, ByteOp, Combine, Sample};
use kerntune_space::Dtype;
use kerntune_space::internal::op::Epilogue;

use super::coded::Coded;
use crate::graph::Graph;
use crate::run::error::RunError;
use crate::run::program::{Buffer, Op, Program, Step};
use crate::run::view::{View, channels_last, inverse, plain};
use crate::shapes::{Call, Tensor};

pub(super) struct Builder<'a> {
    pub(super) graph: &'a Graph,
    pub(super) program: Program<'a>,
    /// The nodes to which new steps belong.
    pub(super) nodes: Vec<usize>,
    views: HashMap<String, View>,
    /// The tensors that are computed only if a step needs them.
    coded: HashMap<String, Coded>,
    copies: HashMap<View, View>,
    /// What has been computed of each view of bytes.
    computed: HashMap<View, Vec<(ByteOp, View)>>,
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
            coded: HashMap::new(),
            copies: HashMap::new(),
            computed: HashMap::new(),
        }
    }

    pub(super) fn buffer(
        &mut self,
        buffer: Buffer,
        dtype: Dtype,
        shape: &[usize],
        order: &[usize],
    ) -> View {
        self.program.buffers.push(buffer);
        View::dense(self.program.buffers.len() - 1, dtype, shape, order)
    }

    pub(super) fn inner(&mut self, dtype: Dtype, shape: &[usize], order: &[usize]) -> View {
        let bytes = shape
            .iter()
            .product::<usize>()
            .saturating_mul(dtype.bytes());
        self.buffer(Buffer::Inner(bytes), dtype, shape, order)
    }

    pub(super) fn constant(&mut self, values: kernels::Tensor, shape: &[usize]) -> View {
        let dtype = values.view().dtype();
        self.buffer(
            Buffer::Constant(Arc::new(values)),
            dtype,
            shape,
            &plain(shape.len()),
        )
    }

    pub(super) fn scalar(&mut self, dtype: Dtype, value: f64) -> View {
        let values = match dtype {
            Dtype::U8 => vec![value as u8].into(),
            Dtype::I8 => vec![value as i8].into(),
            _ => vec![value as f32].into(),
        };
        self.constant(values, &[])
    }

    /// The bits of a view that is one byte of a constant.
    pub(super) fn constant_byte(&self, view: &View) -> Option<u8> {
        match &self.program.buffers[view.buffer] {
            Buffer::Constant(values) if view.bytes() == 1 => {
                Some(values.view().bytes()[view.offset])
            }
            _ => None,
        }
    }

    pub(super) fn define(&mut self, name: &str, view: View) {
        self.views.insert(name.to_owned(), view);
    }

    pub(super) fn define_coded(&mut self, name: &str, coded: Coded) {
        self.coded.insert(name.to_owned(), coded);
    }

    /// A tensor as a function of some bytes, if it is one.
    pub(super) fn coded(&mut self, name: &str) -> Result<Option<Coded>, RunError> {
        if let Some(coded) = self.coded.get(name) {
            return Ok(Some(coded.clone()));
        }
        let view = self.named(name)?;
        Ok((view.dtype.bytes() == 1).then(|| Coded::of(view)))
    }

    /// Its elements lie in the order of its bytes.
    pub(super) fn computed(&mut self, coded: &Coded) -> View {
        let (bytes, Some((op, dtype))) = (&coded.bytes, coded.step()) else {
            return coded.bytes.clone();
        };
        let mut known = self.computed.get(bytes).into_iter().flatten();
        if let Some((_, view)) = known.find(|(own, view)| *own == op && view.dtype == dtype) {
            return view.clone();
        }
        let view = self.inner(dtype, &bytes.shape, &bytes.order());
        let own = coded
            .node
            .map_or_else(|| self.nodes.clone(), |node| vec![node]);
        let nodes = std::mem::replace(&mut self.nodes, own);
        self.bytewise(op.clone(), std::slice::from_ref(bytes), &view);
        self.nodes = nodes;
        self.computed
            .entry(bytes.clone())
            .or_default()
            .push((op, view.clone()));
        view
    }

    pub(super) fn named(&mut self, name: &str) -> Result<View, RunError> {
        if let Some(view) = self.views.get(name) {
            return Ok(view.clone());
        }
        if let Some(coded) = self.coded.get(name).cloned() {
            return Ok(self.computed(&coded));
        }
        let missing = || RunError::Node(format!("nothing produces the tensor `{name}`"));
        let constant = self.graph.constant(name).ok_or_else(missing)?;
        let shape: Vec<usize> = constant
            .shape()
            .iter()
            .map(|&extent| extent as usize)
            .collect();
        let values = match constant.element.held() {
            Some(Dtype::U8) => constant.bytes()?.into_owned().into(),
            Some(Dtype::I8) => constant.read(|value| value as i8)?.into(),
            _ => constant.read_f32()?.into(),
        };
        let view = self.constant(values, &shape);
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

    pub(super) fn elementwise(
        &mut self,
        (combine, epilogue): (Combine, Epilogue),
        operands: &[View],
        output: &View,
    ) {
        self.push_broadcast(Op::Elementwise(combine, epilogue), operands, output);
    }

    pub(super) fn bytewise(&mut self, op: ByteOp, operands: &[View], output: &View) {
        self.push_broadcast(Op::Bytewise(op), operands, output);
    }

    /// The operands are broadcast to the output.
    fn push_broadcast(&mut self, op: Op<'a>, operands: &[View], output: &View) {
        if output.count() > 0 {
            let order = output.order();
            let operands = operands
                .iter()
                .map(|view| view.broadcast(&output.shape).permuted(&order));
            self.push(op, operands.collect(), output.permuted(&order));
        }
    }

    pub(super) fn copy(&mut self, from: &View, to: &View) {
        let op = match to.dtype.bytes() {
            1 => Op::Bytewise(ByteOp::Copy),
            _ => Op::Elementwise(Combine::Copy, Epilogue::default()),
        };
        self.push_broadcast(op, std::slice::from_ref(from), to);
    }

    /// An operand of a result with this shape and order. A copy transposes whole vectors, where
    /// arithmetic would pick single elements.
    pub(super) fn aligned(&mut self, operand: View, shape: &[usize], order: &[usize]) -> View {
        match order.iter().rev().find(|&&axis| shape[axis] > 1) {
            Some(&axis) if operand.shape == shape && operand.strides[axis] > 1 => self
                .dense(operand.permuted(order))
                .permuted(&inverse(order)),
            _ => operand,
        }
    }

    /// The same tensor, with its elements following each other.
    pub(super) fn dense(&mut self, view: View) -> View {
        if view.is_dense() {
            return view;
        }
        if let Some(copy) = self.copies.get(&view) {
            return copy.clone();
        }
        let copy = self.inner(view.dtype, &view.shape, &plain(view.rank()));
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
        match View::dense(0, view.dtype, shape, &order).reshaped(&view.shape) {
            Some(parts) if !is_last_innermost => {
                let copy = self.inner(view.dtype, shape, &order);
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
        let (input, output) = (
            self.dense(view.permuted(order)),
            self.inner(view.dtype, &shape, order),
        );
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
