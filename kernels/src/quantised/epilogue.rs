//! What becomes of the 32-bit sums: requantisation, or floats with the shared epilogue.

#![expect(
    clippy::needless_range_loop,
    reason = "loops of a constant count, which the compiler unrolls"
)]

use std::array::from_fn;
use std::ops::Range;
use std::ptr;

use kerntune_space::internal::op::Epilogue;
use kerntune_space::internal::rules::quantised::Quantised;
use kerntune_space::{Activation, Dtype};

use crate::epilogue::{EpiloguePass, Sums};
use crate::simd::MAX_LANES;
use crate::simd::integers::Integers;

/// Sums in scratch memory, and the output's rows and filters that they stand for.
#[derive(Clone)]
pub(super) struct Block {
    pub(super) sums: *const i32,
    pub(super) sums_stride: usize,
    pub(super) rows: usize,
    pub(super) first_row: usize,
    /// The output's rows from one of these to the next.
    pub(super) row_step: usize,
    pub(super) filters: Range<usize>,
}

/// The output of one call. Strides are in elements.
#[derive(Clone, Copy)]
pub(super) struct Output<'a> {
    pub(super) kind: &'a Kind,
    pub(super) start: *mut u8,
    pub(super) stride: usize,
    pub(super) residual: *const f32,
    pub(super) residual_stride: usize,
    /// One for each filter, and a vector to spare.
    pub(super) scales: &'a [f32],
}

/// The type of an output, and what it needs.
pub(super) enum Kind {
    /// Signed bytes are computed as unsigned ones 128 higher, and `flip` turns them back.
    Bytes {
        zero: u8,
        low: u8,
        high: u8,
        flip: u8,
    },
    Sums,
    /// The bias has a vector to spare.
    Floats {
        bias: Vec<f32>,
        pass: Option<EpiloguePass>,
    },
}

impl Kind {
    pub(super) fn new(
        layer: &Quantised,
        float_bias: Vec<f32>,
        pass: fn(Epilogue) -> EpiloguePass,
    ) -> Self {
        let epilogue = layer.dense.epilogue;
        match layer.output {
            Dtype::I32 => Self::Sums,
            Dtype::F32 => Self::Floats {
                bias: float_bias,
                pass: (epilogue != Epilogue::default()).then(|| pass(epilogue)),
            },
            dtype => {
                let flip = if dtype == Dtype::I8 { 128 } else { 0 };
                let unsigned = |x: f32| (x + f32::from(flip)) as u8;
                let (low, high) = epilogue
                    .clamp
                    .map_or((0, 255), |(low, high)| (unsigned(low), unsigned(high)));
                let zero = unsigned(layer.out_zero as f32);
                let low = if epilogue.activation == Activation::Relu {
                    zero.clamp(low, high)
                } else {
                    low
                };
                Self::Bytes {
                    zero,
                    low,
                    high,
                    flip,
                }
            }
        }
    }
}

/// Writes the outputs of a block.
///
/// # Safety
/// The CPU must have the instruction set. Each row of sums must have the filters, and a whole vector at least.
/// The rows and filters must be the layer's, and no other thread's.
pub(super) type Finish = unsafe fn(&Output<'_>, &Block);

pub(super) unsafe fn finish<S: Integers>(output: &Output<'_>, block: &Block) {
    // SAFETY: the caller vouches for the CPU and the block.
    unsafe {
        let simd = S::assume();
        match *output.kind {
            Kind::Bytes {
                zero,
                low,
                high,
                flip,
            } => simd.enter(
                #[inline(always)]
                || {
                    let limits = Limits {
                        high: simd.splat(f32::from(high) - f32::from(zero)),
                        zero: simd.splat_shorts(zero.into()),
                        low: simd.splat_bytes(low),
                        flip: simd.splat_bytes(flip),
                    };
                    bytes(simd, limits, output, block);
                },
            ),
            Kind::Floats { ref bias, ref pass } => {
                simd.enter(
                    #[inline(always)]
                    || floats(simd, bias, output, block),
                );
                if let Some(pass) = pass {
                    float_pass(pass, output, block);
                }
            }
            Kind::Sums => {
                for row in 0..block.rows {
                    let to = output
                        .start
                        .cast::<i32>()
                        .add(block.offset(row, output.stride));
                    ptr::copy_nonoverlapping(
                        block.sums.add(row * block.sums_stride),
                        to,
                        block.filters.len(),
                    );
                }
            }
        }
    }
}

impl Block {
    /// The elements up to a row's first filter, in a tensor of the output's shape.
    #[inline(always)]
    fn offset(&self, row: usize, stride: usize) -> usize {
        (self.first_row + row * self.row_step) * stride + self.filters.start
    }
}

#[derive(Clone, Copy)]
struct Limits<S: Integers> {
    /// Before the zero point is added.
    high: S::F,
    zero: S::I,
    low: S::I,
    flip: S::I,
}

/// Covers the filters with strips of four vectors, two or one. The last may overlap its neighbour.
#[inline(always)]
unsafe fn bytes<S: Integers>(simd: S, limits: Limits<S>, output: &Output<'_>, block: &Block) {
    let (len, mut at) = (block.filters.len(), 0);
    // SAFETY: each strip lies within the filters, or is the one vector of fewer.
    unsafe {
        if len < S::LANES {
            return strip::<S, 1>(simd, limits, output, block, 0, len);
        }
        while len - at >= 4 * S::LANES {
            strip::<S, 4>(simd, limits, output, block, at, 4 * S::LANES);
            at += 4 * S::LANES;
        }
        if len - at >= 2 * S::LANES {
            strip::<S, 2>(simd, limits, output, block, at, 2 * S::LANES);
            at += 2 * S::LANES;
        }
        while at < len {
            strip::<S, 1>(
                simd,
                limits,
                output,
                block,
                at.min(len - S::LANES),
                S::LANES,
            );
            at += S::LANES;
        }
    }
}

/// Requantises `len` filters from `at` on, in so many rows at a time that their bytes fill a vector.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn strip<S: Integers, const VECTORS: usize>(
    simd: S,
    limits: Limits<S>,
    output: &Output<'_>,
    block: &Block,
    at: usize,
    len: usize,
) {
    let (rows, sums_stride, stride) = (
        block.rows,
        block.sums_stride,
        block.row_step * output.stride,
    );
    // SAFETY: the scales and the sums have whole vectors here, and each row of the output has `len` bytes.
    unsafe {
        let mut scales = [limits.high; VECTORS];
        for vector in 0..VECTORS {
            scales[vector] = simd.load_f32(
                output
                    .scales
                    .as_ptr()
                    .add(block.filters.start + at + vector * S::LANES),
            );
        }
        let (mut from, mut to) = (
            block.sums.add(at),
            output.start.add(block.offset(0, output.stride) + at),
        );
        macro_rules! rows {
            ($count:expr) => {
                let (mut scaled, mut bytes) = ([limits.high; 4], [0i32; MAX_LANES]);
                for i in 0..$count * VECTORS {
                    let sums =
                        simd.load_i32(from.add(i / VECTORS * sums_stride + i % VECTORS * S::LANES));
                    scaled[i] = simd.at_most(
                        simd.mul(simd.to_float(sums), scales[i % VECTORS]),
                        limits.high,
                    );
                }
                simd.store_int(
                    bytes.as_mut_ptr(),
                    simd.xor(simd.narrow(scaled, limits.zero, limits.low), limits.flip),
                );
                for row in 0..$count {
                    ptr::copy_nonoverlapping(
                        bytes.as_ptr().cast::<u8>().add(row * VECTORS * S::LANES),
                        to.add(row * stride),
                        len,
                    );
                }
                (from, to) = (
                    from.wrapping_add($count * sums_stride),
                    to.wrapping_add($count * stride),
                );
            };
        }
        for _ in 0..rows / (4 / VECTORS) {
            rows!(4 / VECTORS);
        }
        for _ in 0..rows % (4 / VECTORS) {
            rows!(1);
        }
    }
}

/// A product and a sum, each rounded, so that every instruction set gives the same bits.
#[inline(always)]
unsafe fn floats<S: Integers>(simd: S, bias: &[f32], output: &Output<'_>, block: &Block) {
    let (len, first) = (block.filters.len(), block.filters.start);
    let (scales, bias) = (output.scales[first..].as_ptr(), bias[first..].as_ptr());
    // SAFETY: each vector lies within the filters, or is the one vector of fewer, of which only those are stored.
    unsafe {
        for row in 0..block.rows {
            let (from, to) = (
                block.sums.add(row * block.sums_stride),
                output
                    .start
                    .cast::<f32>()
                    .add(block.offset(row, output.stride)),
            );
            macro_rules! scaled {
                ($at:expr) => {
                    simd.add(
                        simd.mul(
                            simd.to_float(simd.load_i32(from.add($at))),
                            simd.load_f32(scales.add($at)),
                        ),
                        simd.load_f32(bias.add($at)),
                    )
                };
            }
            let Some(last) = len.checked_sub(S::LANES) else {
                simd.store_first(to, scaled!(0), len);
                continue;
            };
            let mut at = 0;
            while at < last {
                simd.store_f32(to.add(at), scaled!(at));
                at += S::LANES;
            }
            simd.store_f32(to.add(last), scaled!(last));
        }
    }
}

/// # Safety
/// As for [`Finish`], once the floats are stored.
unsafe fn float_pass(pass: &EpiloguePass, output: &Output<'_>, block: &Block) {
    const ROWS: usize = 32;
    let numbers: [u32; ROWS] = from_fn(|row| row as u32);
    for row in (0..block.rows).step_by(ROWS) {
        let sums = Sums {
            rows: &numbers[..ROWS.min(block.rows - row)],
            len: block.filters.len(),
            output: output
                .start
                .cast::<f32>()
                .wrapping_add(block.offset(row, output.stride)),
            output_stride: block.row_step * output.stride,
            residual: output
                .residual
                .wrapping_add(block.offset(row, output.residual_stride)),
            residual_stride: block.row_step * output.residual_stride,
        };
        // SAFETY: the caller vouches for the rows, and a residual has the output's shape.
        unsafe { pass.run(&sums) };
    }
}
