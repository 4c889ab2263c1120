//! Pooling and depthwise convolution as their definitions say, one tap at a time, in `f64`.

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

    // A run is the outputs in a row that read the same taps, each from a start of its own: the
    // channels of a pixel or, with channels first, the pixels of a row that meet no padding.
    let (mut inside, mut run, mut totals) = (Vec::new(), Vec::new(), Vec::new());
    let mut index = range.start;
    while index < range.end {
        let (image, within) = (index / (pixels * channels), index % (pixels * channels));
        let (pixel, channel) = match window.layout {
            Layout::Nchw => (within % pixels, within / pixels),
            _ => (within / channels, within % channels),
        };
        let (rows, across) = (axes[1].output, axes[2]);
        let at = [
            pixel / (rows * across.output),
            pixel / across.output % rows,
            pixel % across.output,
        ];
        let [zs, ys, xs] = [0, 1, 2].map(|i| positions(axes[i], at[i]));
        let padded = zs.clone().count() * ys.clone().count() * xs.clone().count();
        inside.clear();
        for (i, z) in zs.flatten() {
            for (j, y) in ys.clone().flatten() {
                let first = (i * axes[1].kernel + j) * across.kernel;
                inside.extend(
                    xs.clone()
                        .flatten()
                        .map(|(k, x)| (first + k, pixel_offset(z, y, x))),
                );
            }
        }
        let start = |channel| channel_offset(image, channel / window.multiplier());
        run.clear();
        if window.layout == Layout::Nchw {
            let last = xs.flatten().nth(across.kernel.saturating_sub(1));
            let room = last.and_then(|(_, x)| (across.input - 1 - x).checked_div(across.stride));
            let (more, start) = (
                room.unwrap_or(0).min(across.output - 1 - at[2]),
                start(channel),
            );
            run.extend((0..=more).map(|step| (start + step * across.stride, channel)));
        } else {
            run.extend((channel..channels).map(|channel| (start(channel), channel)));
        }
        run.truncate(range.end - index);
        index += run.len();

        let empty = if window.fold == Fold::Max {
            f64::NEG_INFINITY
        } else {
            0.0
        };
        totals.clear();
        totals.resize(run.len(), (empty, 0.0));
        for &(tap, offset) in &inside {
            let values = run
                .iter()
                .map(|&(start, channel)| (input[start + offset].widen(), channel));
            let values = totals.iter_mut().zip(values);
            match window.fold {
                Fold::Max => values.for_each(|((most, _), (x, _))| {
                    let greater = if x > *most { x } else { *most };
                    *most = if x.is_nan() { x } else { greater };
                }),
                Fold::Avg { .. } => values.for_each(|(total, (x, _))| add(total, x)),
                Fold::Depthwise(conv) => values.for_each(|(total, (x, channel))| {
                    add(
                        total,
                        (x - f64::from(conv.in_zero)) * taps[tap * channels + channel],
                    );
                }),
            }
        }
        to.extend(
            totals
                .iter()
                .zip(&run)
                .map(|(&(mut total), &(_, channel))| match window.fold {
                    Fold::Max => Expected::exactly(total.0),
                    Fold::Avg { count_include_pad } => {
                        let count = if count_include_pad {
                            padded
                        } else {
                            inside.len()
                        } as f64;
                        let (sum, magnitude) = total;
                        match T::DTYPE.is_float() {
                            true => Expected {
                                value: sum / count,
                                slack: TOLERANCE * magnitude / count,
                            },
                            false => Expected::exactly((sum / count).round_ties_even()),
                        }
                    }
                    Fold::Depthwise(conv) => {
                        add(&mut total, bias.get(channel).copied().unwrap_or(0.0));
                        convolved::<T>(conv, total, scales.get(channel))
                    }
                }),
        );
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

/// Adds a term to a sum, and to the sum of the terms' magnitudes.
fn add((sum, magnitude): &mut (f64, f64), term: f64) {
    *sum += term;
    *magnitude += term.abs();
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
