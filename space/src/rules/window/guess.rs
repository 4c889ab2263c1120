//! The choices that a window's default schedule makes without timing anything.

use super::data_path::{fills_lines, planes};
use super::tile::{Arithmetic, Tile, Unroll};
use super::width::Width;
use crate::Layout;
use crate::op::Window;

/// Beyond so many bytes, tensors stream from the last cache, which serves narrow tiles best.
const STREAMED: usize = 1 << 20;
/// Pixels that are a multiple of so many bytes apart crowd into few sets of the first cache.
const CROWDED: usize = 1024;
/// What a turn of a loop costs beside its arithmetic.
const TURN: usize = 12;

/// Lanes along the columns where the channels are few or the windows cheap, and else the first.
pub(super) fn width<'a>(window: &Window, widths: &'a [Width]) -> &'a Width {
    let (first, [_, rows, columns]) = (&widths[0], window.three_axes());
    if let Some(flat) = widths.last().filter(|last| last.flat.is_some()) {
        let few = planes(window).1 < first.path.lanes || window.layout == Layout::Nhwc;
        // Transposing costs the same for any window, and lanes along the columns more for each tap.
        let cheap = match first.path.arithmetic {
            Arithmetic::Pool => columns.stride != 1 && columns.input >= 24,
            _ => rows.input == 1 && columns.stride == 1 && columns.output >= 128,
        };
        return if few || cheap && window.taps() <= 9 && flat.bits == 512 {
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

/// A store that crosses into a line which is not in the first cache holds up all later ones.
pub(super) fn prefetches(window: &Window) -> bool {
    let dense = window.axes.iter().all(|axis| axis.stride == 1);
    window.dtype.is_float() && dense && window.taps() <= 9 && !fills_lines(window)
}

/// A guess at the instructions that a tile spends on each vector of results.
fn cost(window: &Window, width: &Width, tile: &Tile) -> f64 {
    let ([_, rows, columns], path) = (window.three_axes(), width.path);
    let (taps, results) = (window.taps(), tile.h * tile.w * tile.c);
    let lines = |kernel: usize, outputs: usize| {
        let inputs = (outputs - 1) * tile.stride + kernel;
        (taps / kernel * inputs * tile.c, 1 + taps / kernel)
    };
    let (loads, turns) = match tile.unroll {
        Unroll::Window => (tile.inputs(tile.h) * tile.inputs(tile.w), 1),
        Unroll::Row => lines(columns.kernel, tile.w),
        Unroll::Column => lines(rows.kernel, tile.h),
        Unroll::None => (taps * results, 1 + taps),
    };
    let weights = if path.arithmetic == Arithmetic::Pool {
        0
    } else {
        taps * tile.c
    };
    let mut cost = taps as f64 + (2 * loads + weights + TURN * turns) as f64 / results as f64;
    // A last tile that overlaps its neighbour computes some results twice.
    let pixels = width.flat.map_or(1, |flat| flat.pixels);
    for (outputs, size) in [
        (rows.output, tile.h),
        (columns.output.div_ceil(pixels), tile.w),
        (planes(window).1.div_ceil(path.lanes), tile.c),
    ] {
        cost *= outputs.next_multiple_of(size) as f64 / outputs as f64;
    }
    // Only small windows of floats wait for memory rather than for arithmetic.
    if window.dtype.is_float() && !path.stages_input && width.flat.is_none() && taps <= 9 {
        let streamed = window.input().bytes() + window.output().bytes() > STREAMED && tile.w > 2;
        let crowded =
            (window.channels * window.dtype.bytes()).is_multiple_of(CROWDED) && tile.h > 2;
        cost *= if streamed || crowded { 1.5 } else { 1.0 };
    }
    cost
}
