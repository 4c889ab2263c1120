//! Pooling and depthwise convolution as their definitions say, one output at a time, in `f64`.

use std::ops::Range;

use kerntune_space::Layout;
use kerntune_space::op::{Axis, Depthwise, Fold, Window};

use crate::element::{Elements, with_type};
use crate::trial::{Expected, TOLERANCE};
use crate::{Element, Weights};

/// Appends the outputs in `range`.
pub(crate) fn expect(
    window: &Window,
    input: Elements<'_>,
    weights: Weights<'_>,
    range: Range<usize>,
    to: &mut Vec<Expected>,
) {
    with_type!(window.dtype, |T| outputs::<T>(
        window,
        bytemuck::cast_slice(input.bytes),
        weights,
        range,
        to
    ));
}

fn outputs<T: Element>(
    window: &Window,
    input: &[T],
    weights: Weights<'_>,
    range: Range<usize>,
    to: &mut Vec<Expected>,
) {
    let (axes, channels, stored) = (
        window.three_axes(),
        window.out_channels(),
        window.stored_shape(),
    );
    let [taps, bias, scales] = [weights.taps, weights.bias, weights.scales]
        .map(|given| given.map(Elements::to_f64).unwrap_or_default());
    let pixels: usize = axes.iter().map(|axis| axis.output).product();
    let in_pixels: usize = axes.iter().map(|axis| axis.input).product();
    // An element's offset is the sum of its channel's and its pixel's.
    let channel_offset = |image: usize, c: usize| match (window.block, window.layout) {
        (Some([h, w, run]), _) => {
            (image * stored[1] * stored[2] * stored[3] + c / run) * h * w * run + c % run
        }
        (None, Layout::Nchw) => (image * window.channels + c) * in_pixels,
        (None, _) => image * in_pixels * window.channels + c,
    };
    let pixel_offset = |z: usize, y: usize, x: usize| match (window.block, window.layout) {
        (Some([h, w, run]), _) => {
            (((y / h * stored[2] + x / w) * stored[3] * h + y % h) * w + x % w) * run
        }
        (None, Layout::Nchw) => (z * axes[1].input + y) * axes[2].input + x,
        (None, _) => ((z * axes[1].input + y) * axes[2].input + x) * window.channels,
    };

    let (mut current, mut padded, mut inside) = (usize::MAX, 0, Vec::new());
    for index in range {
        let (image, within) = (index / (pixels * channels), index % (pixels * channels));
        let (pixel, channel) = match window.layout {
            Layout::Nchw => (within % pixels, within / pixels),
            _ => (within / channels, within % channels),
        };
        if pixel != current {
            current = pixel;
            let (rows, columns) = (axes[1].output, axes[2].output);
            let at = [
                pixel / (rows * columns),
                pixel / columns % rows,
                pixel % columns,
            ];
            let [zs, ys, xs] = [0, 1, 2].map(|i| positions(axes[i], at[i]));
            padded = zs.clone().count() * ys.clone().count() * xs.clone().count();
            inside.clear();
            for (i, z) in zs.flatten() {
                for (j, y) in ys.clone().flatten() {
                    let first = (i * axes[1].kernel + j) * axes[2].kernel;
                    inside.extend(
                        xs.clone()
                            .flatten()
                            .map(|(k, x)| (first + k, pixel_offset(z, y, x))),
                    );
                }
            }
        }
        let start = channel_offset(image, channel / window.multiplier());
        let values = inside
            .iter()
            .map(|&(tap, offset)| (tap, input[start + offset].widen()));
        to.push(match window.fold {
            Fold::Max => Expected::exactly(values.fold(f64::NEG_INFINITY, |most, (_, x)| {
                if x > most || x.is_nan() { x } else { most }
            })),
            Fold::Avg { count_include_pad } => {
                let count = if count_include_pad {
                    padded
                } else {
                    inside.len()
                } as f64;
                let (sum, magnitude) = total(values.map(|(_, x)| x));
                match T::DTYPE.is_float() {
                    true => Expected {
                        value: sum / count,
                        slack: TOLERANCE * magnitude / count,
                    },
                    false => Expected::exactly((sum / count).round_ties_even()),
                }
            }
            Fold::Depthwise(conv) => {
                let products = values
                    .map(|(tap, x)| (x - f64::from(conv.in_zero)) * taps[tap * channels + channel]);
                convolved::<T>(
                    conv,
                    total(products.chain(bias.get(channel).copied())),
                    scales.get(channel),
                )
            }
        });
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

/// The sum of the terms, and of their magnitudes.
fn total(terms: impl Iterator<Item = f64>) -> (f64, f64) {
    terms.fold((0.0, 0.0), |(sum, magnitude), term| {
        (sum + term, magnitude + term.abs())
    })
}

fn convolved<T: Element>(
    conv: Depthwise,
    (sum, magnitude): (f64, f64),
    scale: Option<&f64>,
) -> Expected {
    let clamped = |x: f64| {
        conv.clamp
            .map_or(x, |(low, high)| x.clamp(low.into(), high.into()))
    };
    match scale {
        None => Expected {
            value: clamped(sum),
            slack: TOLERANCE * magnitude,
        },
        Some(&scale) => {
            let rounded = f64::from((sum as f32 * scale as f32).round_ties_even());
            Expected::exactly(T::narrow(clamped(rounded + f64::from(conv.out_zero))).widen())
        }
    }
}
