//! The direct algorithm: blocks of pixels, filters and terms around the microkernels.

use std::sync::Arc;
use std::{ptr, slice};

use kerntune_space::internal::rules::dense::{Dense, DenseSchedule, Order, Prefetch};

use super::layer::{Finish, Strides, Tensors};
use super::microkernel::{Ahead, Microkernels, Next, Sweep, ZEROS};
use super::pack::{Columns, Panel};
use super::partition;
use super::pixels::{Geometry, PixelBlock, Pixels, TermBlock};
use crate::buffer::{Buffer, LINE};
use crate::kernel::{Call, Kernel};
use crate::simd::Simd;
use crate::threads::{SharedOutput, each_part};
use crate::{PlanError, SharedWeights, caches};

/// Under [`Order::Mn`], the percentage of the second cache within which a border's pixels are gathered.
const BORDER_BLOCK: usize = 4;

pub(super) struct Direct {
    schedule: DenseSchedule,
    microkernels: Microkernels,
    finish: Finish,
    strides: Strides,
    lanes: usize,
    terms: usize,
    term_blocks: usize,
    pixels: Pixels,
    parts: Vec<Part>,
    /// `None` where the weights are an input.
    weights: Option<Arc<Buffer>>,
    column_len: usize,
    bias: Arc<Buffer>,
    copy_panel: CopyPanel,
}

/// One thread's work.
struct Part {
    blocks: Arc<[PixelBlock]>,
    panels: Vec<Panel>,
    /// The same panels in blocks, for [`Order::Mn`].
    filter_blocks: Vec<Vec<PanelLine>>,
}

/// Equal panels at equal distances.
#[derive(Clone, Copy)]
struct PanelLine {
    first: Panel,
    count: usize,
    channel_step: usize,
}

impl Direct {
    pub(super) fn new<S: Simd>(
        simd: S,
        dense: &Dense,
        schedule: DenseSchedule,
        strides: Strides,
        weights: &SharedWeights<'_>,
    ) -> Result<Self, PlanError> {
        let (tile, terms) = (schedule.tile, dense.terms());
        let columns = Columns::new(dense, S::LANES, tile.depth);
        let block_terms = partition::block_terms(terms, schedule.block_k);
        let geometry = Geometry {
            input_stride: strides.input,
            group_channels: dense.group_channels(),
            depth: tile.depth,
            block_terms,
            term_blocks: terms.div_ceil(block_terms),
        };
        let column_len = columns.stride(terms);
        let share = |percent: usize| caches::l2_bytes() / 4 * percent / 100;
        // A pixel shares its window with its neighbours, and a stride may skip pixels.
        let pixel_len = dense.channels
            * dense
                .taps()
                .min(dense.input_pixels().div_ceil(dense.pixels()));
        let percent = if schedule.order == Order::Nm {
            schedule.block
        } else {
            BORDER_BLOCK
        };
        let block_panels = share(schedule.block) / (column_len * tile.vectors);

        let mut pixels = Pixels::new(dense, geometry);
        let mut parts: Vec<Part> = Vec::new();
        for [rows, own] in partition::shares(
            schedule.split,
            schedule.threads,
            [dense.pixels(), columns.count()],
        ) {
            let blocks = match parts.first() {
                Some(first) if rows.len() == dense.pixels() => Arc::clone(&first.blocks),
                _ => partition::in_units(rows, share(percent) / pixel_len, tile.rows)
                    .map(|rows| pixels.block(rows, tile.rows))
                    .collect(),
            };
            let panels = columns.panels(own, tile.vectors);
            let filter_blocks = partition::at_most(0..panels.len(), block_panels.max(1));
            let filter_blocks = filter_blocks
                .map(|block| panel_lines(&panels[block]))
                .collect();
            parts.push(Part {
                blocks,
                panels,
                filter_blocks,
            });
        }
        Ok(Self {
            schedule,
            microkernels: Microkernels::new(simd, tile.depth),
            finish: Finish::new(simd, dense.epilogue, strides),
            strides,
            lanes: S::LANES,
            terms,
            term_blocks: geometry.term_blocks,
            pixels,
            parts,
            weights: dense
                .constant
                .then(|| columns.weights(dense, weights))
                .transpose()?,
            column_len,
            bias: columns.bias(weights)?,
            copy_panel: copy_panel::<S>,
        })
    }

    fn packed(&self, column: usize) -> *const f32 {
        let start = self
            .weights
            .as_ref()
            .map_or(ptr::null(), |weights| weights.bytes().as_ptr());
        start.cast::<f32>().wrapping_add(column * self.column_len)
    }

    /// A sweep with all that stays the same throughout a call.
    fn sweep(&self) -> Sweep<'_> {
        Sweep {
            input_stride: self.strides.input,
            column_stride: self.column_len,
            step_stride: self.lanes,
            output_stride: self.strides.output,
            residual_stride: self.strides.residual,
            ..Sweep::new()
        }
    }

    /// Points a sweep at a panel's filters, at the rows from `first` on, and at a block of terms.
    #[inline]
    fn aim<'a>(
        &'a self,
        sweep: &mut Sweep<'a>,
        tensors: Tensors,
        panel: Panel,
        first: usize,
        terms: &'a TermBlock,
    ) {
        let bias = self
            .bias
            .bytes()
            .as_ptr()
            .cast::<f32>()
            .wrapping_add(panel.column * self.lanes);
        sweep.segments = &terms.segments;
        sweep.input = tensors.input.wrapping_add(panel.channel);
        sweep.input_rows = self.pixels.input_rows[first..].as_ptr();
        sweep.output = tensors.output.wrapping_add(panel.filter);
        sweep.output_rows = self.pixels.output_rows[first..].as_ptr();
        sweep.filters = panel.filters;
        sweep.bias = if terms.is_first { bias } else { ZEROS.as_ptr() };
        sweep.accumulate = !terms.is_first;
        (sweep.residual, sweep.clamp) = match terms.is_last {
            true => (
                self.finish.fused_residual(tensors, panel.filter),
                self.finish.fused_clamp(),
            ),
            false => (ptr::null(), None),
        };
    }

    /// Prefetches the input or the output of the next block of pixels over so many steps.
    fn prefetch_pixels(
        &self,
        sweep: &mut Sweep<'_>,
        tensors: Tensors,
        next: Option<&PixelBlock>,
        steps: usize,
    ) {
        let (start, stride, rows) = match (self.schedule.prefetch, next) {
            (Prefetch::Weights, _) => return,
            (Prefetch::Input, Some(next)) => (tensors.input, self.strides.input, &next.input_rows),
            (Prefetch::Output, Some(next)) => (
                tensors.output.cast_const(),
                self.strides.output,
                &next.output_rows,
            ),
            _ => return sweep.ahead = Ahead::none(),
        };
        sweep.ahead = Ahead::new(
            start.wrapping_add(rows.start * stride),
            rows.len() * stride,
            steps,
            self.lanes,
        );
    }

    /// Prefetches the columns from `first` on over so many steps.
    fn prefetch_columns(&self, sweep: &mut Sweep<'_>, first: usize, count: usize, steps: usize) {
        if self.schedule.prefetch == Prefetch::Weights {
            sweep.ahead = Ahead::new(
                self.packed(first),
                count * self.column_len,
                steps,
                self.lanes,
            );
        }
    }

    /// # Safety
    /// As for [`Kernel::run`], and no other thread may run this part.
    unsafe fn panels_outermost(&self, part: &Part, tensors: Tensors, scratch: &mut [u8]) {
        let mut sweep = self.sweep();
        for (number, block) in part.blocks.iter().enumerate() {
            self.prefetch_pixels(
                &mut sweep,
                tensors,
                part.blocks.get(number + 1),
                block.steps * part.panels.len(),
            );
            for (&panel, next) in part.panels.iter().zip(part.panels.iter().cycle().skip(1)) {
                self.prefetch_columns(&mut sweep, next.column, next.vectors, block.steps);
                // SAFETY: the caller vouches for the tensors and the scratch memory.
                (sweep.weights, sweep.column_stride, sweep.step_stride) =
                    unsafe { self.panel(panel, tensors, scratch) };
                for term_block in 0..self.term_blocks {
                    for line in &block.lines {
                        let terms = &self.pixels.classes[line.class][term_block];
                        if terms.segments.is_empty() && !terms.is_first {
                            continue;
                        }
                        self.aim(&mut sweep, tensors, panel, line.first, terms);
                        (sweep.tiles, sweep.next.rows) = (line.tiles, line.height);
                        // SAFETY: the tables hold the line's rows, its class has only taps that land on the
                        // input, and the panel's filters in these rows are this part's alone.
                        unsafe {
                            self.microkernels
                                .run(line.height, panel.vectors, &mut sweep);
                            if terms.is_last && !self.finish.is_fused() {
                                let rows = &self.pixels.output_rows[line.first..]
                                    [..line.tiles * line.height];
                                self.finish.pass(
                                    tensors,
                                    rows,
                                    panel.filter..panel.filter + panel.filters,
                                );
                            }
                        }
                    }
                }
            }
        }
    }

    /// Where a panel's weights start, and the strides of its columns and steps.
    ///
    /// # Safety
    /// As for [`Kernel::run`].
    unsafe fn panel(
        &self,
        panel: Panel,
        tensors: Tensors,
        scratch: &mut [u8],
    ) -> (*const f32, usize, usize) {
        if self.weights.is_some() {
            return (self.packed(panel.column), self.column_len, self.lanes);
        }
        let (from, width) = (
            tensors.weights.wrapping_add(panel.filter),
            panel.vectors * self.lanes,
        );
        // A vector that is partly filled would reach past the end of the matrix.
        if !self.schedule.pack && panel.filters == width {
            return (from, self.lanes, self.strides.weights);
        }
        let copy = &mut bytemuck::cast_slice_mut(scratch)[..self.terms * width];
        // SAFETY: the matrix has a row for each term, with the panel's filters in it. `new` had proof of the CPU.
        unsafe {
            let from = slice::from_raw_parts(
                from,
                (self.terms - 1) * self.strides.weights + panel.filters,
            );
            (self.copy_panel)(from, self.strides.weights, panel.filters, copy);
        }
        (copy.as_ptr(), self.lanes, width)
    }

    /// # Safety
    /// As for [`Kernel::run`], and no other thread may run this part. The weights must be constant.
    unsafe fn pixels_outermost(&self, part: &Part, tensors: Tensors) {
        let mut sweep = self.sweep();
        let steps: usize = part.blocks.iter().map(|block| block.steps).sum();
        for (lines, next) in part
            .filter_blocks
            .iter()
            .zip(part.filter_blocks.iter().cycle().skip(1))
        {
            let panels: usize = lines.iter().map(|line| line.count).sum();
            let columns = next
                .iter()
                .map(|line| line.count * line.first.vectors)
                .sum();
            self.prefetch_columns(&mut sweep, next[0].first.column, columns, steps * panels);
            let (filter, filters) = (
                lines[0].first.filter,
                lines.iter().map(|line| line.count * line.first.filters),
            );
            let filters = filter..filter + filters.sum::<usize>();
            for (number, block) in part.blocks.iter().enumerate() {
                self.prefetch_pixels(
                    &mut sweep,
                    tensors,
                    part.blocks.get(number + 1),
                    block.steps * panels,
                );
                for tiles in &block.lines {
                    for first in (tiles.first..).step_by(tiles.height).take(tiles.tiles) {
                        let blocks = self.pixels.classes[tiles.class].iter();
                        for terms in
                            blocks.filter(|terms| terms.is_first || !terms.segments.is_empty())
                        {
                            for &PanelLine {
                                first: panel,
                                count,
                                channel_step,
                            } in lines
                            {
                                self.aim(&mut sweep, tensors, panel, first, terms);
                                (sweep.tiles, sweep.weights) = (count, self.packed(panel.column));
                                sweep.next = Next {
                                    rows: 0,
                                    input: channel_step,
                                    weights: panel.vectors * self.column_len,
                                    bias: if terms.is_first {
                                        panel.vectors * self.lanes
                                    } else {
                                        0
                                    },
                                    output: panel.filters,
                                };
                                // SAFETY: as in `panels_outermost`, and each step leads to the line's next panel.
                                unsafe {
                                    self.microkernels
                                        .run(tiles.height, panel.vectors, &mut sweep)
                                };
                            }
                        }
                        if !self.finish.is_fused() {
                            let rows = &self.pixels.output_rows[first..][..tiles.height];
                            // SAFETY: these are the sums that were just stored.
                            unsafe { self.finish.pass(tensors, rows, filters.clone()) };
                        }
                    }
                }
            }
        }
    }
}

fn panel_lines(panels: &[Panel]) -> Vec<PanelLine> {
    let mut lines: Vec<PanelLine> = Vec::new();
    for &panel in panels {
        match lines.last_mut() {
            Some(line)
                if (line.first.vectors, line.first.filters) == (panel.vectors, panel.filters)
                    && (line.count == 1
                        || panel.channel
                            == line.first.channel + line.count * line.channel_step) =>
            {
                line.channel_step = (panel.channel - line.first.channel) / line.count;
                line.count += 1;
            }
            _ => lines.push(PanelLine {
                first: panel,
                count: 1,
                channel_step: 0,
            }),
        }
    }
    lines
}

type CopyPanel = unsafe fn(&[f32], usize, usize, &mut [f32]);

/// Copies `filters` elements of each row of `from`, and fills them up to whole vectors.
///
/// # Safety
/// The CPU must have `S`.
unsafe fn copy_panel<S: Simd>(from: &[f32], stride: usize, filters: usize, to: &mut [f32]) {
    // SAFETY: the caller vouches for the CPU.
    let simd = unsafe { S::assume() };
    simd.enter(
        #[inline(always)]
        || {
            for (from, to) in from
                .chunks(stride)
                .zip(to.chunks_exact_mut(filters.next_multiple_of(S::LANES)))
            {
                for (from, to) in from[..filters]
                    .chunks(S::LANES)
                    .zip(to.chunks_exact_mut(S::LANES))
                {
                    // SAFETY: it reads no more than the chunk holds.
                    simd.write(to, unsafe { simd.load_first(from.as_ptr(), from.len()) });
                }
            }
        },
    );
}

impl Kernel for Direct {
    fn scratch_bytes(&self) -> usize {
        let panel = 4 * self.terms * self.schedule.tile.vectors * self.lanes;
        if self.weights.is_some() {
            0
        } else {
            self.parts.len() * panel.next_multiple_of(LINE)
        }
    }

    fn constants(&self) -> &[u8] {
        self.weights.as_ref().unwrap_or(&self.bias).bytes()
    }

    unsafe fn run(&self, call: Call<'_>) {
        let (inputs, output) = (call.inputs, SharedOutput::new(call.output));
        each_part(
            call.threads,
            self.parts.len(),
            call.scratch,
            &|part, scratch| {
                let (part, tensors) = (&self.parts[part], Tensors::new(inputs, output));
                // SAFETY: the caller vouches for the tensors, and each part runs once. The space has
                // `Mn` only for constant weights.
                unsafe {
                    match self.schedule.order {
                        Order::Nm => self.panels_outermost(part, tensors, scratch),
                        Order::Mn => self.pixels_outermost(part, tensors),
                    }
                }
            },
        );
    }
}
