//! The microkernel of [`direct`](super::direct), and the loops that move it over a block's planes.

use std::ops::Range;

use kerntune_space::Isa;

use crate::features::DEPTHWISE;
use crate::simd::{MAX_LANES, Simd, prefetch, unroll};
use crate::window::pack::Packed;

/// What all bands share.
pub(super) struct Planes {
    pub(super) strips: Vec<Strip>,
    pub(super) input_row: usize,
    pub(super) output_row: usize,
    pub(super) input_plane: usize,
    pub(super) output_plane: usize,
    pub(super) multiplier: usize,
    pub(super) clamp: Option<(f32, f32)>,
    /// For each plane: a vector of its bias, and then of each tap, column by column.
    pub(super) weights: Packed,
}

/// Rows of outputs.
pub(super) struct Band {
    pub(super) outputs: Range<usize>,
    /// Where the first row of inputs starts in a plane, or would if it weren't padding.
    pub(super) input: isize,
    /// The rows of inputs that are no padding, counted from that one.
    pub(super) inside: Range<usize>,
}

/// One vector of columns.
#[repr(align(64))]
pub(super) struct Strip {
    /// For the window's first column and its last: all bits in the lanes where it is on the input.
    pub(super) masks: [[i32; MAX_LANES]; 2],
    pub(super) output: usize,
    pub(super) input: isize,
}

/// Computes these bands of these planes, from an image of the input into one of the output.
///
/// # Safety
/// The CPU must have the instruction set, and the tables and weights must be for its lanes and the stride. The
/// outputs must be valid, and this thread's alone.
pub(super) type Microkernel =
    unsafe fn(&Planes, &[Band], Range<usize>, &[f32], *mut f32, &mut [f32]);

/// The microkernel for a stride of 1 or 2, where it is compiled.
pub(super) fn compiled<S: Simd>(stride: usize) -> Option<Microkernel> {
    // What a `const` block passes over is not compiled.
    let both = const {
        match DEPTHWISE && !matches!(S::ISA, Isa::Baseline) {
            true => Some([sweep::<S, 1> as Microkernel, sweep::<S, 2>]),
            false => None,
        }
    };
    both?.get(stride - 1).copied()
}

unsafe fn sweep<S: Simd, const STRIDE: usize>(
    planes: &Planes,
    bands: &[Band],
    channels: Range<usize>,
    input: &[f32],
    output: *mut f32,
    scratch: &mut [f32],
) {
    // SAFETY: the caller has the CPU. A strip reads the input only where all of its rows are within it, and
    // else their copy. It has the plane's weights, and stores its own outputs.
    unsafe {
        let simd = S::assume();
        simd.enter(
            #[inline(always)]
            move || {
                let (row_step, reach) = (planes.input_row, STRIDE * S::LANES + 2);
                let (mut source, mut turn) = (
                    channels.start / planes.multiplier,
                    channels.start % planes.multiplier,
                );
                for plane in channels {
                    let weights = planes
                        .weights
                        .bytes()
                        .as_ptr()
                        .add(plane * planes.weights.step);
                    for band in bands {
                        let first = (source * planes.input_plane) as isize + band.input;
                        let to = output.add(
                            plane * planes.output_plane + band.outputs.start * planes.output_row,
                        );
                        let rows = (band.outputs.len() - 1) * STRIDE + 3;
                        let safe_starts =
                            (input.len() + 1).saturating_sub((rows - 1) * row_step + reach);
                        for strip in &planes.strips {
                            let start = first + strip.input;
                            let (from, row_step) = match (start as usize) < safe_starts {
                                true => (input.as_ptr().offset(start), row_step),
                                false => (
                                    copy_rows(
                                        input,
                                        start,
                                        row_step,
                                        &mut scratch[..rows * reach],
                                        reach,
                                    ),
                                    reach,
                                ),
                            };
                            let mut slide = Slide::<S, STRIDE> {
                                simd,
                                bias: simd.load_f32(weights.cast()),
                                weights: [[simd.splat(0.0); 3]; 3],
                                masks: [simd.splat(0.0); 2],
                                clamp: planes.clamp,
                                from,
                                row_step,
                                row: band.inside.start.wrapping_neg(),
                                inside: band.inside.len(),
                                ahead: rows * planes.input_row,
                                to: to.add(strip.output),
                                row_len: planes.output_row,
                            };
                            unroll!(9, |tap| slide.weights[tap % 3][tap / 3] =
                                simd.load_f32(weights.cast::<f32>().add((1 + tap) * S::LANES)));
                            unroll!(2, |tap| {
                                let mask = simd.load_f32(strip.masks[tap].as_ptr().cast());
                                slide.masks[tap] = if STRIDE == 1 {
                                    mask
                                } else {
                                    simd.reorder(mask)
                                };
                            });
                            slide.down(band.outputs.len());
                        }
                    }
                    turn += 1;
                    if turn == planes.multiplier {
                        (source, turn) = (source + 1, 0);
                    }
                }
            },
        );
    }
}

/// Fills `copy` with rows of `len` elements, as far as they are in the input.
#[cold]
#[inline(never)]
fn copy_rows(
    input: &[f32],
    start: isize,
    row_step: usize,
    copy: &mut [f32],
    len: usize,
) -> *const f32 {
    for (row, to) in copy.chunks_exact_mut(len).enumerate() {
        let start = start + (row * row_step) as isize;
        let from = input.get(start.max(0) as usize..).unwrap_or_default();
        let to = &mut to[start.min(0).unsigned_abs().min(len)..];
        let count = from.len().min(to.len());
        to[..count].copy_from_slice(&from[..count]);
    }
    copy.as_ptr()
}

/// A strip on its way down a band.
struct Slide<S: Simd, const STRIDE: usize> {
    simd: S,
    bias: S::F,
    /// By row and column.
    weights: [[S::F; 3]; 3],
    masks: [S::F; 2],
    clamp: Option<(f32, f32)>,
    /// The next row of inputs, and its number among the `inside` that are no padding.
    from: *const f32,
    row_step: usize,
    row: usize,
    inside: usize,
    /// The distance to the same place in the next band. The CPU's own prefetcher can't follow a strip.
    ahead: usize,
    /// The next row of outputs.
    to: *mut f32,
    row_len: usize,
}

/// Each method needs `STRIDE` vectors and two elements in each row of inputs, and its rows of outputs.
impl<S: Simd, const STRIDE: usize> Slide<S, STRIDE> {
    #[inline(always)]
    unsafe fn down(&mut self, outputs: usize) {
        let bias = self.bias;
        // SAFETY: these are the rows of the band's windows, and its outputs, in order.
        unsafe {
            let [mut sum] = self.take([(0, bias)]);
            let mut next = bias;
            if STRIDE == 1 {
                [sum, next] = self.take([(1, sum), (0, bias)]);
            }
            for left in (0..outputs).rev() {
                let done;
                if STRIDE == 1 {
                    [done, sum, next] = self.take([(2, sum), (1, next), (0, bias)]);
                } else {
                    // One chain of nine steps would leave too many of them waiting.
                    let [upper] = self.take([(1, sum)]);
                    let lower;
                    [lower, sum] = self.take([(2, self.simd.splat(0.0)), (0, bias)]);
                    done = self.simd.add(upper, lower);
                }
                self.store(done, left);
            }
        }
    }

    /// Adds the next row of inputs to some sums, each of which names its row of weights.
    #[inline(always)]
    unsafe fn take<const N: usize>(&mut self, sums: [(usize, S::F); N]) -> [S::F; N] {
        let (simd, from, mut results) = (self.simd, self.from, [self.bias; N]);
        unroll!(N, |i| results[i] = sums[i].1);
        if STRIDE > 1 {
            prefetch(from.wrapping_add(self.ahead));
        }
        if self.row < self.inside {
            // SAFETY: the furthest load ends two elements past `STRIDE` vectors.
            let taps = unsafe {
                if STRIDE == 1 {
                    [
                        simd.load_f32(from),
                        simd.load_f32(from.add(1)),
                        simd.load_f32(from.add(2)),
                    ]
                } else {
                    let [first, _] =
                        simd.unzip(simd.load_f32(from), simd.load_f32(from.add(S::LANES)));
                    let [second, third] = simd.unzip(
                        simd.load_f32(from.add(1)),
                        simd.load_f32(from.add(S::LANES + 1)),
                    );
                    [first, second, third]
                }
            };
            unroll!(3, |tap| {
                let x = match tap {
                    1 => taps[tap],
                    _ => simd.and(taps[tap], self.masks[tap / 2]),
                };
                unroll!(N, |i| results[i] =
                    simd.mul_add(x, self.weights[sums[i].0][tap], results[i]));
            });
        }
        (self.from, self.row) = (from.wrapping_add(self.row_step), self.row.wrapping_add(1));
        results
    }

    /// Stores the next row of outputs, after which so many are `left`.
    #[inline(always)]
    unsafe fn store(&mut self, mut sum: S::F, left: usize) {
        let simd = self.simd;
        if let Some((low, high)) = self.clamp {
            sum = simd.clamp(sum, simd.splat(low), simd.splat(high));
        }
        if STRIDE > 1 {
            sum = simd.reorder(sum);
        }
        // SAFETY: a row that is shorter than a vector spills only into rows of the band that are stored after it.
        unsafe {
            if (left + 1) * self.row_len >= S::LANES {
                simd.store_f32(self.to, sum);
            } else {
                simd.store_first(self.to, sum, self.row_len);
            }
        }
        self.to = self.to.wrapping_add(self.row_len);
    }
}
