//! The compute type, lanes and staging. They depend only on the workload and the instruction set.

use std::ops::Range;

use super::tile::{Arithmetic, LONG, Tile, Unroll};
use crate::op::{Axis, Fold, Window};
use crate::{Dtype, Isa, Layout};

/// The bytes in a cache line.
const LINE: usize = 64;
/// Above this many taps, an average is summed in `f64`.
const MOST_F32_TAPS: usize = 4096;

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
        let shortest_run = match window.block {
            Some([_, _, block]) => (channels - 1) % block + 1,
            None => channels,
        };
        let (arithmetic, dtype, lanes) = match window.fold {
            Fold::Depthwise(_) if bytes => (Arithmetic::Quantised, window.dtype, isa.lanes()),
            Fold::Depthwise(_) => (Arithmetic::Conv, Dtype::F32, isa.lanes()),
            Fold::Max if bytes && channels_last && shortest_run >= 4 * isa.lanes() => {
                (Arithmetic::Pool, window.dtype, 4 * isa.lanes())
            }
            Fold::Avg { .. } if window.taps() > MOST_F32_TAPS => {
                (Arithmetic::Wide, Dtype::F32, isa.lanes())
            }
            Fold::Max | Fold::Avg { .. } => (Arithmetic::Pool, Dtype::F32, isa.lanes()),
        };
        let partial = shortest_run < lanes;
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

    /// The output channels of each vector. The last of a run overlaps its neighbour, so as to be full.
    pub fn vectors(&self, window: &Window) -> Vec<Range<usize>> {
        let channels = planes(window).1;
        let run = window.block.map_or(channels, |[_, _, block]| block);
        let runs = (0..channels)
            .step_by(run)
            .map(|start| start..channels.min(start + run));
        runs.flat_map(|run| {
            let last = run.end.saturating_sub(self.lanes).max(run.start);
            let starts = run
                .clone()
                .step_by(self.lanes)
                .map(move |start| start.min(last));
            starts.map(move |start| start..run.end.min(start + self.lanes))
        })
        .collect()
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
