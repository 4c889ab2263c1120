//! Depthwise convolution in 8 bits, with the [dot products](microkernel) of the dense layers.
//!
//! It goes down a strip of channels and columns, and keeps the bands that the next row needs in a ring.

mod lattice;
pub(super) mod microkernel;

use std::ops::Range;
use std::sync::Arc;

use super::algorithm::{Algorithm, Operands, Regions, Setup, Sign};
use super::epilogue::{Block, Finish};
use super::filters::each_filter;
use crate::PlanError;
use crate::buffer::{Buffer, LINE};
use crate::gemm::partition;
use crate::weights::Packing;
use lattice::{Lattice, Stretch};
use microkernel::{Band, Lines, Microkernel, Row, WIDTHS};

/// The channels times the input columns of a strip. Its bands and sums then stay in the first cache.
const STRIP: usize = 1152;

pub(super) struct Depthwise {
    lines: &'static Lines,
    microkernel: Microkernel,
    finish: Finish,
    sign: Sign,
    lanes: usize,
    /// The rows in a band.
    depth: usize,
    rows: Lattice,
    columns: Lattice,
    /// The columns of a tile.
    width: usize,
    stretches: Vec<Stretch>,
    input_stride: usize,
    /// By vector, the first row's place in its band, band and column.
    weights: Arc<Buffer>,
    /// The most bands that a window touches.
    bands: usize,
    /// Where each band of the ring starts, twice over.
    ring: Vec<usize>,
    pitch: usize,
    sums_stride: usize,
    parts: Vec<Part>,
    /// A pixel of padding, the ring and the sums.
    scratch: Regions<3>,
}

/// One thread's work.
struct Part {
    /// Rows of outputs, counted through all planes.
    rows: Range<usize>,
    strips: Vec<Strip>,
}

struct Strip {
    first_vector: usize,
    channels: Range<usize>,
    /// Where each vector starts among those. The last overlaps its neighbour, so as to be full.
    vectors: Vec<usize>,
}

impl Strip {
    /// Of some whole vectors. The last of a pixel also takes the channels that fill none.
    fn new(whole: Range<usize>, lanes: usize, channels: usize) -> Self {
        let end = if whole.end == channels / lanes {
            channels
        } else {
            whole.end * lanes
        };
        let (channels, len) = (whole.start * lanes..end, end - whole.start * lanes);
        Self {
            first_vector: whole.start,
            vectors: (0..len)
                .step_by(lanes)
                .map(|at| at.min(len - lanes))
                .collect(),
            channels,
        }
    }
}

fn pack(setup: &Setup<'_>, depth: usize, bands: usize) -> Result<Arc<Buffer>, PlanError> {
    let (dense, lanes) = (&setup.layer.dense, setup.instructions.lanes);
    let ([_, rows, columns], channels) = (dense.three_axes(), dense.channels);
    let packing = Packing(
        "8-bit bands",
        vec![channels, rows.kernel, columns.kernel, lanes, depth],
    );
    let (vector, size) = (depth * bands * columns.kernel * 4 * lanes, 4 / depth);
    setup.weights.packed(
        packing,
        channels.div_ceil(lanes) * vector,
        |given, packed| {
            each_filter(dense, given, |channel, weights| {
                let own = (channel < channels / lanes * lanes)
                    .then_some((channel / lanes, channel % lanes));
                let overlapping = (channel + lanes)
                    .checked_sub(channels)
                    .map(|lane| (channels.div_ceil(lanes) - 1, lane));
                for (number, lane) in own.into_iter().chain(overlapping) {
                    for phase in 0..depth {
                        for (tap, weight) in weights.iter().enumerate() {
                            let (row, column) =
                                (phase + tap / columns.kernel, tap % columns.kernel);
                            let step = (phase * bands + row / depth) * columns.kernel + column;
                            let at =
                                number * vector + (step * lanes + lane) * 4 + row % depth * size;
                            packed[at..][..size].copy_from_slice(&weight.to_le_bytes()[..size]);
                        }
                    }
                }
            });
        },
    )
}

impl Depthwise {
    pub(super) fn new(setup: &Setup<'_>) -> Result<Self, PlanError> {
        let (dense, schedule, lanes) =
            (&setup.layer.dense, setup.schedule, setup.instructions.lanes);
        let [planes, rows, columns] = dense.three_axes();
        let bytes = setup.instructions.bytes.filter(|_| setup.is_symmetric());
        let (products, lines) = bytes.unwrap_or(setup.instructions.shorts);
        let (depth, bands) = (
            products.depth,
            (rows.kernel + products.depth - 1).div_ceil(products.depth),
        );
        let extents = [
            dense.batch() * planes.output * rows.output,
            dense.channels / lanes,
        ];
        let parts = partition::shares(schedule.split, schedule.threads, extents)
            .into_iter()
            .map(|[rows, vectors]| {
                let strips = partition::in_units(vectors, schedule.block_n / lanes, 4);
                let strips = strips
                    .map(|whole| Strip::new(whole, lanes, dense.channels))
                    .collect();
                Part { rows, strips }
            });
        let parts: Vec<Part> = parts.collect();
        let strips = parts.iter().flat_map(|part| &part.strips);
        let vectors = strips.map(|strip| strip.vectors.len()).max().unwrap_or(1);

        let (rows, columns) = (Lattice::new(rows), Lattice::new(columns));
        let longest = columns.axis.output.div_ceil(columns.pitch);
        let width = WIDTHS
            .into_iter()
            .rev()
            .min_by_key(|&width| longest.next_multiple_of(width))
            .unwrap_or(WIDTHS[0]);
        let most = STRIP / (vectors * lanes * columns.stride);
        let stretches = columns.stretches(most, width);
        let outputs = stretches
            .iter()
            .map(|stretch| stretch.outputs)
            .max()
            .unwrap_or(1)
            .next_multiple_of(width);
        // An odd number of lines spreads the vectors over the cache's sets.
        let pitch = ((columns.inputs(outputs) * 4 * lanes).div_ceil(LINE) | 1) * LINE;
        Ok(Self {
            lines,
            microkernel: lines.microkernel(width, columns.axis.kernel, columns.stride),
            finish: setup.instructions.finish,
            sign: Sign::new(setup.layer, products.is_signed),
            lanes,
            depth,
            rows,
            columns,
            width,
            stretches,
            input_stride: setup.input_stride,
            weights: pack(setup, depth, bands)?,
            bands,
            ring: (0..2 * bands)
                .map(|band| band % bands * vectors * pitch)
                .collect(),
            pitch,
            sums_stride: vectors * lanes,
            parts,
            scratch: Regions::new([
                vectors * lanes,
                bands * vectors * pitch,
                4 * outputs * vectors * lanes,
            ]),
        })
    }

    /// Fills the columns of padding, which stay the same from band to band.
    fn pad_columns(&self, stretch: &Stretch, strip: &Strip, zero: u8, ring: &mut [u8]) {
        let (zero, bytes) = (zero ^ self.sign.flip, 4 * self.lanes);
        let lane = if self.depth == 2 {
            [zero, 0, zero, 0]
        } else {
            [zero; 4]
        };
        for columns in [
            0..stretch.inside.start,
            stretch.inside.end..self.columns.inputs(stretch.outputs),
        ] {
            for &band in self.ring[..self.bands]
                .iter()
                .filter(|_| !columns.is_empty())
            {
                for vector in ring[band..]
                    .chunks_mut(self.pitch)
                    .take(strip.vectors.len())
                {
                    vector[columns.start * bytes..columns.end * bytes]
                        .as_chunks_mut()
                        .0
                        .fill(lane);
                }
            }
        }
    }

    /// Computes every `pitch`th of some rows of a plane, within a stretch and a strip.
    ///
    /// # Safety
    /// As for [`Algorithm::run`], with these rows and this strip of the part's.
    unsafe fn descend(
        &self,
        (plane, outputs): (usize, Range<usize>),
        stretch: &Stretch,
        strip: &Strip,
        operands: &Operands<'_>,
        scratch: [&mut [u8]; 3],
    ) {
        let ([padding, ring, sums], rows, columns) = (scratch, self.rows.axis, self.columns.axis);
        let (ring, bytes) = (ring.as_mut_ptr(), 4 * self.lanes);
        let (phase_bytes, shift) = (
            self.bands * columns.kernel * bytes,
            self.depth.trailing_zeros(),
        );
        let weights = &self.weights.bytes()[strip.first_vector * self.depth * phase_bytes..];
        let mut band = Band {
            rows: [(padding.as_ptr(), 0); 4],
            columns: stretch.inside.len(),
            vectors: &strip.vectors,
            flip: self.sign.flip,
            to: ring,
            pitch: self.pitch,
        };
        let mut row = Row {
            staged: ring,
            bands: &[],
            pitch: self.pitch,
            vectors: &strip.vectors,
            tiles: stretch.outputs.div_ceil(self.width),
            kernel: columns.kernel,
            stride: self.columns.stride,
            weights: weights.as_ptr(),
            weights_stride: self.depth * phase_bytes,
            bias: operands.bias[strip.channels.start..].as_ptr(),
            sums: sums.as_mut_ptr().cast(),
            sums_stride: self.sums_stride,
        };
        let mut block = Block {
            sums: row.sums,
            sums_stride: self.sums_stride,
            rows: stretch.outputs,
            first_row: 0,
            row_step: self.columns.pitch,
            filters: strip.channels.clone(),
        };
        let (top, mut staged) = (outputs.start * rows.stride, 0);
        for (number, output) in outputs.step_by(self.rows.pitch).enumerate() {
            let first = number * self.rows.stride;
            let needed = first >> shift..((first + rows.kernel - 1) >> shift) + 1;
            for new in needed.start.max(staged)..needed.end {
                for (i, source) in band.rows[..self.depth].iter_mut().enumerate() {
                    let y =
                        (top + (new * self.depth + i) * rows.dilation).wrapping_sub(rows.before);
                    *source = match y < rows.input {
                        true => {
                            let pixel =
                                (plane * rows.input + y) * columns.input + stretch.first_input;
                            let from =
                                &operands.input[pixel * self.input_stride + strip.channels.start..];
                            (from.as_ptr(), columns.dilation * self.input_stride)
                        }
                        false => (padding.as_ptr(), 0),
                    };
                }
                band.to =
                    ring.wrapping_add(self.ring[new % self.bands] + stretch.inside.start * bytes);
                // SAFETY: each row is the padding, or has the stretch's columns inside the input. The ring has room for them.
                unsafe { (self.lines.interleave)(&band) };
            }
            staged = needed.end;
            row.bands = &self.ring[needed.start % self.bands..][..needed.len()];
            row.weights = weights[(first & (self.depth - 1)) * phase_bytes..].as_ptr();
            block.first_row =
                (plane * rows.output + output) * columns.output + stretch.first_output;
            // SAFETY: the ring and the sums have the columns of whole tiles, and the caller vouches for the outputs.
            unsafe {
                (self.microkernel)(&row);
                (self.finish)(&operands.output, &block);
            }
        }
    }
}

impl Algorithm for Depthwise {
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
        let (part, [padding, ring, sums]) = (&self.parts[part], self.scratch.split(scratch));
        let height = self.rows.axis.output;
        padding.fill(operands.zero);
        for plane in part.rows.start / height..part.rows.end.div_ceil(height) {
            let (top, bottom) = (
                part.rows.start.saturating_sub(plane * height),
                height.min(part.rows.end - plane * height),
            );
            for stretch in &self.stretches {
                for strip in &part.strips {
                    self.pad_columns(stretch, strip, operands.zero, ring);
                    for first in (top..bottom).take(self.rows.pitch) {
                        // SAFETY: the caller vouches for the operands and the part.
                        unsafe {
                            self.descend(
                                (plane, first..bottom),
                                stretch,
                                strip,
                                operands,
                                [padding, ring, sums],
                            )
                        };
                    }
                }
            }
        }
    }
}
