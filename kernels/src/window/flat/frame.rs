//! Where the blocks of a convolution lie in scratch memory when its lanes run along the columns.

use std::convert::identity;
use std::ops::Range;

use kerntune_space::internal::op::{Axis, Fold, Window};
use kerntune_space::internal::rules::window::data_path::{footprint, planes};
use kerntune_space::internal::rules::window::flat::Flat;
use kerntune_space::internal::rules::window::schedule::WindowSchedule;
use kerntune_space::internal::rules::window::tile::{Tile, Unroll};

use super::Blocks;
use super::copies::{Inward, Outward, PaddedPlanes};
use crate::buffer::LINE;
use crate::epilogue::EpiloguePass;
use crate::window::addressing::{Region, Stride};
use crate::window::epilogue::{EpilogueStage, Extents};
use crate::window::partition::{Partitions, covered, longest};
use crate::window::pass::Tables;
use crate::window::span::{Vector, Walk};

/// The bytes of input in a block, which leave room in the first cache for its output.
const BLOCK_BYTES: usize = 8 << 10;
/// The most vectors in a row of a block.
const LONGEST_ROW: usize = 56;

/// The blocks, and how their input lies in scratch memory.
pub(super) struct Frame<'a> {
    window: &'a Window,
    flat: Flat,
    lanes: usize,
    /// The bytes of an element in scratch memory.
    size: usize,
    pub(super) partitions: Partitions,
    /// By block.
    input_rows: Vec<Range<usize>>,
    stretches: Vec<Stretch>,
    pub(super) padded: PaddedPlanes,
}

/// The input columns of a block, and the pixels of padding on either side of them.
struct Stretch {
    inside: Range<usize>,
    before: usize,
    after: usize,
}

impl Stretch {
    fn new(axis: &Axis, outputs: &Range<usize>) -> Self {
        let (inside, start) = (covered(axis, outputs), axis.taps(outputs.start).start);
        let spanned = (outputs.len() - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
        let before = spanned.min(start.min(0).unsigned_abs());
        Self {
            after: spanned - before - inside.len(),
            inside,
            before,
        }
    }
}

impl<'a> Frame<'a> {
    pub(super) fn new(
        window: &'a Window,
        schedule: &WindowSchedule,
        flat: Flat,
        lanes: usize,
        tile: &Tile,
    ) -> Self {
        let axes @ [_, rows, columns] = window.three_axes();
        let ((images, channels), size) =
            (planes(window), if window.dtype.is_float() { 4 } else { 1 });
        let width = LONGEST_ROW * flat.pixels;
        let row_bytes = (columns.output.min(width) * columns.stride * flat.pixel)
            .next_multiple_of(lanes)
            * size;
        // The rows that two blocks share are copied twice.
        let height = (BLOCK_BYTES / row_bytes / rows.stride).max(4 * rows.kernel);
        let extents = [
            (images, 1, None),
            (1, 1, None),
            (rows.output, footprint(tile, &axes)[0], Some(height)),
            (
                columns.output,
                columns.output.min(tile.w * flat.pixels),
                Some(width),
            ),
            (channels / flat.pixel, 1, Some(height / rows.output)),
        ];
        let partitions = Partitions::new(schedule, extents, |_| true);
        let input_rows: Vec<_> = partitions
            .rows
            .blocks
            .iter()
            .map(|outputs| covered(&rows, outputs))
            .collect();
        let stretches: Vec<_> = partitions
            .columns
            .blocks
            .iter()
            .map(|outputs| Stretch::new(&columns, outputs))
            .collect();
        let most = |of: fn(&Stretch) -> usize| {
            (stretches.iter().map(of).max().unwrap_or(0) * flat.pixel).next_multiple_of(lanes)
        };
        // The padding after one row is also the padding before the next.
        let (front, row) = (
            most(|stretch| stretch.before),
            most(|stretch| stretch.inside.len() + stretch.before.max(stretch.after)),
        );
        let padded = PaddedPlanes {
            front,
            row,
            plane: front + row * longest(&input_rows).max(1) + lanes,
        };
        Self {
            window,
            flat,
            lanes,
            size,
            partitions,
            input_rows,
            stretches,
            padded,
        }
    }

    /// The scratch memory for one block of these planes.
    pub(super) fn bytes(&self, padded: PaddedPlanes) -> usize {
        (padded.plane * longest(&self.partitions.channels.blocks) * self.size)
            .next_multiple_of(LINE)
    }

    pub(super) fn inward(&self) -> Inward {
        let (window, [_, rows, columns], pixel) =
            (self.window, self.window.three_axes(), self.flat.pixel);
        let start = |plane: usize| plane / window.multiplier() * rows.input * columns.input;
        Inward {
            planes: self
                .partitions
                .channels
                .blocks
                .iter()
                .map(|planes| planes.clone().map(start).collect())
                .collect(),
            rows: self.input_rows.clone(),
            columns: self
                .stretches
                .iter()
                .map(|stretch| stretch.inside.start * pixel..stretch.inside.end * pixel)
                .collect(),
            row_step: columns.input * pixel,
            padded: self.padded,
            padding: match window.fold {
                Fold::Depthwise(conv) => conv.in_zero as f32,
                Fold::Max | Fold::Avg { .. } => 0.0,
            },
        }
    }

    /// `None` where the tiles can write the tensor itself.
    pub(super) fn outward(&self) -> Option<Outward> {
        let ([_, _, columns], Flat { pixel, pixels }) = (self.window.three_axes(), self.flat);
        if self.size == self.window.dtype.bytes()
            && pixels * pixel == self.lanes
            && columns.output >= pixels
        {
            return None;
        }
        let row = longest(&self.partitions.columns.blocks).div_ceil(pixels) * self.lanes;
        let lane =
            |lane: usize| (lane / pixel % pixels * columns.stride * pixel + lane % pixel) as i32;
        Some(Outward {
            at: self.bytes(self.padded),
            padded: PaddedPlanes {
                front: 0,
                row,
                plane: row * longest(&self.partitions.rows.blocks),
            },
            lanes: (columns.stride > 1).then(|| std::array::from_fn(lane)),
            kept: pixels * pixel,
            blocks: Blocks::new(self.window, &self.partitions, pixel),
        })
    }

    /// The stage that finishes the sums which the pass has stored in `region`.
    pub(super) fn epilogue(
        &self,
        pass: EpiloguePass,
        region: Region,
        outward: Option<&Outward>,
    ) -> EpilogueStage {
        let blocks = Blocks::new(self.window, &self.partitions, self.flat.pixel);
        let depth = Extents::in_place(0, &self.partitions.depth.blocks);
        let (rows, columns, planes) = match outward {
            Some(&Outward { padded, kept, .. }) => (
                Extents::staged(padded.row, &blocks.rows, identity),
                Extents::staged(1, &blocks.columns, |len| len.div_ceil(kept) * self.lanes),
                Extents::staged(padded.plane, &blocks.planes, identity),
            ),
            None => (
                Extents::in_place(blocks.row_step, &blocks.rows),
                Extents::in_place(1, &blocks.columns),
                Extents::in_place(blocks.plane_step, &blocks.planes),
            ),
        };
        EpilogueStage::new(pass, region, [depth, rows, columns], planes)
    }

    pub(super) fn tables(&self, tile: &Tile, outward: Option<&Outward>) -> Tables {
        let ([depth, rows, columns], Flat { pixel, pixels }) =
            (self.window.three_axes(), self.flat);
        let (size, turned) = (self.size, tile.unroll == Unroll::Column);
        let (staged, row_blocks) = (outward.map(|way| way.padded), &self.partitions.rows.blocks);
        let (row_bytes, vector_bytes) = (columns.output * pixel * size, self.lanes * size);
        let row_strides = [
            Stride::scratch(self.padded.row * size, &self.input_rows),
            staged.map_or(Stride::plain(row_bytes), |padded| {
                Stride::scratch(padded.row * size, row_blocks)
            }),
        ];
        let walk = |axis, outputs, unrolled, [from, to]: [_; 2]| Walk {
            axis,
            outputs,
            glides: false,
            unrolled,
            from,
            to,
            count: None,
        };
        let down = walk(rows, tile.h, turned.then_some(tile), row_strides.each_ref());
        let column_strides = [pixel * size, vector_bytes].map(Stride::plain);
        // To the tiles, a vector is one output of a window whose stride is many pixels.
        let vectors = Axis {
            input: isize::MAX as usize / 2,
            stride: pixels * columns.stride,
            before: 0,
            after: 0,
            ..columns
        };
        let across = walk(vectors, tile.w, None, column_strides.each_ref());
        let across = self
            .partitions
            .columns
            .blocks
            .iter()
            .zip(&self.stretches)
            .map(|(outputs, stretch)| {
                let shifted = |vectors: Range<usize>, by: usize| {
                    let input = self.padded.front + by * pixel - stretch.before * pixel;
                    let output = if staged.is_some() {
                        0
                    } else {
                        (outputs.start + by) * pixel
                    };
                    let spans = across.spans(0, vectors).into_iter();
                    spans.map(move |span| span.shifted([input * size, output * size]))
                };
                let (whole, rest) = (outputs.len() / pixels, outputs.len() % pixels);
                match (staged, rest) {
                    (Some(_), _) | (_, 0) => {
                        shifted(0..outputs.len().div_ceil(pixels), 0).collect()
                    }
                    // In the tensor, the last tile overlaps its neighbour.
                    (None, _) => shifted(0..whole, 0)
                        .chain(shifted(whole - tile.w..whole, rest))
                        .collect(),
                }
            });
        let mut spans = [
            (
                0,
                vec![walk(depth, 1, None, column_strides.each_ref()).spans(0, 0..1)],
            ),
            (1, down.blocks(row_blocks)),
            (2, across.collect()),
        ];
        let mut kernel = [rows.kernel, columns.kernel];
        if turned {
            spans.swap(1, 2);
            kernel.reverse();
        }
        let planes = self
            .partitions
            .channels
            .blocks
            .iter()
            .flat_map(|block| block.clone().enumerate());
        let planes = planes.map(|(index, plane)| Vector {
            input: (index * self.padded.plane * size) as isize,
            output: staged.map_or(plane * rows.output * row_bytes, |padded| {
                index * padded.plane * size
            }) as isize,
            ahead: if staged.is_some() {
                0
            } else {
                Vector::next_line(vector_bytes)
            },
        });
        let regions = [
            Region {
                scratch_at: Some(0),
                bytes: self.bytes(self.padded),
            },
            Region {
                scratch_at: outward.map(|way| way.at),
                bytes: staged.map_or(super::images(self.window)[1].bytes, |padded| {
                    self.bytes(padded)
                }),
            },
        ];
        Tables {
            spans,
            vectors: planes.collect(),
            vector_blocks: self.partitions.channels.blocks.clone(),
            vector_bytes,
            regions,
            kernel,
            tile_vectors: 1,
        }
    }
}
