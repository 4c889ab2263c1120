//! The geometry of pooling and depthwise convolution.

use std::ops::Range;

use crate::epilogue::Epilogue;
use crate::{Dtype, Layout, TensorSpec};

/// A window that slides over the spatial axes of each channel.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// What becomes of the elements in a window.
    pub fold: Fold,
    /// The type of the input and the output.
    pub dtype: Dtype,
    /// The order of the axes.
    pub layout: Layout,
    /// The number of images.
    pub batch: usize,
    /// The number of input channels.
    pub channels: usize,
    /// One to three spatial axes, outermost first.
    pub axes: Vec<Axis>,
    /// The rows, columns and channels of the blocks that the input is stored in.
    pub block: Option<[usize; 3]>,
    /// Whether this pools each whole plane of a plain input, whatever its extents. That is a reduction.
    pub global: bool,
}

/// What becomes of the elements in a window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fold {
    /// The largest.
    Max,
    /// The average.
    Avg {
        /// Whether padding counts in the divisor.
        count_include_pad: bool,
    },
    /// The weighted sum.
    Depthwise(Depthwise),
}

/// What a depthwise convolution has beyond its window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Depthwise {
    /// Output channels for each input channel.
    pub multiplier: usize,
    /// The activation and the clamp. There is no residual.
    pub epilogue: Epilogue,
    /// The input that stands for zero.
    pub in_zero: i32,
    /// The output that stands for zero.
    pub out_zero: i32,
}

/// One spatial axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The input's extent.
    pub input: usize,
    /// The output's extent.
    pub output: usize,
    /// The taps of a window; of the longest one where it is adaptive.
    pub kernel: usize,
    /// The step between windows; 0 where they are adaptive and have none.
    pub stride: usize,
    /// The step between taps.
    pub dilation: usize,
    /// The padding before the input.
    pub before: usize,
    /// The padding after the input.
    pub after: usize,
}

/// Where one output's window lies along one axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Taps {
    /// The position of tap 0, which may be in the padding.
    pub start: isize,
    /// The taps that land on the input.
    pub inside: Range<usize>,
    /// The number of taps on the input or its padding.
    pub padded: usize,
}

impl Axis {
    /// An axis along which the window is one element.
    pub fn identity(extent: usize) -> Self {
        Self {
            input: extent,
            output: extent,
            kernel: 1,
            stride: 1,
            dilation: 1,
            before: 0,
            after: 0,
        }
    }

    /// Adaptive windows, which are plain ones where `output` divides `input`.
    pub(crate) fn adaptive(input: usize, output: usize) -> Self {
        let (whole, rest) = (input / output, input % output);
        // A window touches one more element where it can start late enough within the first.
        let kernel = whole + usize::from(rest > 0) + usize::from(rest > gcd(input, output));
        let stride = if rest == 0 { whole } else { 0 };
        Self {
            output,
            kernel,
            stride,
            ..Self::identity(input)
        }
    }

    /// The window of output `at`.
    pub fn taps(&self, at: usize) -> Taps {
        if self.stride == 0 {
            let (input, output) = (self.input as u128, self.output as u128);
            let start = (at as u128 * input / output) as usize;
            let len = ((at as u128 + 1) * input).div_ceil(output) as usize - start;
            return Taps {
                start: start as isize,
                inside: 0..len,
                padded: len,
            };
        }
        let start = (at * self.stride) as isize - self.before as isize;
        let below = |end: usize| {
            let reach = (end as isize - start).max(0) as usize;
            reach.div_ceil(self.dilation).min(self.kernel)
        };
        Taps {
            start,
            inside: below(0)..below(self.input),
            padded: below(self.input + self.after),
        }
    }

    /// The first output whose window holds only padding.
    pub(crate) fn first_empty_window(&self) -> Option<usize> {
        // Dilated taps can step over a short input. Where they land repeats within `input` windows.
        let straddling = if self.dilation > self.input {
            self.input + 1
        } else {
            1
        };
        (0..straddling.min(self.output))
            .chain([self.output - 1])
            .find(|&at| self.taps(at).inside.is_empty())
    }
}

pub(crate) fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Window {
    /// Output channels for each input channel.
    pub fn multiplier(&self) -> usize {
        match self.fold {
            Fold::Depthwise(depthwise) => depthwise.multiplier,
            Fold::Max | Fold::Avg { .. } => 1,
        }
    }

    /// The number of output channels.
    pub fn out_channels(&self) -> usize {
        self.channels * self.multiplier()
    }

    /// The taps of the largest window.
    pub fn taps(&self) -> usize {
        self.axes.iter().map(|axis| axis.kernel).product()
    }

    /// What an average divides output `at` by, along one of its axes.
    pub fn divisor(&self, axis: &Axis, at: usize) -> Option<usize> {
        let Fold::Avg { count_include_pad } = self.fold else {
            return None;
        };
        let taps = axis.taps(at);
        Some(if count_include_pad {
            taps.padded
        } else {
            taps.inside.len()
        })
    }

    /// Depth, rows and columns, with an extent of one for those that the workload lacks.
    pub fn three_axes(&self) -> [Axis; 3] {
        let mut axes = [Axis::identity(1); 3];
        axes[3 - self.axes.len()..].copy_from_slice(&self.axes);
        axes
    }

    /// The shape of the input as it lies in memory.
    pub fn stored_shape(&self) -> Vec<usize> {
        let Some(block) = self.block else {
            return self.input().shape().to_vec();
        };
        let extents = [self.axes[0].input, self.axes[1].input, self.channels];
        let blocks = [0, 1, 2].map(|i| extents[i].div_ceil(block[i]));
        [&[self.batch][..], &blocks, &block].concat()
    }

    /// The weights of a convolution: the kernel's extents, then the output channels.
    pub fn weights(&self) -> Option<TensorSpec> {
        let dtype = if self.dtype.is_float() {
            self.dtype
        } else {
            Dtype::I8
        };
        let shape = self
            .axes
            .iter()
            .map(|axis| axis.kernel)
            .chain([self.out_channels()]);
        matches!(self.fold, Fold::Depthwise(_)).then(|| TensorSpec::new(shape.collect(), dtype))
    }

    pub(crate) fn input(&self) -> TensorSpec {
        self.spec(self.channels, |axis| axis.input)
    }

    pub(crate) fn output(&self) -> TensorSpec {
        self.spec(self.out_channels(), |axis| axis.output)
    }

    fn spec(&self, channels: usize, extent: impl Fn(&Axis) -> usize) -> TensorSpec {
        let mut shape = vec![self.batch];
        shape.extend(self.axes.iter().map(extent));
        shape.insert(
            if self.layout == Layout::Nchw {
                1
            } else {
                shape.len()
            },
            channels,
        );
        TensorSpec::new(shape, self.dtype)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_adaptive_kernel_is_the_longest_window() {
        for input in 1..40 {
            for output in 1..40 {
                let axis = Axis::adaptive(input, output);
                let longest = (0..output)
                    .map(|i| ((i + 1) * input).div_ceil(output) - i * input / output)
                    .max();
                assert_eq!(Some(axis.kernel), longest, "{input} to {output}");
            }
        }
    }

    #[test]
    fn every_empty_window_is_noticed() {
        for code in 0..4 * 4 * 3 * 7 * 9 * 9 {
            let mut rest: usize = code;
            let [input, kernel, stride, dilation, before, after] = [4, 4, 3, 7, 9, 9].map(|n| {
                let digit = rest % n;
                rest /= n;
                digit + 1
            });
            let (before, after) = (before - 1, after - 1);
            let Some(slack) = (input + before + after).checked_sub((kernel - 1) * dilation + 1)
            else {
                continue;
            };
            let axis = Axis {
                input,
                output: slack / stride + 1,
                kernel,
                stride,
                dilation,
                before,
                after,
            };
            let empty = (0..axis.output).any(|at| {
                (0..kernel)
                    .all(|tap| !(before..before + input).contains(&(at * stride + tap * dilation)))
            });
            assert_eq!(axis.first_empty_window().is_some(), empty, "{axis:?}");
        }
    }
}
