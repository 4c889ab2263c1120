//! The loops of 8-bit depthwise convolution.
//!
//! A lane holds one channel of two or four neighbouring rows, a *band*, so one [`Dot`] takes as many taps of a
//! column. A staged band has all the columns of one vector of channels side by side, and then those of the next.

#![expect(
    clippy::needless_range_loop,
    reason = "loops of a constant count, which the compiler unrolls"
)]

use crate::simd::integers::{Dot, Integers};
use crate::simd::{Simd, keep_order};

/// The columns of outputs that a microkernel can keep in its registers.
pub(super) const WIDTHS: [usize; 2] = [7, 8];
/// The kernels and strides along a row whose inputs are loaded once for all taps.
const SLIDING: [[usize; 2]; 4] = [[3, 1], [3, 2], [5, 1], [5, 2]];

/// Some columns of the rows of a band, and where they go.
pub(super) struct Band<'a> {
    /// Each row's first pixel, and the bytes to the next.
    pub(super) rows: [(*const u8, usize); 4],
    pub(super) columns: usize,
    /// The first channel of each vector. All but the last follow each other.
    pub(super) vectors: &'a [usize],
    pub(super) flip: u8,
    pub(super) to: *mut u8,
    /// The bytes from one vector's columns to the next one's.
    pub(super) pitch: usize,
}

/// One row of outputs, in whole tiles.
pub(super) struct Row<'a> {
    pub(super) staged: *const u8,
    /// Where each of its bands starts.
    pub(super) bands: &'a [usize],
    pub(super) pitch: usize,
    pub(super) vectors: &'a [usize],
    pub(super) tiles: usize,
    pub(super) kernel: usize,
    pub(super) stride: usize,
    /// For each vector, a vector for every band and column of taps.
    pub(super) weights: *const u8,
    pub(super) weights_stride: usize,
    /// Both have the channels of `vectors`.
    pub(super) bias: *const i32,
    pub(super) sums: *mut i32,
    pub(super) sums_stride: usize,
}

pub(super) type Microkernel = unsafe fn(&Row<'_>);

/// The loops of one instruction. Each needs its CPU, and all the memory that its argument describes.
pub(crate) struct Lines {
    pub(super) interleave: unsafe fn(&Band<'_>),
    microkernels: [[Microkernel; SLIDING.len() + 1]; WIDTHS.len()],
}

impl Lines {
    pub(crate) const fn of<D: Dot>() -> Self {
        macro_rules! table {
            ($width:literal) => { table!($width; 0 1 2 3) };
            ($width:literal; $($i:literal)*) => {
                [$(row::<D, { WIDTHS[$width] }, { SLIDING[$i][0] }, { SLIDING[$i][1] }>,)* row::<D, { WIDTHS[$width] }, 0, 0>]
            };
        }
        Self {
            interleave: interleave::<D>,
            microkernels: [table!(0), table!(1)],
        }
    }

    pub(super) fn microkernel(&self, width: usize, kernel: usize, stride: usize) -> Microkernel {
        let sliding = SLIDING.iter().position(|&known| known == [kernel, stride]);
        self.microkernels[width - WIDTHS[0]][sliding.unwrap_or(SLIDING.len())]
    }
}

unsafe fn interleave<D: Dot>(band: &Band<'_>) {
    // SAFETY: the caller vouches for the CPU and the band.
    unsafe {
        let simd = <D::Simd>::assume();
        simd.enter(
            #[inline(always)]
            || {
                let (fours, rest) = band.vectors.as_chunks::<4>();
                let is_regular = |four: &&[usize; 4]| four[3] == four[0] + 3 * <D::Simd>::LANES;
                let regular = fours.iter().take_while(is_regular).count();
                for vector in (0..4 * regular).step_by(4) {
                    match band.flip {
                        0 => vectors::<D, 4>(simd, band, vector, 0),
                        _ => vectors::<D, 4>(simd, band, vector, 128),
                    }
                }
                for vector in 4 * regular..4 * fours.len() + rest.len() {
                    vectors::<D, 1>(simd, band, vector, band.flip);
                }
            },
        );
    }
}

/// Stages all columns of `COUNT` vectors that follow each other.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn vectors<D: Dot, const COUNT: usize>(
    simd: D::Simd,
    band: &Band<'_>,
    first: usize,
    flip: u8,
) {
    let (lanes, pitch, channel) = (<D::Simd>::LANES, band.pitch, band.vectors[first]);
    let flip = if D::DEPTH == 2 {
        simd.splat_shorts(flip.into())
    } else {
        simd.splat_bytes(flip)
    };
    let (mut rows, mut to) = (band.rows, band.to.wrapping_add(first * pitch));
    for _ in 0..band.columns {
        for vector in 0..COUNT {
            let at = channel + vector * lanes;
            // SAFETY: these are a vector's channels of a pixel of each row, and its place in the band.
            unsafe {
                let (a, b) = (rows[0].0.add(at), rows[1].0.add(at));
                let terms = match D::DEPTH {
                    2 => simd.interleave_two([a, b]),
                    _ => simd.interleave_four([a, b, rows[2].0.add(at), rows[3].0.add(at)]),
                };
                simd.store_int(to.add(vector * pitch).cast(), simd.xor(terms, flip));
            }
        }
        for row in 0..D::DEPTH {
            rows[row].0 = rows[row].0.wrapping_add(rows[row].1);
        }
        to = to.wrapping_add(4 * lanes);
    }
}

/// A `KERNEL` of 0 stands for any kernel and stride.
unsafe fn row<D: Dot, const WIDTH: usize, const KERNEL: usize, const STRIDE: usize>(row: &Row<'_>) {
    let bytes = 4 * <D::Simd>::LANES;
    // SAFETY: the caller vouches for the CPU, and that each band and the sums have the columns of whole tiles.
    unsafe {
        let simd = <D::Simd>::assume();
        simd.enter(
            #[inline(always)]
            || {
                let Row {
                    bands,
                    tiles,
                    kernel,
                    sums_stride,
                    ..
                } = *row;
                let stride = if KERNEL == 0 { row.stride } else { STRIDE };
                for (vector, &channel) in row.vectors.iter().enumerate() {
                    let (mut input, mut to) =
                        (row.staged.add(vector * row.pitch), row.sums.add(channel));
                    let (first_weights, bias) = (
                        row.weights.add(vector * row.weights_stride),
                        row.bias.add(channel),
                    );
                    for _ in 0..tiles {
                        let (mut sums, mut weights) = ([simd.load_i32(bias); WIDTH], first_weights);
                        for &band in bands {
                            let input = input.add(band);
                            if KERNEL > 0 {
                                slide::<D, WIDTH, KERNEL, STRIDE>(simd, input, weights, &mut sums);
                                weights = weights.add(KERNEL * bytes);
                                continue;
                            }
                            for tap in 0..kernel {
                                let weight = simd.load_i32(weights.cast());
                                for output in 0..WIDTH {
                                    let terms = simd.load_i32(
                                        input.add((output * stride + tap) * bytes).cast(),
                                    );
                                    sums[output] = D::dot(simd, terms, weight, sums[output]);
                                }
                                weights = weights.add(bytes);
                            }
                        }
                        for sum in sums {
                            simd.store_int(to, sum);
                            to = to.wrapping_add(sums_stride);
                        }
                        input = input.wrapping_add(WIDTH * stride * bytes);
                    }
                }
            },
        );
    }
}

/// Adds one band's taps to a tile, with one load of each column.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn slide<D: Dot, const WIDTH: usize, const KERNEL: usize, const STRIDE: usize>(
    simd: D::Simd,
    input: *const u8,
    weights: *const u8,
    sums: &mut [<D::Simd as Simd>::I; WIDTH],
) {
    let bytes = 4 * <D::Simd>::LANES;
    // SAFETY: these are the band's weights, and the tile's columns.
    unsafe {
        let mut taps = [simd.splat_int(0); KERNEL];
        for tap in 0..KERNEL {
            taps[tap] = simd.load_i32(weights.add(tap * bytes).cast());
        }
        crate::simd::unroll!((WIDTH - 1) * STRIDE + KERNEL, |column| {
            let terms = simd.load_i32(input.add(column * bytes).cast());
            for tap in 0..KERNEL {
                let output = column.wrapping_sub(tap) / STRIDE.max(1);
                if output < WIDTH && output * STRIDE + tap == column {
                    sums[output] = D::dot(simd, terms, taps[tap], sums[output]);
                }
            }
            keep_order();
        });
    }
}
