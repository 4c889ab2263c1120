//! The geometry of dense convolution and matrix product.

use crate::epilogue::Epilogue;
use crate::rules::window::op::Axis;
use crate::{Dtype, Layout, Residual, TensorSpec};

/// A dense convolution. A matrix product is one with no spatial axes.
///
/// Each is a product of M pixels by K terms with K terms by N filters, for each group.
#[derive(Clone, Debug, PartialEq)]
pub struct Dense {
    /// The order of the axes.
    pub layout: Layout,
    /// The batch of a convolution, or every axis of a product but its last.
    pub leading: Vec<usize>,
    /// Up to three spatial axes, outermost first.
    pub axes: Vec<Axis>,
    /// The input channels of all groups.
    pub channels: usize,
    /// The output channels of all groups.
    pub filters: usize,
    /// How many shares the channels and the filters are cut into.
    pub groups: usize,
    /// Whether the weights stay the same from call to call.
    pub constant: bool,
    /// Whether a schedule may use Winograd's algorithm.
    pub winograd: bool,
    /// What follows the sums.
    pub epilogue: Epilogue,
}

impl Dense {
    /// The images of a convolution, or the rows of a product.
    pub fn batch(&self) -> usize {
        self.leading.iter().product()
    }

    /// Depth, rows and columns, with an extent of one for those that the workload lacks.
    pub fn three_axes(&self) -> [Axis; 3] {
        let mut axes = [Axis::identity(1); 3];
        axes[3 - self.axes.len()..].copy_from_slice(&self.axes);
        axes
    }

    /// M: the output's pixels.
    pub fn pixels(&self) -> usize {
        self.batch() * self.axes.iter().map(|axis| axis.output).product::<usize>()
    }

    /// The input's pixels.
    pub fn input_pixels(&self) -> usize {
        self.batch() * self.axes.iter().map(|axis| axis.input).product::<usize>()
    }

    /// The taps of a window.
    pub fn taps(&self) -> usize {
        self.axes.iter().map(|axis| axis.kernel).product()
    }

    /// The channels that one filter reads.
    pub fn group_channels(&self) -> usize {
        self.channels / self.groups
    }

    /// N: the filters of one group.
    pub fn group_filters(&self) -> usize {
        self.filters / self.groups
    }

    /// K: the terms of each sum.
    pub fn terms(&self) -> usize {
        self.taps() * self.group_channels()
    }

    /// Whether the last input is a residual.
    pub fn has_residual(&self) -> bool {
        self.epilogue.residual != Residual::None
    }

    pub(crate) fn weights(&self) -> TensorSpec {
        let kernel = self.axes.iter().map(|axis| axis.kernel);
        let shape = kernel.chain([self.group_channels(), self.filters]);
        TensorSpec::new(shape.collect(), Dtype::F32)
    }

    pub(crate) fn spec(&self, channels: usize, extent: impl Fn(&Axis) -> usize) -> TensorSpec {
        let mut shape = self.leading.clone();
        shape.extend(self.axes.iter().map(extent));
        let place = if self.layout == Layout::Nchw {
            1
        } else {
            shape.len()
        };
        shape.insert(place, channels);
        TensorSpec::new(shape, Dtype::F32)
    }
}
