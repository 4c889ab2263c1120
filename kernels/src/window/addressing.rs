//! Where the elements of a tensor, or of one block in scratch memory, lie. Offsets are in bytes.

use std::ops::Range;

use kerntune_space::Layout;
use kerntune_space::internal::op::Window;

use super::driver::Images;
use super::partition::longest;
use crate::buffer::LINE;

/// The memory that a pass reads, or writes.
#[derive(Clone, Copy)]
pub(super) struct Region {
    /// The start within scratch memory; `None` for one image of the tensor.
    pub(super) scratch_at: Option<usize>,
    pub(super) bytes: usize,
}

/// How positions along one axis become offsets.
#[derive(Clone)]
pub(super) enum Stride {
    /// `step` apart within runs of `run` positions, which are `run_step` apart.
    Tensor {
        step: usize,
        run: usize,
        run_step: usize,
    },
    /// `step` apart from the start of the block that is being worked on.
    Scratch { step: usize, starts: Vec<usize> },
}

impl Stride {
    pub(super) fn scratch(step: usize, blocks: &[Range<usize>]) -> Self {
        let starts = blocks.iter().map(|block| block.start).collect();
        Self::Scratch { step, starts }
    }

    pub(super) fn plain(step: usize) -> Self {
        Self::Tensor {
            step,
            run: usize::MAX,
            run_step: 0,
        }
    }

    #[inline]
    pub(super) fn offset(&self, block: usize, at: usize) -> usize {
        match *self {
            Self::Tensor { step, run, .. } if at < run => at * step,
            Self::Tensor {
                step,
                run,
                run_step,
            } => at / run * run_step + at % run * step,
            Self::Scratch { step, ref starts } => (at - starts[block]) * step,
        }
    }

    pub(super) fn step(&self) -> usize {
        let (Self::Tensor { step, .. } | Self::Scratch { step, .. }) = *self;
        step
    }

    /// The first position after `at` that is not one `step` on from its predecessor.
    pub(super) fn run_end(&self, at: usize) -> usize {
        match *self {
            Self::Tensor { run, .. } if at < run => run,
            Self::Tensor { run, .. } => (at / run + 1) * run,
            Self::Scratch { .. } => usize::MAX,
        }
    }
}

/// One image, or one block of it.
#[derive(Clone)]
pub(super) struct Addressing {
    /// Depth, rows and columns.
    pub(super) axes: [Stride; 3],
    pub(super) channels: Stride,
    /// Whether `channels` counts vectors, each of which has a plane of pixels.
    pub(super) by_vector: bool,
    /// The start within scratch memory; `None` for a tensor.
    pub(super) scratch_at: Option<usize>,
    /// From the first element to the end of the last, and to the first of the next image.
    pub(super) bytes: usize,
    image_step: usize,
}

impl Addressing {
    /// A tensor that is not stored in blocks. With the channels last, its pixels are `row_stride` elements apart.
    pub(super) fn plain(
        layout: Layout,
        [depth, rows, columns]: [usize; 3],
        channels: usize,
        row_stride: usize,
        size: usize,
    ) -> Self {
        let pixels = depth * rows * columns;
        let (pixel, channel, image_step) = if layout == Layout::Nchw {
            (size, pixels * size, channels * pixels * size)
        } else {
            (row_stride * size, size, pixels * row_stride * size)
        };
        Self {
            axes: [rows * columns * pixel, columns * pixel, pixel].map(Stride::plain),
            channels: Stride::plain(channel),
            by_vector: false,
            scratch_at: None,
            bytes: (pixels - 1) * pixel + (channels - 1) * channel + size,
            image_step,
        }
    }

    /// The input of `window`, whose images have `channels` each.
    pub(super) fn input(window: &Window, channels: usize, row_stride: usize) -> Self {
        let size = window.dtype.bytes();
        let Some([rows, columns, run]) = window.block else {
            return Self::plain(
                window.layout,
                window.three_axes().map(|axis| axis.input),
                channels,
                row_stride,
                size,
            );
        };
        let stored = window.stored_shape();
        let step = |axis: usize| stored[axis + 1..].iter().product::<usize>() * size;
        let stride = |outer: usize, run| Stride::Tensor {
            step: step(outer + 3),
            run,
            run_step: step(outer),
        };
        Self {
            axes: [Stride::plain(0), stride(1, rows), stride(2, columns)],
            channels: stride(3, run),
            by_vector: false,
            scratch_at: None,
            bytes: step(0),
            image_step: step(0),
        }
    }

    /// Scratch memory for any one block, from `at` on: a plane of pixels for each vector of channels.
    pub(super) fn scratch(
        at: usize,
        axes: [&[Range<usize>]; 3],
        vectors: &[Range<usize>],
        vector_bytes: usize,
    ) -> Self {
        let mut bytes = vector_bytes;
        let [columns, rows, depth, channels] = [axes[2], axes[1], axes[0], vectors].map(|blocks| {
            let step = bytes;
            bytes = bytes.saturating_mul(longest(blocks));
            Stride::scratch(step, blocks)
        });
        Self {
            axes: [depth, rows, columns],
            channels,
            by_vector: true,
            scratch_at: Some(at),
            bytes,
            image_step: 0,
        }
    }

    /// Scratch memory for any one block, from `at` on, with the block's `channels` last.
    pub(super) fn pixels(
        at: usize,
        axes: [&[Range<usize>]; 3],
        channels: &[Range<usize>],
        size: usize,
    ) -> Self {
        let mut pixel = longest(channels) * size;
        // An odd number of lines spreads the same channels of all pixels over every set of the cache.
        if pixel.is_multiple_of(4 * LINE) {
            pixel += LINE;
        }
        let channels = Stride::scratch(size, channels);
        Self {
            channels,
            by_vector: false,
            ..Self::scratch(at, axes, std::slice::from_ref(&(0..1)), pixel)
        }
    }

    pub(super) fn images(&self) -> Images {
        Images {
            step: self.image_step,
            bytes: self.bytes,
        }
    }

    pub(super) fn region(&self) -> Region {
        Region {
            scratch_at: self.scratch_at,
            bytes: self.bytes,
        }
    }

    /// The offset of the `index`th vector, which is in `block` and starts at `channel`.
    pub(super) fn vector(&self, block: usize, index: usize, channel: usize) -> usize {
        self.channels
            .offset(block, if self.by_vector { index } else { channel })
    }

    /// The same for a vector of these `channels`. It ends at the last, as it may start before their run.
    pub(super) fn whole_vector(
        &self,
        block: usize,
        index: usize,
        channels: &Range<usize>,
    ) -> usize {
        let before_last = if self.by_vector {
            0
        } else {
            channels.len() - 1
        };
        self.vector(block, index, channels.end - 1) - before_last * self.channels.step()
    }
}
