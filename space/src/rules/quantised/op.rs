//! What an 8-bit convolution or product computes.

use crate::op::{Axis, Fold, Window};
use crate::rules::dense::Dense;
use crate::{Dtype, Isa, Layout};

/// The most terms in a sum. So many products of an input and a weight fit 32 bits.
pub const MOST_TERMS: usize = 1 << 16;

/// AVX2 multiplies bytes where at most one pair in so many weights could saturate. Making up for one takes about
/// as long as that saves on them.
pub const WEIGHTS_FOR_EACH_EXCESS: usize = 768;

/// A dense layer whose products are of bytes, and whose sums are exact.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantised {
    /// The geometry, and what follows the scales.
    pub dense: Dense,
    /// The input's type: a byte, or `f32` where each call quantises it to `u8`.
    pub input: Dtype,
    /// The output's type: a byte, `i32` or `f32`.
    pub output: Dtype,
    /// The input that stands for zero.
    pub in_zero: i32,
    /// The output that stands for zero.
    pub out_zero: i32,
}

impl Quantised {
    /// The same layer as an 8-bit depthwise convolution, if the kernel for those runs it on `isa`.
    pub fn of_depthwise(window: &Window, isa: Isa) -> Option<Self> {
        let Fold::Depthwise(conv) = window.fold else {
            return None;
        };
        let layer = Self {
            dense: Dense {
                layout: window.layout,
                leading: vec![window.batch],
                axes: window.axes.clone(),
                channels: window.channels,
                filters: window.out_channels(),
                groups: window.channels,
                constant: true,
                winograd: false,
                epilogue: conv.epilogue,
            },
            input: window.dtype,
            output: window.dtype,
            in_zero: conv.in_zero,
            out_zero: conv.out_zero,
        };
        let is_plain = !window.dtype.is_float() && window.layout == Layout::Nhwc;
        (is_plain && layer.is_depthwise(isa)).then_some(layer)
    }

    /// Whether each call finds its input's scale and zero point.
    pub fn is_dynamic(&self) -> bool {
        self.input == Dtype::F32
    }

    /// Whether each filter reads a channel of its own, in one plane, and those fill a vector.
    pub fn is_depthwise(&self, isa: Isa) -> bool {
        let (dense, [depth, ..]) = (&self.dense, self.dense.three_axes());
        !dense.axes.is_empty()
            && dense.groups == dense.channels
            && dense.groups == dense.filters
            && dense.channels >= isa.lanes()
            && depth == Axis::identity(depth.input)
    }

    /// Whether Winograd's algorithm can compute it on `isa`.
    pub fn suits_winograd(&self, isa: Isa) -> bool {
        let (dense, [depth, rows, columns]) = (&self.dense, self.dense.three_axes());
        let suits = |axis: Axis| (axis.kernel, axis.stride, axis.dilation) == (3, 1, 1);
        dense.winograd
            && dense.groups == 1
            && dense.channels >= 2 * isa.lanes()
            && depth == Axis::identity(depth.input)
            && suits(rows)
            && suits(columns)
    }
}
