//! The compute type, lanes and staging. They depend only on the workload and the instruction set.

use std::ops::Range;

use super::tile::{Arithmetic, LONG, Tile, Unroll};
use crate::op::{Axis, Fold, Window};
use crate::{Dtype, Isa, Layout};

/// The bytes in a cache line.
pub(super) const LINE: usize = 64;
/// Above this many taps, an average is summed in `f64`.
const MOST_F32_TAPS: usize = 4096;
/// So many bytes of either sign sum to an `i16`.
const MOST_I16_TAPS: usize = 128;
/// Pixels that are a multiple of so many bytes apart crowd into few sets of the first cache.
const CROWDED: usize = 1024;

/// How tensors reach the tiles, which read and write whole vectors of neighbouring channels.
#[derive(Clone, Copy, Debug)]
pub struct DataPath {
    /// What the tiles compute with.
    pub arithmetic: Arithmetic,
    /// The type of the elements that the tiles read and write.
    pub dtype: Dtype,
    /// The channels in a vector.
    pub lanes: usize,
    /// Whether each block of the input is first rearranged into scratch memory.
    pub stages_input: bool,
    /// Whether each block of the output is written to scratch memory first.
    pub stages_output: bool,
    /// Whether some vector has fewer channels than lanes.
    pub partial: bool,
}

impl DataPath {
    /// The data path of `window` on `isa`.
    pub fn new(window: &Window, isa: Isa) -> Self {
        let bytes = !window.dtype.is_float();
        let channels_last = window.layout == Layout::Nhwc;
        let channels = planes(window).1;
        let run = window
            .block
            .map_or(channels, |[_, _, run]| run.min(channels));
        let fills_bytes = bytes && run >= 4 * isa.lanes();
        let (arithmetic, dtype, lanes) = match window.fold {
            Fold::Depthwise(_) if bytes => (Arithmetic::Quantised, window.dtype, isa.lanes()),
            Fold::Depthwise(_) => (Arithmetic::Conv, Dtype::F32, isa.lanes()),
            Fold::Max if fills_bytes => (Arithmetic::Pool, window.dtype, 4 * isa.lanes()),
            Fold::Avg { .. } if fills_bytes && window.taps() <= MOST_I16_TAPS => {
                (Arithmetic::ByteSum, window.dtype, 4 * isa.lanes())
            }
            Fold::Avg { .. } if window.taps() > MOST_F32_TAPS => {
                (Arithmetic::Wide, Dtype::F32, isa.lanes())
            }
            Fold::Max | Fold::Avg { .. } => (Arithmetic::Pool, Dtype::F32, isa.lanes()),
        };
        let partial = lanes == isa.lanes() && (channels - 1) % run + 1 < lanes;
        let stages_output = partial || !channels_last || dtype != window.dtype;
        let stages_input = stages_output || window.multiplier() > 1;
        Self {
            arithmetic,
            dtype,
            lanes,
            stages_input,
            stages_output,
            partial,
        }
    }

    /// Whether staging only moves the elements, so that a block keeps its type and has its channels last.
    pub fn only_moves(&self, window: &Window) -> bool {
        self.dtype == window.dtype && !self.partial && window.multiplier() == 1
    }

    /// Whether tiles that could read the tensor itself may do better on a copy of each block.
    pub fn is_crowded(&self, window: &Window) -> bool {
        !self.stages_input
            && self.arithmetic != Arithmetic::Quantised
            && window.block.is_none()
            && is_crowded(window)
            && window.taps() > 4
    }

    /// Whether the input's last block of channels is too short for a vector, which then starts before it.
    pub(super) fn reaches_back(&self, window: &Window) -> bool {
        let short = |[_, _, run]: [usize; 3]| (window.channels - 1) % run + 1 < self.lanes;
        !self.partial && window.block.is_some_and(short)
    }

    /// The output channels of each vector. The last of a run overlaps its neighbour, so as to be full.
    ///
    /// One that reaches back into an earlier run reads other data in those lanes. So it comes before
    /// its neighbour, which then writes their results again.
    pub fn vectors(&self, window: &Window) -> Vec<Range<usize>> {
        let channels = planes(window).1;
        let run = window.block.map_or(channels, |[_, _, block]| block);
        let runs = (0..channels)
            .step_by(run)
            .map(|start| start..channels.min(start + run));
        let vectors = runs.flat_map(|run| {
            let last = run.end.saturating_sub(self.lanes).max(run.start);
            let starts = run
                .clone()
                .step_by(self.lanes)
                .map(move |start| start.min(last));
            starts.map(move |start| start..run.end.min(start + self.lanes))
        });
        let mut vectors: Vec<_> = vectors.collect();
        if self.reaches_back(window) {
            vectors.pop();
            vectors.insert(vectors.len() - 1, channels - self.lanes..channels);
        }
        vectors
    }
}

/// The images, and the output channels of each. Channels-first pooling sees one image of all the planes.
pub fn planes(window: &Window) -> (usize, usize) {
    match (window.layout, window.fold) {
        (Layout::Nchw, Fold::Max | Fold::Avg { .. }) => (1, window.batch * window.channels),
        _ => (window.batch, window.out_channels()),
    }
}

/// Whether a pixel of the output is whole cache lines, so that no vector of it crosses into another.
pub(super) fn fills_lines(window: &Window) -> bool {
    (window.out_channels() * window.dtype.bytes()).is_multiple_of(LINE)
}

/// Whether the same channels of all pixels share a few sets of the first cache.
pub(super) fn is_crowded(window: &Window) -> bool {
    (window.channels * window.dtype.bytes()).is_multiple_of(CROWDED)
}

/// The distance between the outputs of an unrolled tile. With it, dilated windows share inputs as plain ones do.
pub fn pitch(axis: &Axis) -> usize {
    axis.dilation / crate::op::gcd(axis.stride, axis.dilation)
}

/// Whether `tile` knows these windows, given enough outputs.
pub(super) fn knows(tile: &Tile, [depth, rows, columns]: &[Axis; 3]) -> bool {
    let unrolls = |axis: &Axis| {
        let last = axis.taps(axis.output - 1);
        let overhang = axis.kernel - last.inside.end;
        let spelled = axis.kernel == tile.kernel
            && axis.before.max(axis.after) <= tile.margin() * axis.dilation
            && overhang <= tile.margin();
        axis.stride * pitch(axis) == tile.stride * axis.dilation
            && (spelled || tile.kernel == LONG && axis.kernel + 1 >= tile.h * tile.w)
    };
    match tile.unroll {
        Unroll::Window => {
            *depth == Axis::identity(depth.input) && unrolls(rows) && unrolls(columns)
        }
        Unroll::Row => unrolls(columns),
        Unroll::Column => unrolls(rows),
        Unroll::None => true,
    }
}

/// Whether the first of two passes can take `tile` too, turned to run down the rows.
pub fn serves_both_passes(tile: &Tile, axes @ [depth, rows, _]: &[Axis; 3]) -> bool {
    let turned = tile.turned();
    tile.kernel == LONG
        && depth.kernel == 1
        && knows(&turned, axes)
        && footprint(&turned, axes)[0] <= rows.output
}

/// The rows and columns of outputs that one tile reaches across.
pub fn footprint(tile: &Tile, [_, rows, columns]: &[Axis; 3]) -> [usize; 2] {
    let across = |outputs: usize, axis: &Axis| {
        if tile.unroll == Unroll::None || outputs == 1 {
            outputs
        } else {
            outputs * pitch(axis)
        }
    };
    [across(tile.h, rows), across(tile.w, columns)]
}
