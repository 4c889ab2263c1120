//! Winograd's algorithm, a block of tiles at a time: their inputs are transformed, each position is
//! one matrix product on the microkernels, and the products are transformed back.

mod matrices;
mod transform;
mod weights;

use std::ops::Range;
use std::sync::Arc;

use kerntune_space::internal::op::Axis;
use kerntune_space::internal::rules::dense::{
    Dense, DenseSchedule, MOST_POINTS, Prefetch, Winograd,
};

use super::layer::{Finish, Strides, Tensors};
use super::microkernel::{Ahead, Microkernels, Next, Segment, Sweep, ZEROS};
use super::pack::{Columns, Panel, spread};
use super::partition;
use crate::buffer::Buffer;
use crate::kernel::{Call, Kernel};
use crate::simd::Simd;
use crate::threads::{SharedOutput, each_part};
use crate::{PlanError, SharedWeights, caches};
use transform::{Outputs, Patch, Transformed, Transforms};

pub(super) struct WinogradKernel {
    winograd: Winograd,
    schedule: DenseSchedule,
    microkernels: Microkernels,
    transforms: Transforms,
    finish: Finish,
    strides: Strides,
    lanes: usize,
    channels: usize,
    /// Rows and columns.
    axes: [Axis; 2],
    /// The tiles down and across a plane.
    grid: [usize; 2],
    /// The channels of one position's product, in blocks.
    term_blocks: Vec<Segment>,
    parts: Vec<Part>,
    /// 0, 1, 2 and so on, for each tile of a block.
    numbers: Vec<u32>,
    inputs: Positions,
    products: Positions,
    weights: Arc<Buffer>,
    /// For the tiles that are computed again.
    direct_weights: Arc<Buffer>,
    bias: Arc<Buffer>,
}

/// One thread's work.
struct Part {
    blocks: Vec<Range<usize>>,
    panels: Vec<Panel>,
}

/// A region of scratch memory: for each position, a row for each tile of a block.
#[derive(Clone, Copy)]
struct Positions {
    row_stride: usize,
    stride: usize,
    len: usize,
}

impl Positions {
    fn new(positions: usize, tiles: usize, row_len: usize) -> Self {
        let row_stride = if row_len.is_multiple_of(128) {
            spread(row_len)
        } else {
            row_len
        };
        let stride = spread(tiles * row_stride);
        Self {
            row_stride,
            stride,
            len: positions * stride,
        }
    }

    fn of_tile(self, start: *mut f32, tile: usize) -> Transformed {
        Transformed {
            start: start.wrapping_add(tile * self.row_stride),
            position_stride: self.stride,
        }
    }
}

/// A tile's plane, and its first output row and column.
#[derive(Clone, Copy)]
struct Corner {
    plane: usize,
    at: [usize; 2],
}

impl WinogradKernel {
    pub(super) fn new<S: Simd>(
        simd: S,
        dense: &Dense,
        (winograd, schedule): (Winograd, DenseSchedule),
        strides: Strides,
        weights: &SharedWeights<'_>,
    ) -> Result<Self, PlanError> {
        let (tile, positions, columns) = (
            schedule.tile,
            winograd.positions(),
            Columns::new(dense, S::LANES, 1),
        );
        let ([planes, down, across], [_, rows, row]) = (winograd.tiles(dense), dense.three_axes());
        let row_lens = [
            dense.channels.next_multiple_of(S::LANES),
            tile.vectors * S::LANES,
        ];
        let block_tiles = caches::l2_bytes() / 4 * schedule.block
            / 100
            / (positions * (row_lens[0] + row_lens[1]));
        let parts = partition::shares(
            schedule.split,
            schedule.threads,
            [planes * down * across, columns.count()],
        )
        .into_iter();
        let parts: Vec<Part> = parts
            .map(|[tiles, own]| Part {
                blocks: partition::in_units(tiles, block_tiles, tile.rows).collect(),
                panels: columns.panels(own, tile.vectors),
            })
            .collect();
        let most_tiles = parts
            .iter()
            .flat_map(|part| &part.blocks)
            .map(Range::len)
            .max()
            .unwrap_or(0);
        let [inputs, products] =
            row_lens.map(|row_len| Positions::new(positions, most_tiles, row_len));
        let block_terms = partition::block_terms(dense.channels, schedule.block_k);
        let term_blocks = (0..dense.channels)
            .step_by(block_terms)
            .map(|first| Segment {
                input: first,
                first_step: first,
                steps: block_terms.min(dense.channels - first),
            });
        let direct_weights = columns.weights(dense, weights)?;
        Ok(Self {
            winograd,
            schedule,
            microkernels: Microkernels::new(simd, 1),
            transforms: Transforms::new(simd, winograd),
            finish: Finish::new(simd, dense.epilogue, strides),
            strides,
            lanes: S::LANES,
            channels: dense.channels,
            axes: [rows, row],
            grid: [down, across],
            term_blocks: term_blocks.collect(),
            parts,
            numbers: (0..most_tiles as u32).collect(),
            inputs,
            products,
            weights: weights::packed(dense, winograd, (columns, &direct_weights), weights)?,
            direct_weights,
            bias: columns.bias(weights)?,
        })
    }

    /// The corners of consecutive tiles.
    fn corners(&self, tiles: Range<usize>) -> impl Iterator<Item = Corner> {
        let ([down, across], [height, width]) = (self.grid, self.winograd.extents());
        let first = Corner {
            plane: tiles.start / across / down,
            at: [
                tiles.start / across % down * height,
                tiles.start % across * width,
            ],
        };
        let next = move |&Corner { plane, at: [y, x] }: &Corner| {
            Some(
                match (y + height < down * height, x + width < across * width) {
                    (_, true) => Corner {
                        plane,
                        at: [y, x + width],
                    },
                    (true, false) => Corner {
                        plane,
                        at: [y + height, 0],
                    },
                    (false, false) => Corner {
                        plane: plane + 1,
                        at: [0, 0],
                    },
                },
            )
        };
        std::iter::successors(Some(first), next).take(tiles.len())
    }

    /// `size` pixels from `start` on, in a plane of `extents`.
    #[inline]
    fn patch(
        &self,
        plane: usize,
        start: [isize; 2],
        size: [usize; 2],
        extents: [usize; 2],
        stride: usize,
    ) -> Patch {
        let inside = |i: usize| {
            let within = |edge: isize| (edge - start[i]).clamp(0, size[i] as isize) as usize;
            within(0)..within(extents[i] as isize)
        };
        let pixel = ((plane * extents[0]) as isize + start[0]) * extents[1] as isize + start[1];
        let (mut strides, mut inside) = ([extents[1] * stride, stride], [inside(0), inside(1)]);
        if !self.winograd.along[1] {
            strides.reverse();
            inside.reverse();
        }
        Patch {
            is_square: self.winograd.along == [true; 2],
            origin: pixel * stride as isize,
            strides,
            inside,
        }
    }

    #[inline]
    fn output_patch(&self, corner: Corner, stride: usize) -> Patch {
        let (start, extents) = (
            corner.at.map(|at| at as isize),
            self.axes.map(|axis| axis.output),
        );
        self.patch(
            corner.plane,
            start,
            self.winograd.extents(),
            extents,
            stride,
        )
    }

    fn bias(&self, panel: Panel) -> *const f32 {
        self.bias
            .bytes()
            .as_ptr()
            .cast::<f32>()
            .wrapping_add(panel.column * self.lanes)
    }

    /// # Safety
    /// As for [`Kernel::run`], and no other thread may run this part.
    unsafe fn run_part(&self, part: &Part, tensors: Tensors, scratch: &mut [f32]) {
        let (inputs, products) = scratch.split_at_mut(self.inputs.len);
        let (inputs, products) = (
            inputs.as_mut_ptr(),
            products[..self.products.len].as_mut_ptr(),
        );
        let size = self
            .winograd
            .along
            .map(|along| if along { self.winograd.points() } else { 1 });
        for block in &part.blocks {
            for (tile, corner) in self.corners(block.clone()).enumerate() {
                let start = [0, 1].map(|i| {
                    (corner.at[i] * self.axes[i].stride) as isize - self.axes[i].before as isize
                });
                let patch = self.patch(
                    corner.plane,
                    start,
                    size,
                    self.axes.map(|axis| axis.input),
                    self.strides.input,
                );
                // SAFETY: the patch is cut to the input, and the region has a row for each tile of a block.
                unsafe {
                    (self.transforms.input)(
                        tensors.input,
                        &patch,
                        self.channels,
                        self.inputs.of_tile(inputs, tile),
                    )
                };
            }
            for (&panel, &next) in part.panels.iter().zip(part.panels.iter().cycle().skip(1)) {
                // SAFETY: the regions hold the block, whose inputs were transformed just now.
                unsafe { self.multiply(block.len(), [panel, next], inputs, products) };
                for (tile, corner) in self.corners(block.clone()).enumerate() {
                    // SAFETY: the products are this tile's, and its pixels in this panel are this part's alone.
                    unsafe {
                        self.store(
                            corner,
                            panel,
                            self.products.of_tile(products, tile),
                            tensors,
                        )
                    };
                }
            }
        }
    }

    /// Multiplies each position of a block's tiles by one panel.
    ///
    /// # Safety
    /// `inputs` and `products` must be the two regions, and `tiles` at most a block.
    unsafe fn multiply(
        &self,
        tiles: usize,
        [panel, next]: [Panel; 2],
        inputs: *const f32,
        products: *mut f32,
    ) {
        let (positions, position_len) = (self.winograd.positions(), self.channels * self.lanes);
        let column_stride = spread(positions * position_len);
        let column = |panel: Panel| {
            self.weights
                .bytes()
                .as_ptr()
                .cast::<f32>()
                .wrapping_add(panel.column * column_stride)
        };
        let mut sweep = Sweep {
            input_stride: self.inputs.row_stride,
            column_stride,
            step_stride: self.lanes,
            output_stride: self.products.row_stride,
            filters: panel.vectors * self.lanes,
            ..Sweep::new()
        };
        let height = self.schedule.tile.rows;
        if self.schedule.prefetch == Prefetch::Weights {
            let steps = tiles.div_ceil(height) * positions * self.channels;
            sweep.ahead = Ahead::new(
                column(next),
                next.vectors * sweep.column_stride,
                steps,
                self.lanes,
            );
        }
        // One register tile goes through all positions in one sweep. Several share each position's weights.
        let at_once = if tiles <= height && self.term_blocks.len() == 1 {
            positions
        } else {
            1
        };
        let lines = partition::tiles(0..tiles, height);
        for position in (0..positions).step_by(at_once) {
            sweep.input = inputs.wrapping_add(position * self.inputs.stride);
            sweep.weights = column(panel).wrapping_add(position * position_len);
            sweep.output = products.wrapping_add(position * self.products.stride);
            for (number, segment) in self.term_blocks.chunks(1).enumerate() {
                (sweep.segments, sweep.accumulate) = (segment, number > 0);
                for (first, rows, count) in lines.clone() {
                    sweep.input_rows = self.numbers[first..].as_ptr();
                    sweep.output_rows = sweep.input_rows;
                    (sweep.tiles, sweep.next) = match at_once {
                        1 => (
                            count,
                            Next {
                                rows,
                                ..Next::default()
                            },
                        ),
                        _ => (
                            at_once,
                            Next {
                                input: self.inputs.stride,
                                weights: position_len,
                                output: self.products.stride,
                                ..Next::default()
                            },
                        ),
                    };
                    // SAFETY: each position has a row for each tile, of all channels in one region and of
                    // a panel's whole vectors in the other, and a step for each channel in each column.
                    unsafe { self.microkernels.run(rows, panel.vectors, &mut sweep) };
                }
            }
        }
    }

    /// Transforms one tile's products back, and finishes its outputs.
    ///
    /// # Safety
    /// As for [`Kernel::run`], and no other thread may use the tile's outputs in this panel.
    unsafe fn store(&self, corner: Corner, panel: Panel, products: Transformed, tensors: Tensors) {
        let outputs = Outputs {
            output: tensors.output.wrapping_add(panel.filter),
            patch: self.output_patch(corner, self.strides.output),
            residual: self.finish.fused_residual(tensors, panel.filter),
            residual_patch: self.output_patch(corner, self.strides.residual),
            bias: self.bias(panel),
            filters: panel.filters,
            clamp: self.finish.fused_clamp(),
        };
        // SAFETY: the patches are cut to the output, and the bias and the products have whole vectors.
        let is_finite = unsafe { (self.transforms.output)(products, &outputs) };
        if is_finite && self.finish.is_fused() {
            return;
        }
        let ([height, width], [down, across]) = (self.winograd.extents(), self.axes);
        let (mut rows, mut count) = ([0; MOST_POINTS * MOST_POINTS], 0);
        for y in corner.at[0]..down.output.min(corner.at[0] + height) {
            for x in corner.at[1]..across.output.min(corner.at[1] + width) {
                rows[count] = ((corner.plane * down.output + y) * across.output + x) as u32;
                if !is_finite {
                    // SAFETY: the pixel is one of the tile's.
                    unsafe {
                        self.sum_directly(
                            Corner {
                                at: [y, x],
                                ..corner
                            },
                            rows[count],
                            panel,
                            tensors,
                        )
                    };
                }
                count += 1;
            }
        }
        // SAFETY: these are the tile's pixels.
        unsafe {
            self.finish.pass(
                tensors,
                &rows[..count],
                panel.filter..panel.filter + panel.filters,
            )
        };
    }

    /// Computes one pixel's sums tap by tap, as the transforms would spread an infinity or a NaN over its tile.
    ///
    /// # Safety
    /// As for `store`. `row` must be the pixel's number.
    #[cold]
    unsafe fn sum_directly(&self, pixel: Corner, row: u32, panel: Panel, tensors: Tensors) {
        let [down, across] = self.axes;
        let (rows, columns) = (down.taps(pixel.at[0]), across.taps(pixel.at[1]));
        let tap_len = self.channels * self.lanes;
        let column_len = spread(down.kernel * across.kernel * tap_len);
        let weights = self
            .direct_weights
            .bytes()
            .as_ptr()
            .cast::<f32>()
            .wrapping_add(panel.column * column_len);
        let mut sweep = Sweep {
            input_rows: self.numbers.as_ptr(),
            column_stride: column_len,
            step_stride: self.lanes,
            bias: self.bias(panel),
            output: tensors.output.wrapping_add(panel.filter),
            output_rows: &row,
            output_stride: self.strides.output,
            filters: panel.filters,
            ..Sweep::new()
        };
        // The padding is less than the kernel, so some tap lands on the input.
        for h in rows.inside {
            for w in columns.inside.clone() {
                let (y, x) = (
                    h.wrapping_add_signed(rows.start),
                    w.wrapping_add_signed(columns.start),
                );
                sweep.input = tensors.input.wrapping_add(
                    ((pixel.plane * down.input + y) * across.input + x) * self.strides.input,
                );
                sweep.weights = weights.wrapping_add((h * across.kernel + w) * tap_len);
                for segment in self.term_blocks.chunks(1) {
                    sweep.segments = segment;
                    // SAFETY: the one row is a pixel of the input, and the weights are its tap's.
                    unsafe { self.microkernels.run(1, panel.vectors, &mut sweep) };
                    (sweep.bias, sweep.accumulate) = (ZEROS.as_ptr(), true);
                }
            }
        }
    }
}

impl Kernel for WinogradKernel {
    fn scratch_bytes(&self) -> usize {
        self.parts.len() * 4 * (self.inputs.len + self.products.len)
    }

    fn constants(&self) -> &[u8] {
        self.weights.bytes()
    }

    fn error_tile(&self) -> [usize; 3] {
        let [height, width] = self.winograd.extents();
        [1, height, width]
    }

    unsafe fn run(&self, call: Call<'_>) {
        let (inputs, output) = (call.inputs, SharedOutput::new(call.output));
        each_part(
            call.threads,
            self.parts.len(),
            call.scratch,
            &|part, scratch| {
                // SAFETY: the caller vouches for the tensors, and each part runs once.
                unsafe {
                    self.run_part(
                        &self.parts[part],
                        Tensors::new(inputs, output),
                        bytemuck::cast_slice_mut(scratch),
                    )
                }
            },
        );
    }
}
