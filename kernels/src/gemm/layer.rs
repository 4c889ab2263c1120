//! What both algorithms need to know of a layer: its tensors, its parts and its epilogue.

use std::ops::Range;
use std::ptr;

use kerntune_space::internal::op::Epilogue;
use kerntune_space::internal::rules::dense::Dense;
use kerntune_space::{Activation, Residual, View};

use crate::epilogue::{EpiloguePass, Sums};
use crate::simd::Simd;
use crate::threads::SharedOutput;

/// The row strides of a layer's tensors.
#[derive(Clone, Copy)]
pub(super) struct Strides {
    pub(super) input: usize,
    /// Of weights that are an input.
    pub(super) weights: usize,
    pub(super) residual: usize,
    pub(super) output: usize,
}

impl Strides {
    /// From those of each input and then the output.
    pub(super) fn new(dense: &Dense, strides: &[usize]) -> Self {
        let output = strides.len() - 1;
        Self {
            input: strides[0],
            weights: if dense.constant { 0 } else { strides[1] },
            residual: if dense.has_residual() {
                strides[output - 1]
            } else {
                0
            },
            output: strides[output],
        }
    }
}

/// The starts of one call's tensors. Those that the layer lacks are other tensors', and go unused.
#[derive(Clone, Copy)]
pub(super) struct Tensors {
    pub(super) input: *const f32,
    pub(super) weights: *const f32,
    pub(super) residual: *const f32,
    pub(super) output: *mut f32,
}

impl Tensors {
    pub(super) fn new(inputs: &[View<'_>], output: SharedOutput) -> Self {
        let start = |input: usize| inputs[input.min(inputs.len() - 1)].bytes().as_ptr().cast();
        Self {
            input: start(0),
            weights: start(1),
            residual: start(2),
            output: output.as_ptr().cast(),
        }
    }
}

/// The epilogue, as what a tile does in its registers or else as a pass over what it has stored.
#[derive(Clone, Copy)]
pub(super) struct Finish {
    is_fused: bool,
    has_residual: bool,
    clamp: Option<(f32, f32)>,
    pass: EpiloguePass,
    strides: Strides,
}

impl Finish {
    pub(super) fn new<S: Simd>(simd: S, epilogue: Epilogue, strides: Strides) -> Self {
        let Epilogue {
            activation,
            residual,
            clamp,
        } = epilogue;
        let is_relu = activation == Activation::Relu && residual != Residual::After;
        let (low, high) = clamp.unwrap_or((f32::NEG_INFINITY, f32::INFINITY));
        Self {
            is_fused: is_relu || activation == Activation::None,
            has_residual: residual != Residual::None,
            clamp: if is_relu {
                Some((0f32.clamp(low, high), high))
            } else {
                clamp
            },
            pass: EpiloguePass::new(simd, epilogue),
            strides,
        }
    }

    /// The residual from `filter` on, if a tile is to add it. Otherwise null.
    #[inline]
    pub(super) fn fused_residual(&self, tensors: Tensors, filter: usize) -> *const f32 {
        match self.is_fused && self.has_residual {
            true => tensors.residual.wrapping_add(filter),
            false => ptr::null(),
        }
    }

    #[inline]
    pub(super) fn fused_clamp(&self) -> Option<(f32, f32)> {
        self.clamp.filter(|_| self.is_fused)
    }

    /// Whether the tiles leave nothing to do.
    #[inline]
    pub(super) fn is_fused(&self) -> bool {
        self.is_fused
    }

    /// Runs the whole epilogue on some sums.
    ///
    /// # Safety
    /// The rows and filters must be the layer's, and no other thread's.
    pub(super) unsafe fn pass(&self, tensors: Tensors, rows: &[u32], filters: Range<usize>) {
        let sums = Sums {
            rows,
            len: filters.len(),
            output: tensors.output.wrapping_add(filters.start),
            output_stride: self.strides.output,
            residual: tensors.residual.wrapping_add(filters.start),
            residual_stride: self.strides.residual,
        };
        // SAFETY: the caller vouches for the rows, and a residual has the output's shape.
        unsafe { self.pass.run(&sums) }
    }
}
