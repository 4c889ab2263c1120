//! Winograd's F(2, 3) and F(4, 3) in integers.
//!
//! The weights' matrix is scaled up to whole numbers. Inputs and weights then fit shorts, and the sums come out
//! 4 or 576 times too large, modulo 2^32. Nine has an inverse there, so only the powers of two cost any range.

#![expect(
    clippy::needless_range_loop,
    reason = "loops of a constant count, which the compiler unrolls"
)]

use crate::simd::integers::Integers;

/// The most inputs of a tile along an axis.
pub(super) const MOST_POINTS: usize = 6;
/// Times nine, it is one modulo 2^32.
const NINTH: i32 = 0x38e3_8e39;

/// The bits that the sums lose in a tile of so many outputs.
pub(super) const fn lost_bits(outputs: usize) -> i32 {
    if outputs == 2 { 2 } else { 6 }
}

/// How many times larger a transformed weight can be than the largest one.
pub(super) const fn weight_growth(outputs: usize) -> i32 {
    if outputs == 2 { 9 } else { 144 }
}

/// Transforms three weights. F(4, 3)'s last is a quarter of its due, so as to fit, and the output makes up for it.
#[inline]
pub(super) fn weights(outputs: usize, [a, b, c]: [i16; 3]) -> [i16; MOST_POINTS] {
    match outputs {
        2 => [2 * a, a + b + c, a - b + c, 2 * c, 0, 0],
        _ => [
            6 * a,
            -4 * (a + b + c),
            -4 * (a - b + c),
            a + 2 * b + 4 * c,
            a - 2 * b + 4 * c,
            6 * c,
        ],
    }
}

/// One tile's inputs, and where they go as shorts.
pub(super) struct Inputs {
    /// The first channel of each pixel, by row and column.
    pub(super) pixels: [[*const u8; MOST_POINTS]; MOST_POINTS],
    /// At least two vectors' lanes.
    pub(super) channels: usize,
    pub(super) flip: u8,
    pub(super) to: *mut u8,
    /// The bytes from one position to the next.
    pub(super) position_stride: usize,
}

/// Some tiles' products, and where their outputs go: side by side in as many rows as a tile has.
pub(super) struct Outputs {
    pub(super) products: *const i32,
    pub(super) position_stride: usize,
    pub(super) tiles: usize,
    pub(super) vectors: usize,
    /// From one tile to the next among the products, and from pixel to pixel among the sums.
    pub(super) stride: usize,
    pub(super) bias: *const i32,
    pub(super) sums: *mut i32,
    pub(super) row_stride: usize,
}

/// For tiles of two outputs and of four. Each needs its CPU, and all the memory that its argument describes.
#[derive(Clone, Copy)]
pub(crate) struct Transforms {
    pub(super) inputs: [unsafe fn(&Inputs); 2],
    pub(super) outputs: [unsafe fn(&Outputs); 2],
}

impl Transforms {
    pub(crate) fn of<S: Integers>() -> Self {
        Self {
            inputs: [inputs::<S, 4>, inputs::<S, 6>],
            outputs: [outputs::<S, 4>, outputs::<S, 6>],
        }
    }
}

type Line<S> = [<S as crate::simd::Simd>::I; MOST_POINTS];

#[cfg_attr(not(debug_assertions), inline(always))]
fn input_line<S: Integers, const POINTS: usize>(simd: S, d: Line<S>) -> Line<S> {
    macro_rules! add {
        ($a:expr, $b:expr) => {
            simd.add_shorts($a, $b)
        };
    }
    macro_rules! sub {
        ($a:expr, $b:expr) => {
            simd.sub_shorts($a, $b)
        };
    }
    macro_rules! twice {
        ($x:expr) => {{
            let x = $x;
            simd.add_shorts(x, x)
        }};
    }
    if POINTS == 4 {
        return [
            sub!(d[0], d[2]),
            add!(d[1], d[2]),
            sub!(d[2], d[1]),
            sub!(d[1], d[3]),
            d[0],
            d[0],
        ];
    }
    let (a, b) = (
        sub!(d[4], twice!(twice!(d[2]))),
        sub!(d[3], twice!(twice!(d[1]))),
    );
    let (c, e) = (sub!(d[4], d[2]), twice!(sub!(d[3], d[1])));
    let (first, last) = (
        add!(twice!(twice!(sub!(d[0], d[2]))), c),
        sub!(sub!(d[5], d[3]), twice!(e)),
    );
    [first, add!(a, b), sub!(a, b), add!(c, e), sub!(c, e), last]
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn output_line<S: Integers, const POINTS: usize>(simd: S, m: Line<S>) -> [S::I; 4] {
    let (sum, difference) = (simd.add_int(m[1], m[2]), simd.sub_int(m[1], m[2]));
    if POINTS == 4 {
        return [
            simd.add_int(m[0], sum),
            simd.sub_int(difference, m[3]),
            sum,
            sum,
        ];
    }
    let (outer_sum, outer_difference) = (
        simd.add_int(m[3], m[4]),
        simd.shift_left(simd.sub_int(m[3], m[4]), 1),
    );
    [
        simd.add_int(simd.add_int(m[0], sum), outer_sum),
        simd.add_int(difference, outer_difference),
        simd.add_int(sum, simd.shift_left(outer_sum, 2)),
        simd.add_int(
            difference,
            simd.shift_left(simd.add_int(outer_difference, m[5]), 2),
        ),
    ]
}

unsafe fn inputs<S: Integers, const POINTS: usize>(tile: &Inputs) {
    // SAFETY: the caller vouches for the CPU and the tile, and the last vector overlaps so as to stay within it.
    unsafe {
        let simd = S::assume();
        simd.enter(
            #[inline(always)]
            || {
                let (flip, stride) = (simd.splat_shorts(tile.flip.into()), tile.position_stride);
                let mut rows = [[flip; MOST_POINTS]; POINTS];
                for at in (0..tile.channels).step_by(2 * S::LANES) {
                    let (at, mut line) =
                        (at.min(tile.channels - 2 * S::LANES), [flip; MOST_POINTS]);
                    for row in 0..POINTS {
                        for column in 0..POINTS {
                            line[column] = simd.xor(
                                simd.load_shorts(tile.pixels[row][column].add(at), false),
                                flip,
                            );
                        }
                        rows[row] = input_line::<S, POINTS>(simd, line);
                    }
                    // Positions go down each column first.
                    let mut to = tile.to.add(2 * at);
                    for column in 0..POINTS {
                        for row in 0..POINTS {
                            line[row] = rows[row][column];
                        }
                        let line = input_line::<S, POINTS>(simd, line);
                        for row in 0..POINTS {
                            simd.store_int(to.cast(), line[row]);
                            to = to.wrapping_add(stride);
                        }
                    }
                }
            },
        );
    }
}

unsafe fn outputs<S: Integers, const POINTS: usize>(run: &Outputs) {
    // SAFETY: the caller vouches for the CPU, and for each vector of each tile.
    unsafe {
        let simd = S::assume();
        simd.enter(
            #[inline(always)]
            || {
                let (outputs, zero) = (POINTS - 2, simd.splat_int(0));
                let Outputs {
                    position_stride,
                    stride,
                    row_stride,
                    ..
                } = *run;
                let mut columns = [[zero; 4]; POINTS];
                for tile in 0..run.tiles {
                    for at in (0..run.vectors * S::LANES).step_by(S::LANES) {
                        let (mut from, mut line) =
                            (run.products.add(tile * stride + at), [zero; MOST_POINTS]);
                        for column in 0..POINTS {
                            for row in 0..POINTS {
                                line[row] = simd.load_i32(from);
                                from = from.wrapping_add(position_stride);
                            }
                            columns[column] = output_line::<S, POINTS>(simd, line);
                        }
                        let (bias, to) = (
                            simd.load_i32(run.bias.add(at)),
                            run.sums.add(tile * outputs * stride + at),
                        );
                        for row in 0..outputs {
                            for column in 0..POINTS {
                                line[column] = columns[column][row];
                            }
                            let sums = output_line::<S, POINTS>(simd, line);
                            for column in 0..outputs {
                                let sum = if POINTS == 4 {
                                    sums[column]
                                } else {
                                    simd.mul_int(sums[column], simd.splat_int(NINTH))
                                };
                                let sum =
                                    simd.add_int(simd.shift_right(sum, lost_bits(outputs)), bias);
                                simd.store_int(to.add(row * row_stride + column * stride), sum);
                            }
                        }
                    }
                }
            },
        );
    }
}
