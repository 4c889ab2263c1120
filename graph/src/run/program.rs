//! A stretch at fixed shapes, as steps that read and write views.

use std::borrow::Cow;
use std::sync::Arc;

use kerntune_kernels::internal::{ByteOp, Combine, PackedCopies, Sample, Tensor};
use kerntune_space::internal::op::Epilogue;
use kerntune_space::{Dtype, Workload};

use super::view::View;

/// Each element of a buffer is written by one step, before any step reads it.
#[derive(Default)]
pub(super) struct Program<'a> {
    pub(super) buffers: Vec<Buffer>,
    pub(super) steps: Vec<Step<'a>>,
    pub(super) inputs: Vec<Port>,
    pub(super) outputs: Vec<Port>,
}

/// One of the tensors that a plan takes or gives.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Port {
    /// The type of its elements.
    pub dtype: Dtype,
    /// Its extents, outermost first.
    pub shape: Vec<usize>,
}

impl Port {
    /// The size of its elements.
    pub fn bytes(&self) -> usize {
        self.shape.iter().product::<usize>() * self.dtype.bytes()
    }
}

pub(super) enum Buffer {
    Input(usize),
    Output(usize),
    Constant(Arc<Tensor>),
    /// So many bytes between steps.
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
    /// Likewise.
    Bytewise(ByteOp),
    /// Along this axis. Its views are dense.
    Resample(usize, Vec<Sample>),
}

/// With every bias and scale that follows the layer folded in.
pub(super) struct LayerWeights<'a> {
    pub(super) taps: Taps<'a>,
    pub(super) has_filters_first: bool,
    pub(super) bias: Vec<f32>,
    pub(super) packed: PackedCopies,
}

pub(super) enum Taps<'a> {
    Floats(FloatTaps<'a>),
    Bytes(ByteTaps<'a>),
}

pub(super) struct FloatTaps<'a> {
    pub(super) unscaled: Cow<'a, [f32]>,
    /// One for each filter. They wait until the layer is packed, so that only one scaled copy exists at a time.
    pub(super) scales: Vec<f32>,
}

impl FloatTaps<'_> {
    pub(super) fn scaled(&self, has_filters_first: bool) -> Cow<'_, [f32]> {
        let (mut taps, scales) = (Cow::from(&self.unscaled[..]), &self.scales);
        if scales.iter().any(|&scale| scale != 1.0) {
            let terms = taps.len() / scales.len();
            match has_filters_first {
                true => (taps.to_mut().chunks_mut(terms).zip(scales))
                    .for_each(|(filter, scale)| filter.iter_mut().for_each(|tap| *tap *= scale)),
                false => (taps.to_mut().iter_mut().zip(scales.iter().cycle()))
                    .for_each(|(tap, scale)| *tap *= scale),
            }
        }
        taps
    }
}

/// The lists have an entry for each filter.
pub(super) struct ByteTaps<'a> {
    pub(super) taps: Cow<'a, [i8]>,
    pub(super) zeros: Vec<i8>,
    /// There are none for an output of sums.
    pub(super) scales: Vec<f32>,
    /// For an output of integers, it stands in place of the bias in floats.
    pub(super) whole_bias: Option<Vec<i32>>,
}

impl Op<'_> {
    /// Whether its kernel can read or write a tensor that lies like this.
    pub(super) fn takes(&self, view: &View) -> bool {
        match self {
            Self::Layer(..) => view.row_stride().is_some(),
            Self::Elementwise(..) | Self::Bytewise(_) => true,
            Self::Resample(..) => view.is_dense(),
        }
    }

    pub(super) fn is_copy(&self) -> bool {
        matches!(self, Self::Elementwise(Combine::Copy, epilogue) if *epilogue == Epilogue::default())
            || matches!(self, Self::Bytewise(ByteOp::Copy))
    }

    pub(super) fn workload(&self) -> Option<&Workload> {
        match self {
            Self::Layer(workload, _) => Some(workload),
            Self::Elementwise(..) | Self::Bytewise(_) | Self::Resample(..) => None,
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
        matches!(self.buffers[view.buffer], Buffer::Inner(bytes) if bytes == view.bytes())
            && view.permuted(&view.order()).is_dense()
    }
}
