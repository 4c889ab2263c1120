//! The choices that a window's default schedule makes without timing anything.

use super::data_path::{LINE, fills_lines, is_crowded, planes};
use super::flat::Flat;
use super::tile::{Arithmetic, LONG, LONGEST_GLIDE, Tile, Unroll};
use super::width::Width;
use crate::Layout;
use crate::op::{Axis, Fold, Window};

/// Beyond so many bytes, tensors stream from the last cache, which serves narrow tiles best.
const STREAMED: usize = 1 << 20;
/// The sets of a first cache, and the fewest lines that each holds.
const SETS: usize = 64;
const WAYS: usize = 8;
/// What a turn of a loop costs beside its arithmetic.
const TURN: usize = 12;

/// Lanes along the columns where the channels are few or the windows cheap, and else the first.
pub(super) fn width<'a>(window: &Window, widths: &'a [Width]) -> &'a Width {
    let (first, [_, rows, columns]) = (&widths[0], window.three_axes());
    if let Some(flat) = widths.last().filter(|last| last.flat.is_some()) {
        let few = planes(window).1 < first.path.lanes || window.layout == Layout::Nhwc;
        // Transposing costs the same for any window, and lanes along the columns more for each tap.
        let cheap = match first.path.arithmetic {
            Arithmetic::Pool if !first.path.dtype.is_float() => false,
            Arithmetic::Pool | Arithmetic::ByteSum => columns.stride != 1 && columns.input >= 24,
            _ => rows.input == 1 && columns.stride == 1 && columns.output >= 128,
        };
        if Flat::keeps_bytes(window) && window.taps() <= 4 && columns.input >= 24 {
            return flat;
        }
        let is_full = 4 * columns.output >= 3 * columns.output.next_multiple_of(flat.bits / 32);
        let in_place = is_full
            && flat
                .tiles
                .iter()
                .any(|tile| Flat::reads_in_place(window, tile));
        let is_wide = flat.bits == 512 || columns.stride > 1 && columns.input >= 48;
        return if few || in_place || cheap && is_wide && window.taps() <= 9 {
            flat
        } else {
            first
        };
    }
    // Loads that cross a line cost most where they miss the first cache.
    let halves = !first.path.stages_input && columns.stride > 1 && columns.output >= 12;
    widths.get(1).filter(|_| halves).unwrap_or(first)
}

/// The tile that a count of instructions favours.
pub(super) fn tile(window: &Window, width: &Width) -> Tile {
    let costs = width
        .tiles
        .iter()
        .map(|tile| (cost(window, width, tile), *tile));
    costs
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .expect("a tile of one output fits anything")
        .1
}

/// Whether a convolution's pixels are so crowded that any tile would load its lines again for each vector.
pub(super) fn copies(window: &Window, width: &Width) -> bool {
    let [_, rows, columns] = window.three_axes();
    let pixel = window.channels * window.dtype.bytes();
    width.path.is_crowded(window)
        && width.path.arithmetic == Arithmetic::Conv
        && width.bits < 8 * LINE
        && pixel.is_multiple_of(SETS * LINE / 2)
        && rows.kernel > rows.stride
        && columns.kernel > columns.stride
}

/// The most lines of one vector in a tile that fall into the same set of the first cache.
fn fullest_set(window: &Window, tile: &Tile, reads_tensor: bool) -> usize {
    let ([_, rows, columns], mut sets) = (window.three_axes(), [0; SETS]);
    let pixel = window.channels * window.dtype.bytes() % (SETS * LINE);
    let mut place = |height: usize, width: usize, row: usize| {
        for (y, x) in (0..height).flat_map(|y| (0..width).map(move |x| (y, x))) {
            sets[(y * (row % (SETS * LINE)) + x) * pixel / LINE % SETS] += 1;
        }
    };
    let width = if tile.glides() {
        LONGEST_GLIDE.min(columns.output)
    } else {
        tile.w
    };
    place(tile.h, width, columns.output);
    if reads_tensor {
        let inputs =
            |axis: Axis, outputs: usize| (outputs - 1) * axis.stride.min(axis.kernel) + axis.kernel;
        place(inputs(rows, tile.h), inputs(columns, width), columns.input);
    }
    sets.into_iter().max().unwrap_or(0)
}

/// A store that crosses into a line which is not in the first cache holds up all later ones.
pub(super) fn prefetches(window: &Window) -> bool {
    let dense = window.axes.iter().all(|axis| axis.stride == 1);
    window.dtype.is_float() && dense && window.taps() <= 9 && !fills_lines(window)
}

/// A guess at the instructions that a tile spends on each vector of results.
fn cost(window: &Window, width: &Width, tile: &Tile) -> f64 {
    let ([_, rows, columns], path) = (window.three_axes(), width.path);
    if width.flat.is_some() && Flat::reads_in_place(window, tile) {
        return 0.0;
    }
    let (taps, results) = (window.taps(), tile.h * tile.w * tile.c);
    let lines = |kernel: usize, outputs: usize| {
        let inputs = (outputs - 1) * tile.stride + kernel;
        (taps / kernel * inputs * tile.c, 1 + taps / kernel)
    };
    let (loads, turns) = match tile.unroll {
        Unroll::Window if tile.glides() => (tile.inputs(tile.h), 0),
        Unroll::Window => (tile.inputs(tile.h) * tile.inputs(tile.w), 1),
        Unroll::Row => lines(columns.kernel, tile.w),
        Unroll::Column => lines(rows.kernel, tile.h),
        Unroll::None => (taps * results, 1 + taps),
    };
    let weights = if path.arithmetic.has_weights() {
        taps * tile.c
    } else {
        0
    };
    if weights == 0 && tile.kernel == LONG {
        // Neighbouring windows share most of their steps.
        return (rows.kernel + columns.kernel) as f64;
    }
    let has_runs =
        !path.stages_input && window.block.is_none() && planes(window).1 >= 2 * path.lanes;
    if weights == 0 && has_runs && columns.stride > 2 && (tile.unroll, tile.w) == (Unroll::None, 1)
    {
        // Neighbours this far apart share next to nothing.
        return 1.0 / tile.c as f64;
    }
    let mut cost = taps as f64 + (2 * loads + weights + TURN * turns) as f64 / results as f64;
    let is_pixelwise = weights == 0 && tile.c > 1 && window.block.is_none();
    if is_pixelwise
        && columns.stride > 1
        && (fills_lines(window) || columns.kernel <= columns.stride)
    {
        // Windows that share few inputs wait for memory, which serves long streams best.
        return cost / 2.0;
    }
    // A last tile that overlaps its neighbour computes some results twice.
    let pixels = width.flat.map_or(1, |flat| flat.pixels);
    for (outputs, size) in [
        (rows.output, tile.h),
        (columns.output.div_ceil(pixels), tile.w),
        (planes(window).1.div_ceil(path.lanes), tile.c),
    ] {
        cost *= outputs.next_multiple_of(size) as f64 / outputs as f64;
    }
    if path.stages_input || width.flat.is_some() || taps > 9 {
        return cost;
    }
    // Strided windows share few inputs, and a tile of one whole row reads them in the order of memory.
    if weights > 0 && path.lanes == 8 && tile.stride > 1 && [tile.h, tile.w] == [1, columns.output]
    {
        cost *= 0.8;
    }
    // Only small windows of floats wait for memory rather than for arithmetic.
    let reads_tensor = !copies(window, width);
    if window.dtype.is_float() && reads_tensor {
        let streamed = window.input().bytes() + window.output().bytes() > STREAMED && tile.w > 2;
        let crowded = is_crowded(window) && tile.h > 2;
        // A maximum of floats takes three instructions a step, and a gliding tile has the most steps.
        let slow_steps = tile.glides() && window.fold == Fold::Max;
        cost *= if streamed || crowded || slow_steps {
            1.5
        } else {
            1.0
        };
    }
    // The next vector shares this one's lines, and must find them still there.
    if path.lanes * path.dtype.bytes() < LINE
        && !is_pixelwise
        && window.block.is_none()
        && path.arithmetic != Arithmetic::Quantised
    {
        cost *= (fullest_set(window, tile, reads_tensor) as f64 / WAYS as f64).clamp(1.0, 3.0);
    }
    cost
}
