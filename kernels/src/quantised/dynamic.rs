//! Quantises an `f32` input to `u8` on each call, as ONNX's `DynamicQuantizeLinear` does.

use std::ops::Range;

use super::convert::Conversions;
use crate::buffer::LINE;
use crate::gemm::partition;
use crate::threads::{SharedOutput, Threads, each_part};

/// The fewest elements for which another thread pays.
const PART: usize = 16 << 10;

pub(super) struct Dynamic {
    conversions: Conversions,
    /// The elements of a row, and those from one to the next.
    row: [usize; 2],
    /// Each thread's rows.
    parts: Vec<Range<usize>>,
}

/// The scale and the zero point that map a range, which holds zero, onto a byte.
pub(super) fn parameters([low, high]: [f32; 2]) -> (f32, u8) {
    let scale = if low == high {
        1.0
    } else {
        (high - low) / 255.0
    };
    (scale, (-low / scale).round_ties_even() as u8)
}

impl Dynamic {
    pub(super) fn new(
        conversions: Conversions,
        rows: usize,
        row: [usize; 2],
        threads: usize,
    ) -> Self {
        let parts = (rows * row[0] / PART).clamp(1, threads.min(rows));
        Self {
            conversions,
            row,
            parts: partition::into(0..rows, parts).collect(),
        }
    }

    /// The bytes, and before them each part's range.
    pub(super) fn scratch_bytes(&self) -> usize {
        self.parts.len() * LINE + self.parts.last().map_or(0, |rows| rows.end) * self.row[0]
    }

    /// A part's stretches of consecutive elements, each with its place among the bytes.
    fn stretches<'a>(
        &self,
        part: usize,
        input: &'a [f32],
    ) -> impl Iterator<Item = (usize, &'a [f32])> {
        let ([len, stride], rows) = (self.row, self.parts[part].clone());
        let together = if len == stride { rows.len() } else { 1 };
        rows.step_by(together)
            .map(move |row| (row * len, &input[row * stride..][..together * len]))
    }

    /// The bytes, with no gaps between their rows, and their scale and zero point.
    pub(super) fn quantise<'a>(
        &self,
        input: &[f32],
        scratch: &'a mut [u8],
        threads: &dyn Threads,
    ) -> (&'a [u8], f32, u8) {
        let (ranges, bytes) = scratch[..self.scratch_bytes()].split_at_mut(self.parts.len() * LINE);
        each_part(threads, self.parts.len(), ranges, &|part, own| {
            // SAFETY: the conversions are this CPU's.
            let widened =
                |range, (_, stretch)| unsafe { (self.conversions.extremes)(stretch, range) };
            let range = self.stretches(part, input).fold([0.0; 2], widened);
            own[..size_of_val(&range)].copy_from_slice(bytemuck::bytes_of(&range));
        });
        let ranges = ranges
            .chunks(LINE)
            .map(|own| bytemuck::pod_read_unaligned::<[f32; 2]>(&own[..8]));
        let (scale, zero) =
            parameters(ranges.fold([0.0; 2], |a, b| [a[0].min(b[0]), a[1].max(b[1])]));
        let shared = SharedOutput::new(bytes);
        each_part(threads, self.parts.len(), &mut [], &|part, _| {
            for (at, stretch) in self.stretches(part, input) {
                // SAFETY: as above, and these bytes stand for the part's own rows.
                unsafe {
                    let to = std::slice::from_raw_parts_mut(shared.as_ptr().add(at), stretch.len());
                    (self.conversions.quantise)(stretch, scale, zero, to);
                }
            }
        });
        (bytes, scale, zero)
    }
}
