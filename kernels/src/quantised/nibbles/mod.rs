//! Depthwise convolution from bytes to bytes where AVX2 has no dot product: with weights cut in two [digits](microkernel).
//!
//! It reads the input where it lies, and requantises in its registers.

mod microkernel;

use std::ops::Range;
use std::sync::Arc;

use kerntune_space::Dtype;
use kerntune_space::internal::op::Axis;

use super::algorithm::{Algorithm, Operands, Setup};
use super::epilogue::Kind;
use super::filters::each_filter;
use crate::PlanError;
use crate::buffer::{Buffer, LINE};
use crate::gemm::partition;
use crate::weights::Packing;
use microkernel::{MOST_TAPS, Microkernel, Patch, VECTOR, digits, packed_bytes};

const HALF: usize = VECTOR / 2;
/// The most outputs that one vector of channels goes along. The next finds their inputs in the first cache.
const STRETCH: usize = 16;

pub(super) struct Nibbles {
    microkernel: Microkernel,
    rows: Axis,
    columns: Axis,
    /// Down a plane, and across it.
    stretches: [Vec<Stretch>; 2],
    channels: usize,
    input_stride: usize,
    /// The first channel of each whole vector, and then of each half. The last overlaps its neighbour, so as to be full.
    starts: Vec<usize>,
    whole: usize,
    weights: Arc<Buffer>,
    /// Each thread's rows, counted through all planes, and its strips of `starts`.
    parts: Vec<(Range<usize>, Vec<Range<usize>>)>,
}

/// Neighbouring outputs along an axis, and which of their taps are no padding.
struct Stretch {
    outputs: Range<usize>,
    inside: Range<usize>,
}

fn stretches(axis: Axis, most: usize) -> Vec<Stretch> {
    let mut stretches: Vec<Stretch> = Vec::new();
    for output in 0..axis.output {
        match (axis.taps(output).inside, stretches.last_mut()) {
            (inside, Some(last)) if inside == last.inside && last.outputs.len() < most => {
                last.outputs.end += 1
            }
            (inside, _) => stretches.push(Stretch {
                outputs: output..output + 1,
                inside,
            }),
        }
    }
    stretches
}

/// Whether this CPU is one to run it, and it gives the layer's bits.
pub(super) fn suits(setup: &Setup<'_>) -> bool {
    let (layer, totals) = (setup.layer, setup.totals.each());
    // Nothing bounds a product before it is rounded to 32 bits.
    let fits = |filter: usize| {
        let most = totals[filter].reach() + i64::from(setup.bias[filter]).abs();
        (most as f32 * setup.scales[filter]).abs() < 1e9
    };
    setup.instructions.saturating.is_some()
        && layer.input == layer.output
        && !layer.is_dynamic()
        // Halves load twice, so with nothing else they are slower than bands that are staged once.
        && layer.dense.channels >= if layer.dense.pixels() < layer.dense.input_pixels() { HALF } else { VECTOR }
        && layer.dense.taps() <= MOST_TAPS
        && setup.is_symmetric()
        && (0..layer.dense.filters).all(fits)
}

fn pack(setup: &Setup<'_>, starts: &[usize], whole: usize) -> Result<Arc<Buffer>, PlanError> {
    let (layer, bytes) = (setup.layer, packed_bytes(setup.layer.dense.taps()));
    let is_signed = layer.input == Dtype::I8;
    let key = vec![
        layer.dense.channels,
        layer.dense.taps(),
        is_signed.into(),
        (layer.in_zero + 128) as usize,
    ];
    setup.weights.packed(
        Packing("8-bit digits", key),
        starts.len() * bytes,
        |given, packed| {
            each_filter(&layer.dense, given, |channel, weights| {
                let total = setup.totals.each()[channel];
                let bias = setup.bias[channel]
                    .wrapping_sub(layer.in_zero * (total.positive + total.negative));
                // Only the vector that it falls in, and the last two, can hold a channel.
                for number in [
                    channel / VECTOR,
                    starts.len().saturating_sub(2),
                    starts.len() - 1,
                ] {
                    let (Some(start), width) = (
                        starts.get(number),
                        if number < whole { VECTOR } else { HALF },
                    ) else {
                        continue;
                    };
                    let own = channel.checked_sub(*start).filter(|&own| own < width);
                    let to = packed[number * bytes..].as_chunks_mut::<VECTOR>().0;
                    for byte in own.into_iter().flat_map(|own| (own..VECTOR).step_by(width)) {
                        let (half, at) = (byte / HALF * HALF, byte % HALF);
                        to[at / 4][half + at % 4 * 4..][..4].copy_from_slice(&bias.to_le_bytes());
                        to[4 + at / 4][half + at % 4 * 4..][..4]
                            .copy_from_slice(&setup.scales[channel].to_le_bytes());
                        for (tap, &weight) in weights.iter().enumerate() {
                            for (place, digit) in digits(weight, is_signed).into_iter().enumerate()
                            {
                                to[8 + tap / 2 * 4 + at / 8 * 2 + place]
                                    [half + at % 8 * 2 + tap % 2] = digit as u8;
                            }
                        }
                    }
                }
            });
        },
    )
}

impl Nibbles {
    /// [`suits`] must hold.
    pub(super) fn new(setup: &Setup<'_>) -> Result<Self, PlanError> {
        let (dense, schedule) = (&setup.layer.dense, setup.schedule);
        let ([planes, rows, columns], channels) = (dense.three_axes(), dense.channels);
        let whole = if channels < VECTOR {
            0
        } else {
            (channels + HALF - 1) / VECTOR
        };
        let vectors = (0..whole).map(|vector| (vector * VECTOR).min(channels - VECTOR));
        let halves = (whole * VECTOR..channels)
            .step_by(HALF)
            .map(|start| start.min(channels - HALF));
        let starts: Vec<usize> = vectors.chain(halves).collect();
        // A vector that overlaps stays with its neighbour, and so with one thread.
        let units = (channels / VECTOR).max(1);
        let edge = |unit: usize| if unit == units { starts.len() } else { unit };
        let shares = partition::shares(
            schedule.split,
            schedule.threads,
            [dense.batch() * planes.output * rows.output, units],
        );
        let parts = shares.into_iter().map(|[rows, own]| {
            let strips = partition::at_most(own, schedule.block_n.div_ceil(VECTOR));
            (
                rows,
                strips.map(|strip| strip.start..edge(strip.end)).collect(),
            )
        });
        Ok(Self {
            microkernel: microkernel::microkernel(setup.layer.input == Dtype::I8, dense.taps()),
            rows,
            columns,
            stretches: [stretches(rows, 8), stretches(columns, STRETCH)],
            channels,
            input_stride: setup.input_stride,
            weights: pack(setup, &starts, whole)?,
            parts: parts.collect(),
            starts,
            whole,
        })
    }

    /// # Safety
    /// As for [`Algorithm::run`], with these rows and strips of the part's.
    unsafe fn patch(
        &self,
        plane: usize,
        [down, across]: [&Stretch; 2],
        strips: &[Range<usize>],
        operands: &Operands<'_>,
        padding: &[u8],
    ) {
        let Kind::Bytes {
            zero,
            low,
            high,
            flip,
        } = *operands.output.kind
        else {
            unreachable!("`suits` asks for bytes");
        };
        let (rows, columns, output) = (self.rows, self.columns, operands.output);
        let mut taps = [(padding.as_ptr(), 0); MOST_TAPS];
        let taps = &mut taps[..rows.kernel * columns.kernel];
        for row in down.inside.clone() {
            let y = down.outputs.start * rows.stride + row * rows.dilation - rows.before;
            for column in across.inside.clone() {
                let x = across.outputs.start * columns.stride + column * columns.dilation
                    - columns.before;
                let pixel = &operands.input
                    [((plane * rows.input + y) * columns.input + x) * self.input_stride..];
                taps[row * columns.kernel + column] = (
                    pixel.as_ptr(),
                    rows.stride * columns.input * self.input_stride,
                );
            }
        }
        let first =
            (plane * rows.output + down.outputs.start) * columns.output + across.outputs.start;
        for strip in strips {
            let (vectors, halves) =
                self.starts[strip.clone()].split_at(self.whole.min(strip.end) - strip.start);
            let patch = Patch {
                taps,
                rows: down.outputs.len(),
                columns: across.outputs.len(),
                input_step: columns.stride * self.input_stride,
                output_steps: [columns.output * output.stride, output.stride],
                output: output.start.wrapping_add(first * output.stride),
                vectors,
                halves,
                weights: self.weights.bytes()[strip.start * packed_bytes(taps.len())..].as_ptr(),
                zero: i16::from(zero) - i16::from(flip),
                bounds: [low ^ flip, high ^ flip],
            };
            // SAFETY: only a CPU with AVX2 has the saturating product. Each tap is inside the input throughout
            // the stretches, or is the padding, and the caller vouches for the outputs.
            unsafe { (self.microkernel)(&patch) };
        }
    }
}

impl Algorithm for Nibbles {
    fn parts(&self) -> usize {
        self.parts.len()
    }

    /// Padding for a whole stretch.
    fn scratch_bytes(&self) -> usize {
        let outputs = STRETCH.min(self.columns.output);
        ((outputs - 1) * self.columns.stride * self.input_stride + self.channels)
            .next_multiple_of(LINE)
    }

    fn packed_weights(&self) -> &[u8] {
        self.weights.bytes()
    }

    /// It has a bias of its own.
    fn seen_zero(&self, _: u8) -> i32 {
        0
    }

    unsafe fn run(&self, part: usize, operands: &Operands<'_>, padding: &mut [u8]) {
        let ((own, strips), height) = (&self.parts[part], self.rows.output);
        padding.fill(operands.zero);
        for plane in own.start / height..own.end.div_ceil(height) {
            let [top, bottom] = [own.start, own.end].map(|row| row.saturating_sub(plane * height));
            for down in &self.stretches[0] {
                let down = Stretch {
                    outputs: down.outputs.start.max(top)..down.outputs.end.min(bottom),
                    inside: down.inside.clone(),
                };
                for across in self.stretches[1]
                    .iter()
                    .filter(|_| !down.outputs.is_empty())
                {
                    // SAFETY: the caller vouches for the operands and the part.
                    unsafe { self.patch(plane, [&down, across], strips, operands, padding) };
                }
            }
        }
    }
}
