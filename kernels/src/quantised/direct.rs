//! The direct algorithm: staged blocks of pixels, and blocks of filters, around the microkernels.

use std::ops::Range;

use kerntune_space::Dtype;

use super::algorithm::{Algorithm, Operands, Part, Regions, Setup, Sign};
use super::epilogue::Block;
use super::excess::Excess;
use super::instructions::{Instructions, Products};
use super::microkernel::{STEP, Sweep};
use super::panels::{Panels, run_len};
use super::staging::{Blocks, is_pointwise};
use crate::PlanError;
use crate::gemm::Columns;

pub(super) struct Direct {
    instructions: Instructions,
    products: &'static Products,
    sign: Sign,
    is_input_signed: bool,
    channels: usize,
    input_stride: usize,
    blocks: Blocks,
    /// Otherwise the microkernels read the input where it lies.
    is_staged: bool,
    rows: Vec<usize>,
    runs: Vec<usize>,
    steps: usize,
    height: usize,
    panels: Panels,
    excess: Option<Excess>,
    parts: Vec<Part>,
    sums_stride: usize,
    /// The staged block, a panel and the sums.
    scratch: Regions<3>,
}

/// The fastest products that are exact for these weights.
fn products(setup: &Setup<'_>, fit_bytes: bool) -> &'static Products {
    let Instructions {
        shorts,
        bytes,
        saturating,
        ..
    } = setup.instructions;
    let bytes = bytes
        .map(|bytes| bytes.0)
        .or(saturating.filter(|_| Excess::is_rare(setup)));
    bytes.filter(|_| fit_bytes).unwrap_or(shorts.0)
}

impl Direct {
    pub(super) fn new(setup: &Setup<'_>) -> Result<Self, PlanError> {
        let (dense, schedule) = (&setup.layer.dense, setup.schedule);
        let is_symmetric = dense.constant && setup.is_symmetric();
        let products = products(setup, is_symmetric);
        let (sign, run) = (Sign::new(setup.layer, products.is_signed), run_len(dense));
        let blocks = Blocks::new(
            dense,
            schedule.block_m,
            schedule.tile[0],
            setup.pixel_threads(),
        );
        let is_staged = !is_pointwise(dense)
            || products.depth != STEP
            || sign.flip != 0
            || !run.is_multiple_of(STEP);
        let pixel_bytes = if is_staged {
            dense.channels * STEP / products.depth
        } else {
            setup.input_stride
        };
        let rows: Vec<usize> = blocks
            .first_taps()
            .iter()
            .map(|pixel| pixel * pixel_bytes)
            .collect();
        let runs = blocks
            .taps()
            .into_iter()
            .step_by(run / dense.group_channels());
        let columns = Columns::new(dense, setup.instructions.lanes, 1);
        let panels = Panels::new(setup, &columns, products, is_symmetric)?;
        let parts = setup.parts(blocks.count, &columns);
        let sums_stride = setup.sums_stride(&parts);
        // A run's last step may reach past its terms, where the weights are zero.
        let staged = if is_staged {
            blocks.staged_pixels() * pixel_bytes + STEP
        } else {
            0
        };
        Ok(Self {
            instructions: setup.instructions,
            products,
            sign,
            is_input_signed: setup.layer.input == Dtype::I8,
            channels: dense.channels,
            input_stride: setup.input_stride,
            runs: runs.map(|pixel| pixel * pixel_bytes).collect(),
            steps: run.div_ceil(products.depth),
            height: schedule.tile[0],
            scratch: Regions::new([
                staged,
                panels.scratch_bytes(schedule.tile[1]),
                4 * rows.len() * sums_stride,
            ]),
            blocks,
            is_staged,
            rows,
            panels,
            excess: match products.saturates {
                true => Excess::new(setup)?,
                false => None,
            },
            parts,
            sums_stride,
        })
    }

    /// Shorts are staged with the zero point taken off. Bytes keep it, and it is their padding.
    fn stage(&self, block: usize, operands: &Operands<'_>, staged: &mut [u8]) {
        let (conversions, is_bytes) = (self.instructions.conversions, self.products.depth == STEP);
        let (signed, pixel_bytes) = (
            self.is_input_signed,
            self.channels * STEP / self.products.depth,
        );
        let zero = if signed {
            (operands.zero as i8).into()
        } else {
            operands.zero.into()
        };
        let convert = |from: &[u8], to: &mut [u8]| match is_bytes {
            // SAFETY: the conversions are this CPU's.
            true => unsafe { (conversions.flip)(from, self.sign.flip, to) },
            // SAFETY: as above.
            false => unsafe { (conversions.widen)(from, signed, zero, to) },
        };
        self.blocks.stage(block, |pixels: Range<usize>, input| {
            let to = &mut staged[pixels.start * pixel_bytes..pixels.end * pixel_bytes];
            match input.map(|pixel| &operands.input[pixel * self.input_stride..]) {
                None => to.fill(if is_bytes {
                    operands.zero ^ self.sign.flip
                } else {
                    0
                }),
                Some(from) if self.input_stride == self.channels => {
                    convert(&from[..pixels.len() * self.channels], to)
                }
                Some(from) => {
                    for (to, from) in to
                        .chunks_exact_mut(pixel_bytes)
                        .zip(from.chunks(self.input_stride))
                    {
                        convert(&from[..self.channels], to);
                    }
                }
            }
        });
    }
}

impl Algorithm for Direct {
    fn parts(&self) -> usize {
        self.parts.len()
    }

    fn scratch_bytes(&self) -> usize {
        self.scratch.total()
    }

    fn packed_weights(&self) -> &[u8] {
        self.panels.stored()
    }

    fn seen_zero(&self, zero: u8) -> i32 {
        if self.products.depth == STEP {
            self.sign.value(zero)
        } else {
            0
        }
    }

    unsafe fn run(&self, part: usize, operands: &Operands<'_>, scratch: &mut [u8]) {
        let (part, [staged, panel_scratch, sums]) =
            (&self.parts[part], self.scratch.split(scratch));
        let sums = sums.as_mut_ptr().cast::<i32>();
        for block in part.blocks.clone() {
            let pixels = self.blocks.pixels(block);
            let input = if self.is_staged {
                self.stage(block, operands, staged);
                &*staged
            } else {
                &operands.input[pixels.start * self.input_stride..]
            };
            let mut following = part.filters.iter().flat_map(|block| &block.panels).skip(1);
            for filters in &part.filters {
                for &panel in &filters.panels {
                    // One row uses each weight once, so a widened copy would cost more than its products.
                    let (microkernels, weights) = match self.panels.narrow(panel) {
                        Some(bytes) if pixels.len() == 1 => (self.instructions.widening, bytes),
                        _ => (
                            &self.products.microkernels,
                            self.panels.get(panel, operands.weights, panel_scratch),
                        ),
                    };
                    let sweep = Sweep {
                        input: input[panel.channel * STEP / self.products.depth..].as_ptr(),
                        rows: &self.rows[..pixels.len()],
                        runs: &self.runs,
                        steps: self.steps,
                        weights: weights.as_ptr(),
                        column_stride: weights.len() / panel.vectors,
                        bias: operands.bias[panel.filter..].as_ptr(),
                        // Lanes past a group's last filter are written over by the next panel.
                        sums: sums.wrapping_add(panel.filter - filters.filters.start),
                        sums_stride: self.sums_stride,
                        ahead: (input.as_ptr(), 0),
                    };
                    let next = following
                        .next()
                        .map_or(&[][..], |&next| self.panels.ahead(next));
                    // SAFETY: the block holds each run of each row in whole steps, the panel was packed for those
                    // runs, the bias has a vector to spare, and the sums have room for the largest block.
                    unsafe { microkernels.run([self.height, panel.vectors], sweep, next) };
                    if let Some(excess) = &self.excess {
                        // SAFETY: the microkernels took a copy of the sweep, and saturating ones take unsigned bytes.
                        unsafe { excess.add(panel.filter..panel.filter + panel.filters, &sweep) };
                    }
                }
                let block = Block {
                    sums,
                    sums_stride: self.sums_stride,
                    rows: pixels.len(),
                    first_row: pixels.start,
                    row_step: 1,
                    filters: filters.filters.clone(),
                };
                // SAFETY: these sums were just stored, and their pixels and filters are this part's alone.
                unsafe { (self.instructions.finish)(&operands.output, &block) };
            }
        }
    }
}
