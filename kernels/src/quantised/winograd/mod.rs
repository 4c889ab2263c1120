//! Winograd's algorithm for 3 × 3 convolution in 8 bits. It gives the same bits as the direct one.

pub(super) mod transform;

use std::ops::Range;
use std::sync::Arc;

use kerntune_space::internal::op::Axis;

use super::algorithm::{Algorithm, FilterBlock, Operands, Part, Regions, Setup, Sign};
use super::epilogue::Block;
use super::filters::{Totals, each_filter};
use super::instructions::Instructions;
use super::microkernel::{STEP, Sweep};
use crate::PlanError;
use crate::buffer::{Buffer, LINE};
use crate::gemm::{Columns, ZEROS, partition};
use crate::weights::Packing;
use transform::{Inputs, MOST_POINTS, Outputs};

/// The most tiles of a row whose outputs go through the epilogue together.
const RUN: usize = 8;

pub(super) struct Winograd {
    instructions: Instructions,
    sign: Sign,
    /// Along each side of a tile.
    outputs: usize,
    axes: [Axis; 2],
    /// The tiles down and across a plane.
    tiles: [usize; 2],
    channels: usize,
    input_stride: usize,
    blocks: Vec<Range<usize>>,
    /// Where each tile of a block starts, among the inputs of a position.
    rows: Vec<usize>,
    height: usize,
    /// By column, position and step.
    weights: Arc<Buffer>,
    parts: Vec<Part>,
    sums_stride: usize,
    /// The bytes from one position to the next, among the inputs and among the products.
    position_strides: [usize; 2],
    /// A pixel of padding, the inputs, the products and the sums.
    scratch: Regions<4>,
}

/// Whether these weights keep every transformed weight and every sum of such tiles in range.
pub(super) fn is_exact(outputs: usize, totals: &Totals) -> bool {
    let fits = |reach: i64| reach << transform::lost_bits(outputs) <= i32::MAX.into();
    totals.most(|total| total.largest) * transform::weight_growth(outputs) <= i16::MAX.into()
        && totals.each().iter().all(|total| fits(total.reach()))
}

fn pack(setup: &Setup<'_>, outputs: usize) -> Result<Arc<Buffer>, PlanError> {
    let (dense, lanes, points) = (&setup.layer.dense, setup.instructions.lanes, outputs + 2);
    let (channels, steps) = (dense.channels, dense.channels.div_ceil(2));
    let packing = Packing(
        "8-bit Winograd",
        vec![dense.filters, channels, outputs, lanes],
    );
    let column = points * points * steps * lanes;
    setup.weights.packed(
        packing,
        dense.filters.div_ceil(lanes) * column * STEP,
        |given, packed| {
            let packed: &mut [[i16; 2]] = bytemuck::cast_slice_mut(packed);
            let (mut across, mut both) = (
                vec![0; 3 * MOST_POINTS * 2 * steps],
                vec![0; MOST_POINTS * 2 * steps],
            );
            let transform = |from: [&[i16]; 3], to: &mut [i16]| {
                for (point, to) in to.chunks_exact_mut(2 * steps).take(points).enumerate() {
                    let [a, b, c] = [[1, 0, 0], [0, 1, 0], [0, 0, 1]]
                        .map(|unit| transform::weights(outputs, unit)[point]);
                    for (to, ((x, y), z)) in
                        to.iter_mut().zip(from[0].iter().zip(from[1]).zip(from[2]))
                    {
                        *to = a * x + b * y + c * z;
                    }
                }
            };
            each_filter(dense, given, |filter, weights| {
                for (row, to) in across.chunks_exact_mut(MOST_POINTS * 2 * steps).enumerate() {
                    transform(
                        [0, 1, 2].map(|tap| &weights[(3 * row + tap) * channels..][..channels]),
                        to,
                    );
                }
                let to = &mut packed[filter / lanes * column..][..column];
                for (point, to) in to.chunks_exact_mut(points * steps * lanes).enumerate() {
                    transform(
                        [0, 1, 2].map(|row| {
                            &across[(row * MOST_POINTS + point) * 2 * steps..][..channels]
                        }),
                        &mut both,
                    );
                    for (to, &pair) in to.chunks_exact_mut(lanes).zip(both.as_chunks().0) {
                        to[filter % lanes] = pair;
                    }
                }
            });
        },
    )
}

impl Winograd {
    /// [`is_exact`] must hold, or the sums are wrong.
    pub(super) fn new(setup: &Setup<'_>, outputs: usize) -> Result<Self, PlanError> {
        let (dense, schedule) = (&setup.layer.dense, setup.schedule);
        let [depth, rows, columns] = dense.three_axes();
        let tiles = [rows, columns].map(|axis| axis.output.div_ceil(outputs));
        let all = dense.batch() * depth.output * tiles[0] * tiles[1];
        let count = all
            .div_ceil(schedule.block_m)
            .next_multiple_of(setup.pixel_threads());
        let blocks: Vec<_> = partition::into(0..all, count.min(all)).collect();
        let parts = setup.parts(
            blocks.len(),
            &Columns::new(dense, setup.instructions.lanes, 1),
        );
        let (sums_stride, most) = (setup.sums_stride(&parts), blocks[0].len());
        let tile_bytes = STEP * dense.channels.div_ceil(2);
        // An odd number of lines spreads the positions over the cache's sets.
        let position_strides =
            [tile_bytes, 4 * sums_stride].map(|bytes| ((most * bytes).div_ceil(LINE) | 1) * LINE);
        let [inputs, products] = position_strides.map(|stride| stride * (outputs + 2).pow(2));
        Ok(Self {
            instructions: setup.instructions,
            sign: Sign::new(setup.layer, false),
            outputs,
            axes: [rows, columns],
            tiles,
            channels: dense.channels,
            input_stride: setup.input_stride,
            rows: (0..most).map(|tile| tile * tile_bytes).collect(),
            blocks,
            height: schedule.tile[0],
            weights: pack(setup, outputs)?,
            parts,
            sums_stride,
            position_strides,
            scratch: Regions::new([
                dense.channels,
                inputs,
                products,
                4 * RUN * outputs * outputs * sums_stride,
            ]),
        })
    }

    /// A tile's plane, and its first output row and column.
    fn place(&self, tile: usize) -> [usize; 3] {
        let [down, across] = self.tiles;
        [
            tile / across / down,
            tile / across % down * self.outputs,
            tile % across * self.outputs,
        ]
    }

    fn transform_inputs(
        &self,
        tiles: Range<usize>,
        input: &[u8],
        padding: &[u8],
        inputs: &mut [u8],
    ) {
        let ([rows, columns], points) = (self.axes, self.outputs + 2);
        let mut tile = Inputs {
            pixels: [[padding.as_ptr(); MOST_POINTS]; MOST_POINTS],
            channels: self.channels,
            flip: self.sign.flip,
            to: inputs.as_mut_ptr(),
            position_stride: self.position_strides[0],
        };
        for (number, &offset) in tiles.zip(&self.rows) {
            let [plane, top, left] = self.place(number);
            for (row, pixels) in tile.pixels[..points].iter_mut().enumerate() {
                let y = (top + row).wrapping_sub(rows.before);
                for (column, pixel) in pixels[..points].iter_mut().enumerate() {
                    let x = (left + column).wrapping_sub(columns.before);
                    *pixel = match y < rows.input && x < columns.input {
                        true => input
                            [((plane * rows.input + y) * columns.input + x) * self.input_stride..]
                            .as_ptr(),
                        false => padding.as_ptr(),
                    };
                }
            }
            tile.to = inputs.as_mut_ptr().wrapping_add(offset);
            // SAFETY: each pixel is the input's or the padding, with all channels, and each position has room for the block.
            unsafe { self.instructions.transforms.inputs[self.outputs / 4](&tile) };
        }
    }

    fn multiply(&self, tiles: usize, filters: &FilterBlock, inputs: &[u8], products: &mut [u8]) {
        let (positions, steps) = ((self.outputs + 2).pow(2), self.channels.div_ceil(2));
        let position_bytes = steps * STEP * self.instructions.lanes;
        for panel in &filters.panels {
            let weights = &self.weights.bytes()[panel.column * positions * position_bytes..];
            for position in 0..positions {
                let to = position * self.position_strides[1]
                    + 4 * (panel.filter - filters.filters.start);
                let sweep = Sweep {
                    input: inputs[position * self.position_strides[0]..].as_ptr(),
                    rows: &self.rows[..tiles],
                    runs: &[0],
                    steps,
                    weights: weights[position * position_bytes..].as_ptr(),
                    column_stride: positions * position_bytes,
                    bias: ZEROS.as_ptr().cast(),
                    sums: products[to..].as_mut_ptr().cast(),
                    sums_stride: self.sums_stride,
                    ahead: (inputs.as_ptr(), 0),
                };
                // SAFETY: the position has each tile's channels in whole steps, and room for its products.
                unsafe {
                    self.instructions.shorts.0.microkernels.run(
                        [self.height, panel.vectors],
                        sweep,
                        &[],
                    )
                };
            }
        }
    }

    /// # Safety
    /// As for [`Algorithm::run`], with these tiles and filters of the part's.
    unsafe fn finish(
        &self,
        tiles: Range<usize>,
        filters: &Range<usize>,
        operands: &Operands<'_>,
        products: &[u8],
        sums: &mut [u8],
    ) {
        let ([rows, columns], sums) = (self.axes, sums.as_mut_ptr().cast::<i32>());
        let (row_stride, mut tile) = (RUN * self.outputs * self.sums_stride, tiles.start);
        while tile < tiles.end {
            let [plane, top, left] = self.place(tile);
            let count = RUN
                .min(tiles.end - tile)
                .min(self.tiles[1] - left / self.outputs);
            let run = Outputs {
                products: products[4 * (tile - tiles.start) * self.sums_stride..]
                    .as_ptr()
                    .cast(),
                position_stride: self.position_strides[1] / 4,
                tiles: count,
                vectors: filters.len().div_ceil(self.instructions.lanes),
                stride: self.sums_stride,
                bias: operands.bias[filters.start..].as_ptr(),
                sums,
                row_stride,
            };
            // SAFETY: these products were stored in whole vectors, and the sums have room for a run.
            unsafe { self.instructions.transforms.outputs[self.outputs / 4](&run) };
            for row in top..rows.output.min(top + self.outputs) {
                let block = Block {
                    sums: sums.wrapping_add((row - top) * row_stride),
                    sums_stride: self.sums_stride,
                    rows: (count * self.outputs).min(columns.output - left),
                    first_row: (plane * rows.output + row) * columns.output + left,
                    row_step: 1,
                    filters: filters.clone(),
                };
                // SAFETY: the caller vouches for the tiles, and these are their outputs within the plane.
                unsafe { (self.instructions.finish)(&operands.output, &block) };
            }
            tile += count;
        }
    }
}

impl Algorithm for Winograd {
    fn parts(&self) -> usize {
        self.parts.len()
    }

    fn scratch_bytes(&self) -> usize {
        self.scratch.total()
    }

    fn packed_weights(&self) -> &[u8] {
        self.weights.bytes()
    }

    fn seen_zero(&self, zero: u8) -> i32 {
        self.sign.value(zero)
    }

    unsafe fn run(&self, part: usize, operands: &Operands<'_>, scratch: &mut [u8]) {
        let (part, [padding, inputs, products, sums]) =
            (&self.parts[part], self.scratch.split(scratch));
        padding.fill(operands.zero);
        for tiles in &self.blocks[part.blocks.clone()] {
            self.transform_inputs(tiles.clone(), operands.input, padding, inputs);
            for filters in &part.filters {
                self.multiply(tiles.len(), filters, inputs, products);
                // SAFETY: the caller vouches for the operands and the part.
                unsafe { self.finish(tiles.clone(), &filters.filters, operands, products, sums) };
            }
        }
    }
}
