//! A stretch at fixed shapes, as steps that read and write views.

use std::borrow::Cow;
use std::sync::Arc;

use kerntune_kernels::internal::{Combine, PackedCopies, Sample};
use kerntune_space::Workload;
use kerntune_space::internal::op::Epilogue;

use super::view::View;

/// Each element of a buffer is written by one step, before any step reads it.
#[derive(Default)]
pub(super) struct Program<'a> {
    pub(super) buffers: Vec<Buffer>,
    pub(super) steps: Vec<Step<'a>>,
    pub(super) output_shapes: Vec<Vec<usize>>,
}

pub(super) enum Buffer {
    Input(usize),
    Output(usize),
    Constant(Arc<[f32]>),
    /// So many elements between steps.
    Inner(usize),
}

/// Its views have their axes in the kernel's order. None is empty, and the output's buffer is no input's.
pub(super) struct Step<'a> {
    pub(super) op: Op<'a>,
    pub(super) inputs: Vec<View>,
    pub(super) output: View,
    /// The graph's nodes that it computes, or else the one that needs it.
    pub(super) nodes: Vec<usize>,
}

pub(super) enum Op<'a> {
    /// Its views are rows with a stride.
    Layer(Workload, Option<LayerWeights<'a>>),
    /// Its views have one shape, and any strides.
    Elementwise(Combine, Epilogue),
    /// Along this axis. Its views are dense.
    Resample(usize, Vec<Sample>),
}

/// With every bias and scale that follows the layer folded in.
pub(super) struct LayerWeights<'a> {
    pub(super) taps: Cow<'a, [f32]>,
    pub(super) has_filters_first: bool,
    pub(super) bias: Vec<f32>,
    pub(super) packed: PackedCopies,
}

impl Op<'_> {
    /// Whether its kernel can read or write a tensor that lies like this.
    pub(super) fn takes(&self, view: &View) -> bool {
        match self {
            Self::Layer(..) => view.row_stride().is_some(),
            Self::Elementwise(..) => true,
            Self::Resample(..) => view.is_dense(),
        }
    }

    pub(super) fn is_copy(&self) -> bool {
        matches!(self, Self::Elementwise(Combine::Copy, epilogue) if *epilogue == Epilogue::default())
    }

    pub(super) fn workload(&self) -> Option<&Workload> {
        match self {
            Self::Layer(workload, _) => Some(workload),
            Self::Elementwise(..) | Self::Resample(..) => None,
        }
    }
}

impl Step<'_> {
    /// The output is last.
    pub(super) fn views(&self) -> impl Iterator<Item = &View> {
        self.inputs.iter().chain([&self.output])
    }
}

impl Program<'_> {
    /// For each buffer, a step for each time that it is read or written.
    pub(super) fn users(&self) -> Vec<Vec<usize>> {
        let mut users = vec![Vec::new(); self.buffers.len()];
        for (at, step) in self.steps.iter().enumerate() {
            step.views().for_each(|view| users[view.buffer].push(at));
        }
        users
    }

    /// Whether a view has each element of a buffer between steps, once.
    pub(super) fn is_whole(&self, view: &View) -> bool {
        matches!(self.buffers[view.buffer], Buffer::Inner(len) if len == view.count())
            && view.permuted(&view.order()).is_dense()
    }
}
