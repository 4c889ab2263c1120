//! The bodies of the register tiles. `T` is a tile's place in [`TILES`], so that its shape is constant.

use kerntune_space::rules::tile::{TILES, Unroll};

use super::fold::{Destination, Fold};
use super::span::{Divisor, PAD, Span};
use crate::simd::{Simd, unroll};

/// Bounds on the arrays that stand for registers. The elements that a tile leaves unused cost nothing.
const MAX_ROWS: usize = 8;
const MAX_COLUMNS: usize = 16;
const MAX_INPUTS: usize = 24;
const MAX_KERNEL: usize = 13;

/// What a tile reads of a [`Span`], by value, so that the stores to the output can't seem to change it.
#[derive(Clone, Copy)]
pub(super) struct Track {
    offsets: *const isize,
    divisors: *const Divisor,
    pitch: isize,
    first_tap: usize,
    taps: usize,
    padded: bool,
}

impl Track {
    #[inline(always)]
    pub(super) fn new(span: &Span) -> Self {
        Self {
            offsets: span.offsets.as_ptr(),
            divisors: span.divisors.as_ptr(),
            pitch: span.pitch,
            first_tap: span.taps.start,
            taps: span.taps.end - span.taps.start,
            padded: span.padded,
        }
    }
}

/// One tile's place in the tensors. Its pointers, with the offsets of its tracks and channels, are valid.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub(super) input: *const u8,
    pub(super) output: *mut u8,
    /// The offsets in the input and the output of each of the tile's vectors of channels.
    pub(super) channels: *const [isize; 2],
    /// The packed header and weights of the first vector.
    pub(super) weights: *const u8,
    /// The bytes from one vector's header to the next one's.
    pub(super) weights_step: usize,
    /// The taps along the rows and the columns.
    pub(super) kernel: [usize; 2],
    pub(super) tracks: [Track; 3],
}

/// # Safety
/// The tracks of `site` must have been laid out for tile `T`, and its weights packed for `F`.
#[inline(always)]
pub(super) unsafe fn compute<F: Fold, const T: usize>(fold: F, site: &Site) {
    // SAFETY: the caller vouches for the site.
    unsafe {
        if const { matches!(TILES[T].unroll, Unroll::Window) && F::HEADER > 0 } {
            weighted_window::<F, T>(fold, site);
        } else if const { matches!(TILES[T].unroll, Unroll::Window) } {
            separable_window::<F, T>(fold, site);
        } else if const { matches!(TILES[T].unroll, Unroll::Row) } {
            rows::<F, T>(fold, site);
        } else if const { TILES[T].w > 1 } && site.tracks[2].padded {
            taps::<F, T, true>(fold, site);
        } else {
            taps::<F, T, false>(fold, site);
        }
    }
}

/// Slides down the input rows. Each input is loaded once, and each row of outputs is stored as soon as
/// it is complete, so a tall tile needs no more registers than a low one.
#[inline(always)]
unsafe fn weighted_window<F: Fold, const T: usize>(fold: F, site: &Site) {
    let (kernel, stride, height) = const { (TILES[T].kernel, TILES[T].stride, TILES[T].h) };
    // SAFETY: the caller vouches for the site.
    unsafe {
        let input = site.input.wrapping_offset((*site.channels)[0]);
        let mut sums = [[fold.start(site.weights); MAX_COLUMNS]; MAX_ROWS];
        let mut weights = [[sums[0][0]; MAX_KERNEL]; MAX_ROWS];
        unroll!(TILES[T].inputs(TILES[T].h), |y| {
            if y < kernel {
                weights[y] = row_weights::<F, T>(fold, site, y * kernel);
            }
            if let Some(row) = input_at::<T>(site.tracks[1], const { TILES[T].h }, y) {
                unroll!(TILES[T].inputs(TILES[T].w), |x| {
                    if let Some(column) = input_at::<T>(site.tracks[2], const { TILES[T].w }, x) {
                        let value = fold.load(input.wrapping_offset(row).wrapping_offset(column));
                        unroll!(TILES[T].kernel.div_ceil(TILES[T].stride), |back| {
                            if let Some((i, tap)) = reader(y, back, kernel, stride, height) {
                                spread::<F, T>(fold, &mut sums[i], value, x, &weights[tap]);
                            }
                        });
                    }
                });
            }
            if let Some(i) = completed(y, kernel, stride) {
                store_row::<F, T>(fold, site, i, 0, &sums[i]);
            }
        });
    }
}

/// Folds each input row along its columns, and then those results down the rows.
#[inline(always)]
unsafe fn separable_window<F: Fold, const T: usize>(fold: F, site: &Site) {
    let (kernel, stride) = const { (TILES[T].kernel, TILES[T].stride) };
    // SAFETY: the caller vouches for the site.
    unsafe {
        let input = site.input.wrapping_offset((*site.channels)[0]);
        let empty = fold.start(site.weights);
        let mut columns = [[empty; MAX_INPUTS]; MAX_ROWS];
        unroll!(TILES[T].inputs(TILES[T].h), |y| {
            if let Some(row) = input_at::<T>(site.tracks[1], const { TILES[T].h }, y) {
                let values = row_values::<F, T>(fold, site, input.wrapping_offset(row));
                unroll!(TILES[T].w, |j| columns[j][y] =
                    fold_line::<F, T>(fold, &values, j));
            }
            if let Some(i) = completed(y, kernel, stride) {
                let mut results = [empty; MAX_COLUMNS];
                unroll!(TILES[T].w, |j| results[j] =
                    fold_line::<F, T>(fold, &columns[j], i));
                store_row::<F, T>(fold, site, i, 0, &results);
            }
        });
    }
}

/// Loops over the rows of the window that land on the input, and spells out each row's taps.
#[inline(always)]
unsafe fn rows<F: Fold, const T: usize>(fold: F, site: &Site) {
    // SAFETY: the caller vouches for the site.
    unsafe {
        let input = site.input.wrapping_offset((*site.channels)[0]);
        let mut sums = [fold.start(site.weights); MAX_COLUMNS];
        each_row(
            site,
            #[inline(always)]
            |row, first_tap| {
                let row = input.wrapping_offset(row);
                if const { F::HEADER > 0 } {
                    let weights = row_weights::<F, T>(fold, site, first_tap);
                    unroll!(TILES[T].inputs(TILES[T].w), |x| {
                        if let Some(column) = input_at::<T>(site.tracks[2], const { TILES[T].w }, x)
                        {
                            spread::<F, T>(
                                fold,
                                &mut sums,
                                fold.load(row.wrapping_offset(column)),
                                x,
                                &weights,
                            );
                        }
                    });
                } else {
                    let values = row_values::<F, T>(fold, site, row);
                    unroll!(TILES[T].w, |j| sums[j] =
                        fold.step(sums[j], fold_line::<F, T>(fold, &values, j), sums[j]));
                }
            },
        );
        store_row::<F, T>(fold, site, 0, 0, &sums);
    }
}

/// Loops over every tap, for several columns or several vectors of channels at once.
#[inline(always)]
unsafe fn taps<F: Fold, const T: usize, const PADDED: bool>(fold: F, site: &Site) {
    let (columns, width) = (site.tracks[2], const { TILES[T].w });
    // SAFETY: the caller vouches for the site.
    unsafe {
        let mut sums = [[fold.start(site.weights); MAX_COLUMNS]; MAX_ROWS];
        let mut inputs = [site.input; MAX_ROWS];
        unroll!(TILES[T].c, |c| {
            sums[c] = [fold.start(site.weights.wrapping_add(c * site.weights_step)); MAX_COLUMNS];
            inputs[c] = site.input.wrapping_offset((*site.channels.add(c))[0]);
        });
        each_row(
            site,
            #[inline(always)]
            |row, first_tap| {
                for tap in 0..columns.taps {
                    let weights = weight_at::<F>(site, first_tap + columns.first_tap + tap);
                    unroll!(TILES[T].c, |c| {
                        let weight = fold.weight(weights.wrapping_add(c * site.weights_step));
                        unroll!(TILES[T].w, |j| {
                            let column = *columns.offsets.add(tap * width + j);
                            if !PADDED || column != PAD {
                                sums[c][j] = fold.step(
                                    sums[c][j],
                                    fold.load(inputs[c].wrapping_offset(row + column)),
                                    weight,
                                );
                            }
                        });
                    });
                }
            },
        );
        unroll!(TILES[T].c, |c| store_row::<F, T>(
            fold, site, 0, c, &sums[c]
        ));
    }
}

/// Gives `visit` the offset of each row of the window that is on the input, and the index of its first tap.
#[inline(always)]
unsafe fn each_row(site: &Site, mut visit: impl FnMut(isize, usize)) {
    let [depth, rows, _] = site.tracks;
    for z in 0..depth.taps {
        let first_row = (depth.first_tap + z) * site.kernel[0] + rows.first_tap;
        for y in 0..rows.taps {
            // SAFETY: an axis with one output a tile has one offset for each tap.
            visit(
                unsafe { *depth.offsets.add(z) + *rows.offsets.add(y) },
                (first_row + y) * site.kernel[1],
            );
        }
    }
}

/// The offset of input `at` along an unrolled axis, or `None` for padding. Only the margins are tested.
#[inline(always)]
unsafe fn input_at<const T: usize>(track: Track, outputs: usize, at: usize) -> Option<isize> {
    let (margin, kernel, stride) = const { (TILES[T].margin(), TILES[T].kernel, TILES[T].stride) };
    // SAFETY: the track has an offset for each of the tile's inputs.
    let offset = unsafe { *track.offsets.add(at) };
    let inner = at >= margin && at + margin < (outputs - 1) * stride + kernel;
    if inner || offset != PAD {
        Some(offset)
    } else {
        None
    }
}

/// The output that is `back` before the last one to read input `at`, and the tap that it reads it with.
#[inline(always)]
const fn reader(
    at: usize,
    back: usize,
    kernel: usize,
    stride: usize,
    outputs: usize,
) -> Option<(usize, usize)> {
    let (output, tap) = (
        (at / stride).wrapping_sub(back),
        at % stride + back * stride,
    );
    if output < outputs && tap < kernel {
        Some((output, tap))
    } else {
        None
    }
}

/// The output whose last input is `at`.
#[inline(always)]
const fn completed(at: usize, kernel: usize, stride: usize) -> Option<usize> {
    if at + 1 >= kernel && (at + 1 - kernel).is_multiple_of(stride) {
        Some((at + 1 - kernel) / stride)
    } else {
        None
    }
}

/// Adds the input of column `x` to each sum whose window holds it.
#[inline(always)]
fn spread<F: Fold, const T: usize>(
    fold: F,
    sums: &mut [F::Vector; MAX_COLUMNS],
    value: F::Vector,
    x: usize,
    weights: &[F::Vector; MAX_KERNEL],
) {
    let (kernel, stride, width) = const { (TILES[T].kernel, TILES[T].stride, TILES[T].w) };
    unroll!(TILES[T].kernel.div_ceil(TILES[T].stride), |back| {
        if let Some((j, tap)) = reader(x, back, kernel, stride, width) {
            sums[j] = fold.step(sums[j], value, weights[tap]);
        }
    });
}

/// The fold of window `index` along a line. At stride 1, an even window and the next share all but
/// one input; both fold those first, in the same order, and the compiler computes that once.
#[inline(always)]
fn fold_line<F: Fold, const T: usize>(
    fold: F,
    line: &[F::Vector; MAX_INPUTS],
    index: usize,
) -> F::Vector {
    let (kernel, stride) = const { (TILES[T].kernel, TILES[T].stride) };
    let first = index * stride;
    let (shared, own) = if stride == 1 && index % 2 == 1 {
        (first, first + kernel - 1)
    } else {
        (first + 1, first)
    };
    let mut result = line[shared];
    unroll!(TILES[T].kernel.saturating_sub(2), |tap| result =
        fold.step(result, line[shared + 1 + tap], result));
    fold.step(result, line[own], result)
}

#[inline(always)]
fn weight_at<F: Fold>(site: &Site, tap: usize) -> *const u8 {
    site.weights
        .wrapping_add((F::HEADER + tap) * 4 * F::Simd::LANES)
}

#[inline(always)]
unsafe fn row_weights<F: Fold, const T: usize>(
    fold: F,
    site: &Site,
    first_tap: usize,
) -> [F::Vector; MAX_KERNEL] {
    // SAFETY: the caller vouches for the weights.
    unsafe {
        let mut weights = [fold.weight(weight_at::<F>(site, first_tap)); MAX_KERNEL];
        unroll!(TILES[T].kernel, |tap| weights[tap] =
            fold.weight(weight_at::<F>(site, first_tap + tap)));
        weights
    }
}

/// One row of inputs, with the result of an empty window in place of padding.
#[inline(always)]
unsafe fn row_values<F: Fold, const T: usize>(
    fold: F,
    site: &Site,
    row: *const u8,
) -> [F::Vector; MAX_INPUTS] {
    // SAFETY: the caller vouches for the site and the row.
    unsafe {
        let mut values = [fold.start(site.weights); MAX_INPUTS];
        unroll!(TILES[T].inputs(TILES[T].w), |x| {
            if let Some(column) = input_at::<T>(site.tracks[2], const { TILES[T].w }, x) {
                values[x] = fold.load(row.wrapping_offset(column));
            }
        });
        values
    }
}

/// Finishes row `i` of vector `c`.
#[inline(always)]
unsafe fn store_row<F: Fold, const T: usize>(
    fold: F,
    site: &Site,
    i: usize,
    c: usize,
    sums: &[F::Vector; MAX_COLUMNS],
) {
    let [depth, rows, columns] = site.tracks;
    // SAFETY: the caller vouches for the site.
    unsafe {
        let first = Destination {
            at: site
                .output
                .wrapping_offset((*site.channels.add(c))[1] + i as isize * rows.pitch),
            header: site.weights.wrapping_add(c * site.weights_step),
            divisors: [depth.divisors, rows.divisors.add(i), columns.divisors],
        };
        if fold.is_elaborate() {
            finish::<F, T, true>(fold, sums, first, columns.pitch);
        } else {
            finish::<F, T, false>(fold, sums, first, columns.pitch);
        }
    }
}

#[inline(always)]
unsafe fn finish<F: Fold, const T: usize, const ELABORATE: bool>(
    fold: F,
    sums: &[F::Vector; MAX_COLUMNS],
    mut to: Destination,
    pitch: isize,
) {
    unroll!(TILES[T].w, |j| {
        // SAFETY: the caller vouches for a row of outputs and its divisors.
        unsafe { fold.finish::<ELABORATE>(sums[j], to) };
        to.at = to.at.wrapping_offset(pitch);
        to.divisors[2] = to.divisors[2].wrapping_add(1);
    });
}
