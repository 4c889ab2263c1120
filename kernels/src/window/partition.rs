//! Cuts an axis into parts for the threads, and each part into cache blocks.

use std::ops::Range;

use kerntune_space::internal::op::Axis;
use kerntune_space::internal::rules::window::schedule::{Split, WindowSchedule};

/// Positions by axis and block.
pub(super) type Blocks = [Vec<Range<usize>>; 3];

/// Disjoint blocks that cover an axis in order.
pub(super) struct Partition {
    pub(super) blocks: Vec<Range<usize>>,
    /// The blocks of each thread, or one range of all of them.
    pub(super) parts: Vec<Range<usize>>,
}

impl Partition {
    /// No block is shorter than `tile`, which is at most `extent`. `block` is rounded down to
    /// whole tiles. A part starts only where `separable` holds, or else one before.
    pub(super) fn new(
        extent: usize,
        tile: usize,
        block: Option<usize>,
        parts: usize,
        separable: impl Fn(usize) -> bool,
    ) -> Self {
        let parts = parts.min(extent / tile);
        let mut starts = vec![0];
        for part in 1..parts {
            let even =
                (extent.div_ceil(tile) * part / parts * tile).min(extent - (parts - part) * tile);
            let start = even - usize::from(!separable(even));
            if start >= starts[starts.len() - 1] + tile {
                starts.push(start);
            }
        }
        starts.push(extent);

        let step = block.map_or(extent, |block| (block / tile).max(1) * tile);
        let mut partition = Self {
            blocks: Vec::new(),
            parts: Vec::new(),
        };
        for part in starts.windows(2) {
            let (first, mut start) = (partition.blocks.len(), part[0]);
            while start < part[1] {
                let end = if start + step + tile <= part[1] {
                    start + step
                } else {
                    part[1]
                };
                partition.blocks.push(start..end);
                start = end;
            }
            partition.parts.push(first..partition.blocks.len());
        }
        partition
    }

    /// The blocks that thread `part` works on.
    #[inline]
    pub(super) fn of(&self, part: usize) -> Range<usize> {
        self.parts[if self.parts.len() > 1 { part } else { 0 }].clone()
    }

    /// The positions in those blocks.
    #[inline]
    pub(super) fn positions(&self, part: usize) -> Range<usize> {
        let blocks = self.of(part);
        self.blocks[blocks.start].start..self.blocks[blocks.end - 1].end
    }
}

/// The partition of each axis of the output.
pub(super) struct Partitions {
    pub(super) images: Partition,
    pub(super) depth: Partition,
    pub(super) rows: Partition,
    pub(super) columns: Partition,
    /// In vectors of channels, or in planes where the lanes run along the columns.
    pub(super) channels: Partition,
    /// How many threads have work.
    pub(super) parts: usize,
    /// Whether all of the output is one block of one image.
    pub(super) is_one_block: bool,
}

impl Partitions {
    /// `axes` has the extent, the tile and the block of each field in turn. Threads share the one that
    /// `schedule` splits, and part the channels only where `separable` holds.
    pub(super) fn new(
        schedule: &WindowSchedule,
        axes: [(usize, usize, Option<usize>); 5],
        separable: impl Fn(usize) -> bool,
    ) -> Self {
        let all: [_; 5] = std::array::from_fn(|i| {
            let ((extent, tile, block), axis) = (axes[i], Split::AXES[i]);
            let parts = if axis == schedule.split {
                schedule.threads
            } else {
                1
            };
            Partition::new(extent, tile, block, parts, |at| {
                axis != Split::Channels || separable(at)
            })
        });
        let parts = all.iter().fold(1, |most, axis| axis.parts.len().max(most));
        let is_one_block = axes[0].0 == 1 && all.iter().all(|axis| axis.blocks.len() == 1);
        let [images, depth, rows, columns, channels] = all;
        Self {
            is_one_block,
            parts,
            images,
            depth,
            rows,
            columns,
            channels,
        }
    }

    /// The blocks of the depth, the rows and the columns.
    pub(super) fn spatial_blocks(&self) -> Blocks {
        [&self.depth, &self.rows, &self.columns].map(|partition| partition.blocks.clone())
    }
}

/// The inputs from the first to the last that the windows of `outputs` span.
pub(super) fn covered(axis: &Axis, outputs: &Range<usize>) -> Range<usize> {
    let last = axis.taps(outputs.end - 1);
    let taps = if axis.stride == 0 {
        last.inside.end
    } else {
        axis.kernel
    };
    let within = |at: isize| at.clamp(0, axis.input as isize) as usize;
    within(axis.taps(outputs.start).start)
        ..within(last.start + ((taps - 1) * axis.dilation + 1) as isize)
}

pub(super) fn longest(blocks: &[Range<usize>]) -> usize {
    blocks.iter().map(Range::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_cover_the_axis_once_and_each_holds_a_tile() {
        let shapes = (1..30).flat_map(|extent| (1..=extent.min(8)).map(move |tile| (extent, tile)));
        for (extent, tile) in shapes {
            for (block, parts) in [None, Some(1), Some(8)]
                .into_iter()
                .flat_map(|block| (1..6).map(move |parts| (block, parts)))
            {
                let partition = Partition::new(extent, tile, block, parts, |at| at % 3 != 2);
                let case = (extent, tile, block, parts);
                assert!(
                    partition.blocks.iter().cloned().flatten().eq(0..extent),
                    "{case:?}"
                );
                assert!(
                    partition.blocks.iter().all(|block| block.len() >= tile),
                    "{case:?}"
                );
                assert!(
                    partition
                        .parts
                        .iter()
                        .cloned()
                        .flatten()
                        .eq(0..partition.blocks.len()),
                    "{case:?}"
                );
                assert!(partition.parts.len() <= parts, "{case:?}");
                assert!(
                    partition
                        .parts
                        .iter()
                        .all(|part| partition.blocks[part.start].start % 3 != 2),
                    "{case:?}"
                );
            }
        }
    }
}
