//! The part of a window workload that one dispatch computes.

use std::ops::Range;

use kerntune_space::internal::op::Window;
use kerntune_space::internal::rules::gpu::Tiling;

use crate::step::Span;

/// Whole images, or some rows of one.
pub(super) struct Band<'a> {
    pub(super) window: &'a Window,
    pub(super) tiling: Tiling,
    /// Whether a weight is infinite or NaN, so that padding can't be read as zero.
    pub(super) masks_padding: bool,
    pub(super) images: usize,
    /// The rows of each image that are bound.
    pub(super) input_rows: Range<usize>,
    pub(super) output_rows: Range<usize>,
    pub(super) input: Span,
    pub(super) output: Span,
}

impl Band<'_> {
    /// The vectors of an output pixel.
    pub(super) fn vectors(&self) -> usize {
        self.window.out_channels() / self.tiling.width
    }
}
