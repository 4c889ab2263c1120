//! The keys of pooling and depthwise convolution.

use crate::op::{Axis, Depthwise, Epilogue, Fold, Window};
use crate::rules::rule::Rule;
use crate::workload::keys::{Keys, Role, check_size};
use crate::workload::line::join;
use crate::{Activation, Dtype, Layout, WorkloadError};

/// The largest step between a window's taps.
pub const MAX_DILATION: usize = 1 << 16;
/// Another kernel or stride means other register tiles, so it counts for more than another extent.
const WINDOW_WEIGHT: f64 = 4.0;

pub(crate) const RULES: &[Rule<Window>] = &[
    DEPTHWISE_CONV,
    POOL_MAX,
    POOL_AVG,
    ADAPTIVE_POOL_MAX,
    ADAPTIVE_POOL_AVG,
];

const DEPTHWISE_CONV: Rule<Window> = Rule {
    name: "depthwise_conv",
    version: 1,
    keys: &[
        "shape",
        "dtype",
        "layout",
        "kernel",
        "stride",
        "dilation",
        "pad",
        "multiplier",
        "activation",
        "clamp",
        "in_zero",
        "out_zero",
    ],
    read: depthwise,
};

const POOL_MAX: Rule<Window> = Rule {
    name: "pool_max",
    version: 1,
    keys: &[
        "shape", "dtype", "layout", "block", "kernel", "stride", "dilation", "pad", "ceil",
    ],
    read: |keys| finish(pool(keys)?),
};

const POOL_AVG: Rule<Window> = Rule {
    name: "pool_avg",
    version: 1,
    keys: &[
        "shape",
        "dtype",
        "layout",
        "block",
        "kernel",
        "stride",
        "dilation",
        "pad",
        "ceil",
        "count_include_pad",
    ],
    read: |keys| {
        let window = pool(keys)?;
        let count_include_pad = keys.choice("count_include_pad", &[false, true], Role::Neutral)?;
        finish(Window {
            fold: Fold::Avg { count_include_pad },
            ..window
        })
    },
};

const ADAPTIVE_POOL_MAX: Rule<Window> = Rule {
    name: "adaptive_pool_max",
    version: 1,
    keys: &["shape", "dtype", "layout", "block", "out"],
    read: |keys| adaptive(keys, Fold::Max),
};

const ADAPTIVE_POOL_AVG: Rule<Window> = Rule {
    name: "adaptive_pool_avg",
    read: |keys| {
        adaptive(
            keys,
            Fold::Avg {
                count_include_pad: false,
            },
        )
    },
    ..ADAPTIVE_POOL_MAX
};

/// Reads the keys that describe the input, as a window of one element.
fn input(keys: &mut Keys<'_>) -> Result<Window, WorkloadError> {
    let dtype = keys.dtype()?;
    let layout = keys.choice("layout", &[Layout::Nhwc, Layout::Nchw], Role::Kind)?;
    let mut shape = keys.shape()?;
    if !(3..=5).contains(&shape.len()) {
        return Err(keys.refuse(
            "shape",
            "expected the batch, the channels and one to three spatial axes, as in 1x56x56x32",
        ));
    }
    let channels = shape.remove(if layout == Layout::Nchw {
        1
    } else {
        shape.len() - 1
    });
    let axes: Vec<Axis> = shape[1..]
        .iter()
        .map(|&extent| Axis::identity(extent))
        .collect();
    let block = match keys.counts("block", 1)?.as_deref() {
        None => None,
        Some(&[rows, columns, channels]) if layout == Layout::Nhwc && axes.len() == 2 => {
            keys.keep("block", join(&[rows, columns, channels], "x"), Role::Kind);
            Some([rows, columns, channels])
        }
        Some(_) => {
            return Err(keys.refuse(
                "block",
                "expected HxWxC, on an nhwc shape with two spatial axes",
            ));
        }
    };
    Ok(Window {
        fold: Fold::Max,
        dtype,
        layout,
        batch: shape[0],
        channels,
        axes,
        block,
        global: false,
    })
}

pub(crate) fn sliding(keys: &mut Keys<'_>) -> Result<Window, WorkloadError> {
    let mut window = input(keys)?;
    let rank = window.axes.len();
    let kernel = keys.per_axis("kernel", rank, None, WINDOW_WEIGHT)?;
    let stride = keys.per_axis("stride", rank, Some(1), WINDOW_WEIGHT)?;
    let dilation = keys.per_axis("dilation", rank, Some(1), 1.0)?;
    if dilation.iter().any(|&dilation| dilation > MAX_DILATION) {
        return Err(keys.refuse(
            "dilation",
            format!("too large: the limit is {MAX_DILATION}"),
        ));
    }
    check_size("kernel", &kernel)?;
    let pads = keys.padding(rank)?;
    let ceil = keys.choice("ceil", &[false, true], Role::Size)?;
    for (i, axis) in window.axes.iter_mut().enumerate() {
        let (input, before, after) = (axis.input, pads[i], pads[rank + i]);
        let span = (kernel[i] - 1).saturating_mul(dilation[i]) + 1;
        let rounding = if ceil { stride[i] - 1 } else { 0 };
        let mut output = (input + before + after + rounding)
            .checked_sub(span)
            .map_or(0, |slack| slack / stride[i] + 1);
        if ceil && output > 0 && (output - 1) * stride[i] >= input + before {
            output -= 1;
        }
        if output == 0 {
            return Err(WorkloadError::invalid(format!(
                "the kernel of {} spans {span} elements, more than the extent of {input} and its padding of {} along spatial axis {i}",
                kernel[i],
                before + after
            )));
        }
        // Somewhere in a range, the last window hangs over as far as `ceil` lets it.
        let after = if keys.is_range() {
            after + rounding
        } else {
            after
        };
        *axis = Axis {
            input,
            output,
            kernel: kernel[i],
            stride: stride[i],
            dilation: dilation[i],
            before,
            after,
        };
    }
    Ok(window)
}

fn pool(keys: &mut Keys<'_>) -> Result<Window, WorkloadError> {
    let window = sliding(keys)?;
    for (i, axis) in window.axes.iter().enumerate() {
        if let Some(at) = axis.first_empty_window() {
            return Err(keys.refuse(
                "pad",
                format!(
                    "window {at} along spatial axis {i} holds only padding, and no input element"
                ),
            ));
        }
    }
    Ok(window)
}

fn adaptive(keys: &mut Keys<'_>, fold: Fold) -> Result<Window, WorkloadError> {
    let mut window = input(keys)?;
    let out = keys.per_axis("out", window.axes.len(), None, WINDOW_WEIGHT)?;
    for (axis, output) in window.axes.iter_mut().zip(out) {
        *axis = Axis::adaptive(axis.input, output);
        // Windows that are regular at one end of a range are not throughout it.
        if keys.is_range() {
            axis.stride = 0;
        }
    }
    let global = window.block.is_none() && window.axes.iter().all(|axis| axis.output == 1);
    if global {
        keys.set_apart("out");
    }
    finish(Window {
        fold,
        global,
        ..window
    })
}

fn depthwise(keys: &mut Keys<'_>) -> Result<Window, WorkloadError> {
    let window = sliding(keys)?;
    let multiplier = keys.per_axis("multiplier", 1, Some(1), WINDOW_WEIGHT)?[0];
    check_size("weights", &[window.taps(), window.channels, multiplier])?;
    let activation = keys.choice("activation", &Activation::ALL, Role::Size)?;
    if activation != Activation::None && !window.dtype.is_float() {
        return Err(keys.refuse(
            "activation",
            "only float types have one; `clamp` bounds an 8-bit output",
        ));
    }
    let epilogue = Epilogue {
        activation,
        clamp: clamp(keys, window.dtype)?,
        ..Epilogue::default()
    };
    let in_zero = zero_point(keys, "in_zero", window.dtype)?;
    let out_zero = zero_point(keys, "out_zero", window.dtype)?;
    finish(Window {
        fold: Fold::Depthwise(Depthwise {
            multiplier,
            epilogue,
            in_zero,
            out_zero,
        }),
        ..window
    })
}

/// The least and the greatest output.
pub(crate) fn clamp(
    keys: &mut Keys<'_>,
    dtype: Dtype,
) -> Result<Option<(f32, f32)>, WorkloadError> {
    Ok(match keys.decimals("clamp")?.as_deref() {
        None | Some(&[f32::NEG_INFINITY, f32::INFINITY]) => None,
        Some(&[low, high]) if low <= high => {
            if !dtype.is_float() && (low.floor() != low || high.floor() != high) {
                return Err(keys.refuse(
                    "clamp",
                    "the bounds of an 8-bit output are whole numbers, in its own units",
                ));
            }
            keys.keep("clamp", join(&[low, high], ","), Role::Neutral);
            Some((low, high))
        }
        Some(_) => {
            return Err(keys.refuse(
                "clamp",
                "expected LOW,HIGH with the smaller first, as in 0,6 or 0,inf",
            ));
        }
    })
}

pub(crate) fn zero_point(
    keys: &mut Keys<'_>,
    key: &str,
    dtype: Dtype,
) -> Result<i32, WorkloadError> {
    let (range, cause) = match dtype {
        Dtype::I8 => (-128..=127, "expected a whole number from -128 to 127"),
        Dtype::U8 => (0..=255, "expected a whole number from 0 to 255"),
        _ => (0..=0, "only i8 and u8 have a zero point"),
    };
    match keys.text(key).map_or(Ok(0), str::parse) {
        Ok(0) => Ok(0),
        Ok(zero) if range.contains(&zero) => {
            keys.keep(key, zero.to_string(), Role::Neutral);
            Ok(zero)
        }
        _ => Err(keys.refuse(key, cause)),
    }
}

fn finish(window: Window) -> Result<Window, WorkloadError> {
    check_size("blocked input", &window.stored_shape())?;
    check_size("output", window.output().shape())?;
    Ok(window)
}
