//! A convolution's activation, as a stage after the tiles.
//!
//! It goes once over the sums that a block has just stored, while they are in the cache. So no tile
//! has code for it, and tiles that overlap don't apply it twice. Where a block's first vector of
//! channels overlaps an earlier block, it has stored plain sums there again, and finishes those too.

use std::ops::Range;

use kerntune_space::Activation;
use kerntune_space::internal::op::Epilogue;

use super::addressing::Region;
use super::driver::{Block, Stage};
use crate::epilogue::{EpiloguePass, Sums};

/// The sums of a block that an epilogue follows, so that it finds them in the first cache.
pub(super) const EPILOGUE_SUMS: usize = 4096;
/// The rows of one call of the epilogue.
const ROWS: usize = 64;

/// How the tiles and the stage share an epilogue.
pub(super) struct Share {
    pub(super) tile_clamp: Option<(f32, f32)>,
    pub(super) stage: Option<Epilogue>,
}

impl Share {
    /// Tiles can clamp, and ReLU is a clamp.
    pub(super) fn of(epilogue: Epilogue) -> Self {
        let (low, high) = epilogue.clamp.unwrap_or((f32::NEG_INFINITY, f32::INFINITY));
        let (tile_clamp, stage) = match epilogue.activation {
            Activation::None => (epilogue.clamp, None),
            Activation::Relu => (Some((0f32.clamp(low, high), high)), None),
            _ => (None, Some(epilogue)),
        };
        Self { tile_clamp, stage }
    }
}

/// One axis of the sums: the floats between its positions, and the positions of each block.
pub(super) struct Extents {
    step: usize,
    blocks: Vec<Range<usize>>,
}

impl Extents {
    /// In a tensor, where each block has a place of its own.
    pub(super) fn in_place(step: usize, blocks: &[Range<usize>]) -> Self {
        let blocks = blocks.to_vec();
        Self { step, blocks }
    }

    /// In scratch memory, where each block starts at zero, and takes up `len` of its length.
    pub(super) fn staged(
        step: usize,
        blocks: &[Range<usize>],
        len: impl Fn(usize) -> usize,
    ) -> Self {
        let blocks = blocks.iter().map(|block| 0..len(block.len())).collect();
        Self { step, blocks }
    }
}

pub(super) struct EpilogueStage {
    pass: EpiloguePass,
    region: Region,
    spatial: [Extents; 3],
    channels: Extents,
    /// Whether the channels are the contiguous axis, and not the columns.
    channels_last: bool,
    /// The numbers from zero up.
    rows: [u32; ROWS],
}

impl EpilogueStage {
    pub(super) fn new(
        pass: EpiloguePass,
        region: Region,
        spatial: [Extents; 3],
        channels: Extents,
    ) -> Self {
        let channels_last = spatial[2].step != 1;
        assert!(
            !channels_last || channels.step == 1,
            "no axis is contiguous"
        );
        let last = |axis: &Extents| {
            let ends = axis.blocks.iter().map(|block| block.end);
            axis.step * (ends.max().unwrap_or(1) - 1)
        };
        let reach: usize = spatial.iter().chain([&channels]).map(last).sum();
        assert!(
            reach < region.bytes / 4,
            "an epilogue would leave its tensor"
        );
        Self {
            pass,
            region,
            spatial,
            channels,
            channels_last,
            rows: std::array::from_fn(|row| row as u32),
        }
    }

    /// A block's first float, the step and the count of three loops, and the floats of each row in them.
    fn loops(&self, block: Block) -> (usize, [(usize, usize); 3], usize) {
        let [depth, rows, columns] =
            [0, 1, 2].map(|axis| (&self.spatial[axis], block.spatial[axis]));
        let channels = (&self.channels, block.channels);
        let axes = match self.channels_last {
            true => [depth, rows, columns, channels],
            false => [channels, depth, rows, columns],
        };
        let starts = axes.map(|(axis, block)| axis.step * axis.blocks[block].start);
        let [mut loops @ .., (_, mut len)] =
            axes.map(|(axis, block)| (axis.step, axis.blocks[block].len()));
        // Rows that follow each other make one.
        for _ in 0..loops.len() {
            let [outer, middle, (step, count)] = loops;
            if step == len || count == 1 {
                (loops, len) = ([(0, 1), outer, middle], len * count);
            }
        }
        (starts.iter().sum(), loops, len)
    }
}

impl Stage for EpilogueStage {
    unsafe fn run(&self, _: &[u8], output: *mut u8, scratch: &mut [u8], block: Block) {
        let base = self
            .region
            .scratch_at
            .map_or(output, |at| scratch[at..].as_mut_ptr());
        let (start, [outer, middle, (step, count)], len) = self.loops(block);
        for i in 0..outer.1 {
            for j in 0..middle.1 {
                for first in (0..count).step_by(ROWS) {
                    let at = start + i * outer.0 + j * middle.0 + first * step;
                    let sums = Sums {
                        rows: &self.rows[..ROWS.min(count - first)],
                        len,
                        output: base.cast::<f32>().wrapping_add(at),
                        output_stride: step,
                        residual: std::ptr::null(),
                        residual_stride: 0,
                    };
                    // SAFETY: these are outputs of the block, which is this thread's, and `new` checked
                    // that all blocks lie within the region. A depthwise convolution has no residual.
                    unsafe { self.pass.run(&sums) };
                }
            }
        }
    }
}
