//! Lanes along the columns, for planes and for pixels of few channels.

use super::data_path::DataPath;
use super::tile::{Arithmetic, Tile, Unroll};
use crate::op::{Axis, Fold, Window};
use crate::{Dtype, Isa, Layout};

/// The most channels in a pixel. More fill a vector well enough by themselves.
const WIDEST_PIXEL: usize = 7;

/// What a vector's lanes run along.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Lanes {
    Channels,
    Columns,
}

impl Lanes {
    pub(super) const ALL: [Self; 2] = [Self::Channels, Self::Columns];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Channels => "channels",
            Self::Columns => "columns",
        }
    }
}

/// How a vector holds neighbouring pixels of one row.
#[derive(Clone, Copy, Debug)]
pub struct Flat {
    /// The elements of a pixel.
    pub pixel: usize,
    /// The most outputs in a vector, in pixels.
    pub pixels: usize,
}

impl Flat {
    /// Whether `window` has a choice of lanes at some extents.
    pub fn suits(window: &Window) -> bool {
        (window.layout == Layout::Nchw || window.channels <= WIDEST_PIXEL)
            && window.block.is_none()
            && window.axes.len() <= 2
    }

    /// Whether a convolution's `tile` reads the tensor itself, and not padded copies of its rows.
    pub fn reads_in_place(window: &Window, tile: &Tile) -> bool {
        let [_, rows, columns] = window.three_axes();
        let is_plain =
            |axis: Axis| (axis.kernel, axis.stride, axis.dilation) == (3, tile.stride, 1);
        (window.layout, window.dtype, tile.unroll) == (Layout::Nchw, Dtype::F32, Unroll::Column)
            && is_plain(rows)
            && is_plain(columns)
            && columns.before.max(columns.after) <= 1
    }

    /// Whether it is a maximum that compares bytes as they lie. All else is widened to `f32`.
    pub fn keeps_bytes(window: &Window) -> bool {
        let [_, rows, columns] = window.three_axes();
        (window.layout, window.fold) == (Layout::Nchw, Fold::Max)
            && !window.dtype.is_float()
            && rows.kernel.max(columns.kernel) <= 3
            && matches!(columns.stride, 1 | 2)
    }

    /// `None` where a row has few windows, or a vector would hold only one.
    pub fn new(window: &Window, isa: Isa) -> Option<Self> {
        let [_, _, columns] = window.three_axes();
        let pixel = match window.layout {
            Layout::Nchw => 1,
            _ if window.multiplier() == 1 => window.channels,
            _ => return None,
        };
        let room = isa.lanes() / pixel;
        let reach = (columns.kernel - 1).saturating_mul(columns.dilation);
        let pixels = match DataPath::new(window, isa).arithmetic {
            // Its windows are picked from two vectors of input.
            Arithmetic::Pool | Arithmetic::ByteSum => {
                let step = if columns.stride > 0 {
                    columns.stride
                } else {
                    columns.kernel
                };
                room.min(
                    (2 * isa.lanes() / pixel)
                        .saturating_sub(reach)
                        .div_ceil(step),
                )
            }
            Arithmetic::Wide => 0,
            // Scratch memory holds each row's padding, which must not dwarf the row.
            _ if reach.max(columns.before) > 2 * columns.input => 0,
            // Windows are computed at stride 1, and those in between are dropped.
            _ => room.div_ceil(columns.stride),
        };
        (Self::suits(window) && pixels > 1 && columns.output >= 4).then_some(Self { pixel, pixels })
    }
}
