//! Where Winograd's algorithm applies, and the size of its tiles.

use super::op::Dense;
use crate::rules::window::op::Axis;

/// The outputs along an axis that a tile may have.
pub(super) const OUTPUTS: std::ops::RangeInclusive<usize> = 2..=6;
/// The most inputs of a tile along an axis, at a stride of 2. At 1, that many points would lose too many digits.
pub const MOST_POINTS: usize = 9;
/// With fewer channels or filters, the transforms cost more than they save.
const FEWEST_CHANNELS: usize = 8;

/// F(`outputs`, `kernel`), along one spatial axis or along both.
///
/// At a stride of 2, the even inputs meet the two outer taps in F(`outputs`, 2), and the odd ones the middle tap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Winograd {
    /// The outputs of a tile along each such axis.
    pub outputs: usize,
    /// The taps along each.
    pub kernel: usize,
    /// The step between windows along each: 1, or 2 for a 3 × 3 kernel.
    pub stride: usize,
    /// Whether the rows are one, and whether the columns are.
    pub along: [bool; 2],
}

impl Winograd {
    /// The algorithm with this many outputs, if it can compute `dense`.
    pub fn new(dense: &Dense, outputs: usize) -> Option<Self> {
        let [depth, rows, columns] = dense.three_axes();
        let (kernel, stride) = (rows.kernel.max(columns.kernel), columns.stride);
        let winograd = Self {
            outputs,
            kernel,
            stride,
            along: [rows.kernel > 1, columns.kernel > 1],
        };
        let suits = |axis: Axis| {
            axis.stride == if axis.kernel == 1 { 1 } else { stride }
                && (axis.kernel == 1 || axis.kernel == kernel && axis.dilation == 1)
                && axis.before.max(axis.after) < axis.kernel
        };
        let applies = dense.winograd
            && dense.groups == 1
            && dense.channels.min(dense.filters) >= FEWEST_CHANNELS
            && [3, 5, 7].contains(&kernel)
            && (stride == 1 || stride == 2 && kernel == 3 && winograd.along == [true; 2])
            && winograd.points() < MOST_POINTS + stride - 1
            && depth.kernel == 1
            && [depth, rows, columns].into_iter().all(suits);
        applies.then_some(winograd)
    }

    /// The inputs of a tile along each transformed axis.
    pub fn points(self) -> usize {
        (self.outputs - 1) * self.stride + self.kernel
    }

    /// The products that a tile takes for each channel and filter.
    pub fn positions(self) -> usize {
        self.along
            .map(|along| if along { self.points() } else { 1 })
            .iter()
            .product()
    }

    /// The rows and columns of a tile's outputs.
    pub fn extents(self) -> [usize; 2] {
        self.along.map(|along| if along { self.outputs } else { 1 })
    }

    /// How many planes there are, and how many tiles down and across each.
    pub fn tiles(self, dense: &Dense) -> [usize; 3] {
        let ([depth, rows, columns], [height, width]) = (dense.three_axes(), self.extents());
        [
            dense.batch() * depth.output,
            rows.output.div_ceil(height),
            columns.output.div_ceil(width),
        ]
    }
}
