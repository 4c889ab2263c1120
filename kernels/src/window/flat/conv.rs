//! Convolution with lanes along the columns.
//!
//! A block's rows go into scratch memory with their padding, so that each tap is one unaligned load. The
//! usual tiles then compute a window at every lane, and a permutation keeps those that the stride leaves.

use std::ops::Range;

use half::{bf16, f16};
use kerntune_space::internal::WeightViews;
use kerntune_space::op::{Axis, Fold, Window};
use kerntune_space::rules::window::flat::Flat;
use kerntune_space::rules::window::route::{footprint, planes};
use kerntune_space::rules::window::tile::{Tile, Unroll};
use kerntune_space::{Dtype, Schedule};

use super::copies::{Inward, Outward, Sheets, stages};
use super::{Blocks, image_bytes};
use crate::PlanError;
use crate::buffer::LINE;
use crate::simd::Simd;
use crate::window::NARROW;
use crate::window::cut::{Cut, covered, cuts, longest};
use crate::window::driver::Driver;
use crate::window::fold::Constants;
use crate::window::pack::Packed;
use crate::window::pass::{Pass, Room, Tables, Vector};
use crate::window::span::Walk;
use crate::window::sweep::Sweep;
use crate::window::view::Stride;

/// The bytes of input in a block, which leave room in the first cache for its output.
const BLOCK_BYTES: usize = 8 << 10;
/// The most vectors in a row of a block.
const LONGEST_ROW: usize = 56;

/// The blocks, and how their input lies in scratch memory.
struct Frame<'a> {
    window: &'a Window,
    flat: Flat,
    lanes: usize,
    /// The bytes of an element in scratch memory.
    size: usize,
    cuts: [Cut; 5],
    /// By block.
    input_rows: Vec<Range<usize>>,
    stretches: Vec<Stretch>,
    sheets: Sheets,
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

pub(in crate::window) fn driver<S: Simd>(
    simd: S,
    window: &Window,
    schedule: &Schedule,
    flat: Flat,
    (tile, sweep): (Tile, Sweep),
    weights: WeightViews<'_>,
) -> Result<Driver, PlanError> {
    let frame = Frame::new(window, schedule, flat, S::LANES, &tile);
    let outward = frame.outward();
    let tables = frame.tables(&tile, outward.as_ref());
    let scratch_per_part =
        frame.bytes(frame.sheets) + outward.as_ref().map_or(0, |way| frame.bytes(way.sheets));
    let channel = |plane: usize, lane: usize| Some(plane + lane % flat.pixel);
    let weights = Packed::new(
        window,
        weights,
        [tables.vectors.len(), S::LANES],
        &channel,
        tile.unroll == Unroll::Column,
    )?;
    let pass = Pass::new(sweep, tables, weights, Constants::new(window, true));
    let stages = match window.dtype {
        Dtype::F16 if NARROW => stages::<S, f16, f32>,
        Dtype::Bf16 if NARROW => stages::<S, bf16, f32>,
        // Bytes are only moved, so their sign makes no difference.
        Dtype::I8 | Dtype::U8 if NARROW => stages::<S, u8, u8>,
        _ => stages::<S, f32, f32>,
    };
    let (inward, outward) = stages(simd, frame.inward(), outward);
    Driver {
        cuts: frame.cuts,
        channels_outermost: true,
        stages: [inward, Box::new(pass)]
            .into_iter()
            .chain(outward)
            .collect(),
        image_bytes: image_bytes(window),
        scratch_per_part,
    }
    .checked()
}

impl<'a> Frame<'a> {
    fn new(window: &'a Window, schedule: &Schedule, flat: Flat, lanes: usize, tile: &Tile) -> Self {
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
        let cuts = cuts(schedule, extents, |_| true);
        let input_rows: Vec<_> = cuts[2]
            .blocks
            .iter()
            .map(|outputs| covered(&rows, outputs))
            .collect();
        let stretches: Vec<_> = cuts[3]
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
        let sheets = Sheets {
            front,
            row,
            plane: front + row * longest(&input_rows).max(1) + lanes,
        };
        Self {
            window,
            flat,
            lanes,
            size,
            cuts,
            input_rows,
            stretches,
            sheets,
        }
    }

    /// The scratch memory for one block of `sheets`.
    fn bytes(&self, sheets: Sheets) -> usize {
        (sheets.plane * longest(&self.cuts[4].blocks) * self.size).next_multiple_of(LINE)
    }

    fn inward(&self) -> Inward {
        let (window, [_, rows, columns], pixel) =
            (self.window, self.window.three_axes(), self.flat.pixel);
        let start = |plane: usize| plane / window.multiplier() * rows.input * columns.input;
        Inward {
            planes: self.cuts[4]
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
            sheets: self.sheets,
            padding: match window.fold {
                Fold::Depthwise(conv) => conv.in_zero as f32,
                Fold::Max | Fold::Avg { .. } => 0.0,
            },
        }
    }

    /// `None` where the tiles can write the tensor itself.
    fn outward(&self) -> Option<Outward> {
        let ([_, _, columns], Flat { pixel, pixels }) = (self.window.three_axes(), self.flat);
        if self.size == self.window.dtype.bytes()
            && pixels * pixel == self.lanes
            && columns.output >= pixels
        {
            return None;
        }
        let row = longest(&self.cuts[3].blocks).div_ceil(pixels) * self.lanes;
        let lane =
            |lane: usize| (lane / pixel % pixels * columns.stride * pixel + lane % pixel) as i32;
        Some(Outward {
            at: self.bytes(self.sheets),
            sheets: Sheets {
                front: 0,
                row,
                plane: row * longest(&self.cuts[2].blocks),
            },
            lanes: (columns.stride > 1).then(|| std::array::from_fn(lane)),
            kept: pixels * pixel,
            blocks: Blocks::new(self.window, &self.cuts, pixel),
        })
    }

    fn tables(&self, tile: &Tile, outward: Option<&Outward>) -> Tables {
        let ([depth, rows, columns], Flat { pixel, pixels }) =
            (self.window.three_axes(), self.flat);
        let (size, turned) = (self.size, tile.unroll == Unroll::Column);
        let (staged, row_blocks) = (outward.map(|way| way.sheets), &self.cuts[2].blocks);
        let (row_bytes, vector_bytes) = (columns.output * pixel * size, self.lanes * size);
        let row_strides = [
            Stride::scratch(self.sheets.row * size, &self.input_rows),
            staged.map_or(Stride::plain(row_bytes), |sheets| {
                Stride::scratch(sheets.row * size, row_blocks)
            }),
        ];
        let walk = |axis, outputs, unrolled, [from, to]: [_; 2]| Walk {
            axis,
            outputs,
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
        let across = self.cuts[3]
            .blocks
            .iter()
            .zip(&self.stretches)
            .map(|(outputs, stretch)| {
                let shifted = |vectors: Range<usize>, by: usize| {
                    let input = self.sheets.front + by * pixel - stretch.before * pixel;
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
        let planes = self.cuts[4]
            .blocks
            .iter()
            .flat_map(|block| block.clone().enumerate());
        let planes = planes.map(|(index, plane)| Vector {
            input: (index * self.sheets.plane * size) as isize,
            output: staged.map_or(plane * rows.output * row_bytes, |sheets| {
                index * sheets.plane * size
            }) as isize,
            ahead: if staged.is_some() {
                0
            } else {
                Vector::next_line(vector_bytes)
            },
        });
        let rooms = [
            Room {
                scratch_at: Some(0),
                bytes: self.bytes(self.sheets),
            },
            Room {
                scratch_at: outward.map(|way| way.at),
                bytes: staged.map_or(image_bytes(self.window)[1], |sheets| self.bytes(sheets)),
            },
        ];
        Tables {
            spans,
            vectors: planes.collect(),
            vector_blocks: self.cuts[4].blocks.clone(),
            vector_bytes,
            rooms,
            kernel,
        }
    }
}
