//! Pooling and depthwise convolution as their definitions say, one tap at a time, in `f64`.

use std::iter::repeat;
use std::ops::Range;

use kerntune_space::internal::WeightViews;
use kerntune_space::internal::op::{Axis, Depthwise, Fold, Window};
use kerntune_space::{Layout, View};

use crate::Element;
use crate::element::{to_f64, with_type};
use crate::reference::{Expected, Operands, Reference, TOLERANCE};
use crate::simd::on_widest;

impl Reference for Window {
    fn expect(&self, operands: &Operands<'_>, range: Range<usize>, to: &mut Vec<Expected>) {
        expect(self, operands.inputs[0], operands.weights, range, to);
    }
}

fn expect(
    window: &Window,
    input: View<'_>,
    weights: WeightViews<'_>,
    range: Range<usize>,
    to: &mut Vec<Expected>,
) {
    let constants = [weights.taps, weights.bias, weights.scales]
        .map(|given| given.map(to_f64).unwrap_or_default());
    let (geometry, mut run) = (Geometry::new(window), Run::default());
    let mut index = range.start;
    while index < range.end {
        geometry.place(&mut run, index, range.end - index);
        with_type!(window.dtype, |T| on_widest(
            #[inline(always)]
            || run.compute::<T>(window, bytemuck::cast_slice(input.bytes()), &constants, to)
        ));
        index += run.starts.len();
    }
}

/// Outputs in a row that read the same taps, each from a start of its own: the channels of a pixel
/// or, with channels first, the pixels of a row that meet no padding.
#[derive(Default)]
struct Run {
    /// The first output's channel.
    channel: usize,
    starts: Vec<usize>,
    /// The index of each tap that is on the input, and its offset from a start.
    inside: Vec<(usize, usize)>,
    /// The taps on the input or its padding.
    padded: usize,
    /// For each output: one tap's term, the result so far, and the sum of the terms' magnitudes.
    terms: Vec<f64>,
    totals: Vec<f64>,
    magnitudes: Vec<f64>,
}

/// An element's offset is the sum of its channel's and its pixel's.
struct Geometry<'a> {
    window: &'a Window,
    axes: [Axis; 3],
    stored: Vec<usize>,
    /// The offset in the first image of the input channel that each output channel reads.
    channels: Vec<usize>,
}

impl<'a> Geometry<'a> {
    fn new(window: &'a Window) -> Self {
        let pixels: usize = window.axes.iter().map(|axis| axis.input).product();
        let inputs = (0..window.out_channels()).map(|channel| channel / window.multiplier());
        let channels = inputs.map(|c| match (window.block, window.layout) {
            (Some([h, w, run]), _) => c / run * h * w * run + c % run,
            (None, Layout::Nchw) => c * pixels,
            (None, _) => c,
        });
        Self {
            window,
            axes: window.three_axes(),
            stored: window.stored_shape(),
            channels: channels.collect(),
        }
    }

    fn pixel(&self, z: usize, y: usize, x: usize) -> usize {
        let (stored, plain) = (
            &self.stored,
            (z * self.axes[1].input + y) * self.axes[2].input + x,
        );
        match (self.window.block, self.window.layout) {
            (Some([h, w, run]), _) => {
                (((y / h * stored[2] + x / w) * stored[3] * h + y % h) * w + x % w) * run
            }
            (None, Layout::Nchw) => plain,
            (None, _) => plain * self.window.channels,
        }
    }

    /// Makes `run` the longest one from output `index` on, of at most `most` outputs.
    fn place(&self, run: &mut Run, index: usize, most: usize) {
        let [depth, rows, columns] = self.axes;
        let (pixels, channels) = (
            depth.output * rows.output * columns.output,
            self.channels.len(),
        );
        let (image, within) = (index / (pixels * channels), index % (pixels * channels));
        let (pixel, channel) = match self.window.layout {
            Layout::Nchw => (within % pixels, within / pixels),
            _ => (within / channels, within % channels),
        };
        let at = [
            pixel / (rows.output * columns.output),
            pixel / columns.output % rows.output,
            pixel % columns.output,
        ];
        let [zs, ys, xs] = [0, 1, 2].map(|i| positions(self.axes[i], at[i]));
        run.channel = channel;
        run.padded = zs.clone().count() * ys.clone().count() * xs.clone().count();
        run.inside.clear();
        for (i, z) in zs.flatten() {
            for (j, y) in ys.clone().flatten() {
                let first = (i * rows.kernel + j) * columns.kernel;
                run.inside.extend(
                    xs.clone()
                        .flatten()
                        .map(|(k, x)| (first + k, self.pixel(z, y, x))),
                );
            }
        }
        let image = image * self.stored[1..].iter().product::<usize>();
        run.starts.clear();
        if self.window.layout == Layout::Nchw {
            let last = xs.flatten().nth(columns.kernel - 1);
            let room = last.and_then(|(_, x)| (columns.input - 1 - x).checked_div(columns.stride));
            let steps = 0..(room.unwrap_or(0) + 1)
                .min(columns.output - at[2])
                .min(most);
            run.starts
                .extend(steps.map(|step| image + self.channels[channel] + step * columns.stride));
        } else {
            run.starts.extend(
                self.channels[channel..]
                    .iter()
                    .take(most)
                    .map(|offset| image + offset),
            );
        }
    }
}

impl Run {
    /// Each step is a plain loop over slices, so that the compiler vectorises it.
    #[inline(always)]
    fn compute<T: Element>(
        &mut self,
        window: &Window,
        input: &[T],
        [weights, bias, scales]: &[Vec<f64>; 3],
        to: &mut Vec<Expected>,
    ) {
        let Self {
            channel,
            starts,
            inside,
            padded,
            terms,
            totals,
            magnitudes,
        } = self;
        let one_channel = window.layout == Layout::Nchw;
        let is_dense = starts.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        let empty = if window.fold == Fold::Max {
            f64::NEG_INFINITY
        } else {
            0.0
        };
        for (values, start) in [(&mut *totals, empty), (&mut *magnitudes, 0.0)] {
            values.clear();
            values.resize(starts.len(), start);
        }
        for &(tap, offset) in inside.iter() {
            terms.clear();
            if is_dense {
                terms.extend(
                    input[starts[0] + offset..][..starts.len()]
                        .iter()
                        .map(|x| x.widen()),
                );
            } else {
                terms.extend(starts.iter().map(|start| input[start + offset].widen()));
            }
            if let Fold::Depthwise(conv) = window.fold {
                let weights = &weights[tap * window.out_channels() + *channel..];
                let weigh =
                    |(x, weight): (&mut f64, &f64)| *x = (*x - f64::from(conv.in_zero)) * weight;
                match one_channel {
                    true => terms.iter_mut().zip(repeat(&weights[0])).for_each(weigh),
                    false => terms.iter_mut().zip(weights).for_each(weigh),
                }
            }
            let pairs = totals.iter_mut().zip(&*terms);
            if window.fold == Fold::Max {
                pairs.for_each(|(most, &x)| {
                    *most = if (x > *most) | x.is_nan() { x } else { *most }
                });
                continue;
            }
            pairs.for_each(|(sum, term)| *sum += term);
            if T::DTYPE.is_float() {
                magnitudes
                    .iter_mut()
                    .zip(&*terms)
                    .for_each(|(sum, term)| *sum += term.abs());
            }
        }
        let results = totals.iter().zip(&*magnitudes).enumerate();
        to.extend(results.map(|(i, (&total, &magnitude))| match window.fold {
            Fold::Max => Expected::exactly(total),
            Fold::Avg { count_include_pad } => {
                let count = if count_include_pad {
                    *padded
                } else {
                    inside.len()
                } as f64;
                match T::DTYPE.is_float() {
                    true => Expected {
                        value: total / count,
                        slack: TOLERANCE * magnitude / count,
                    },
                    false => Expected::exactly((total / count).round_ties_even()),
                }
            }
            Fold::Depthwise(conv) => {
                let channel = *channel + if one_channel { 0 } else { i };
                let bias = bias.get(channel).copied().unwrap_or(0.0);
                convolved::<T>(
                    conv,
                    (total + bias, magnitude + bias.abs()),
                    scales.get(channel),
                )
            }
        }));
    }
}

/// Each tap of output `at` that is on the input or its padding: with its position, or `None` for padding.
fn positions(axis: Axis, at: usize) -> impl Iterator<Item = Option<(usize, usize)>> + Clone {
    let (start, taps) = match axis.stride {
        0 => (
            at * axis.input / axis.output,
            ((at + 1) * axis.input).div_ceil(axis.output) - at * axis.input / axis.output,
        ),
        stride => (at * stride, axis.kernel),
    };
    (0..taps)
        .map(move |tap| (tap, start + tap * axis.dilation))
        .filter(move |&(_, padded)| padded < axis.before + axis.input + axis.after)
        .map(move |(tap, padded)| {
            padded
                .checked_sub(axis.before)
                .filter(|&at| at < axis.input)
                .map(|at| (tap, at))
        })
}

#[inline(always)]
fn convolved<T: Element>(
    conv: Depthwise,
    (sum, magnitude): (f64, f64),
    scale: Option<&f64>,
) -> Expected {
    let clamped = |x: f64| {
        conv.epilogue
            .clamp
            .map_or(x, |(low, high)| x.clamp(low.into(), high.into()))
    };
    match scale {
        None => {
            let sum = Expected {
                value: sum,
                slack: TOLERANCE * magnitude,
            };
            let Expected { value, slack } = sum.activated(conv.epilogue.activation);
            Expected {
                value: clamped(value),
                slack,
            }
        }
        Some(&scale) => {
            let rounded = f64::from((sum as f32 * scale as f32).round_ties_even());
            Expected::exactly(T::narrow(clamped(rounded + f64::from(conv.out_zero))).widen())
        }
    }
}
