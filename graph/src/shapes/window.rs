//! Convolution, pooling and resampling.

use super::call::Rule::{Many, One};
use super::call::{Call, NO_INPUT, Rules};
use super::tensor::{Int, Known, Tensor};
use crate::element::ElementType;

pub(super) const RULES: Rules = &[
    (
        "AveragePool LpPool ms.NhwcMaxPool ms.QLinearAveragePool",
        One(|call| slide(call, None)),
    ),
    (
        "MaxPool",
        Many(|call| {
            slide(call, None).map(|maxima| vec![maxima.clone(), maxima.retyped(ElementType::I64)])
        }),
    ),
    ("Conv DeformConv ms.FusedConv", One(convolution)),
    (
        "ConvInteger",
        One(|call| Ok(convolution(call)?.retyped(ElementType::I32))),
    ),
    (
        "QLinearConv ms.QLinearConv",
        One(|call| Ok(convolution(call)?.retyped(call.input(7)?.element))),
    ),
    ("ConvTranspose", One(transposed_convolution)),
    ("Resize Upsample", One(resize)),
    ("GridSample ms.GridSample", One(grid_sample)),
    ("RoiAlign", One(regions)),
];

/// A sliding window along one spatial axis.
pub(crate) struct Window {
    pub(crate) kernel: Int,
    pub(crate) stride: Int,
    pub(crate) dilation: Int,
    pub(crate) before: Int,
    pub(crate) after: Int,
}

impl Window {
    fn span(&self) -> Int {
        (self.kernel - 1) * self.dilation + 1
    }
}

/// The weights of a convolution.
pub(crate) fn weights<'a>(call: Call<'a>) -> Known<&'a Tensor> {
    let weights = call.input(if call.op() == "QLinearConv" { 3 } else { 1 })?;
    if weights.rank() < 3 {
        return Err(call.fault("its weights have no spatial axis"));
    }
    Ok(weights)
}

fn is_channels_last(call: Call) -> bool {
    call.flag("channels_last") || call.op() == "NhwcMaxPool"
}

/// The first input's shape, with its channels first.
fn image(call: Call) -> Known<Vec<Int>> {
    let mut shape = call.input(0)?.shape().to_vec();
    if is_channels_last(call) && shape.len() > 2 {
        shape[1..].rotate_right(1);
    }
    Ok(shape)
}

/// The windows of a convolution or a pooling, with `auto_pad` worked out.
pub(crate) fn windows(call: Call) -> Known<Vec<Window>> {
    let image = image(call)?;
    let extents = image.get(2..).unwrap_or_default();
    let kernel = match call
        .attribute("kernel_shape")
        .filter(|kernel| !kernel.is_empty())
    {
        Some(kernel) => kernel,
        None => weights(call)?.shape()[2..].to_vec(),
    };
    let per_axis = |name, repeats, least| match call.attribute(name).unwrap_or_default() {
        values if values.is_empty() => Ok(vec![least; repeats * extents.len()]),
        values if values.len() == repeats * extents.len() && values.iter().all(|&v| v >= least) => {
            Ok(values)
        }
        values => Err(call.fault(&format!(
            "`{name}` can't be {values:?} for {} spatial axes",
            extents.len()
        ))),
    };
    let (strides, dilations, pads) = (
        per_axis("strides", 1, 1)?,
        per_axis("dilations", 1, 1)?,
        per_axis("pads", 2, 0)?,
    );
    if extents.is_empty() || kernel.len() != extents.len() || kernel.iter().any(|&taps| taps < 1) {
        return Err(call.fault(&format!(
            "the kernel {kernel:?} doesn't fit the spatial extents {extents:?}"
        )));
    }
    let window = |(at, &extent): (usize, &Int)| {
        let (kernel, stride, dilation) = (kernel[at], strides[at], dilations[at]);
        let mut window = Window {
            kernel,
            stride,
            dilation,
            before: pads[at],
            after: pads[at + extents.len()],
        };
        let same = ((extent - 1) / stride * stride + window.span() - extent).max(0);
        (window.before, window.after) = match call.text("auto_pad") {
            "" | "NOTSET" => (window.before, window.after),
            "VALID" => (0, 0),
            "SAME_UPPER" => (same / 2, same - same / 2),
            "SAME_LOWER" => (same - same / 2, same / 2),
            other => return Err(call.fault(&format!("`auto_pad` can't be {other}"))),
        };
        Ok(window)
    };
    extents.iter().enumerate().map(window).collect()
}

fn convolution(call: Call) -> Known<Tensor> {
    slide(call, Some(weights(call)?.shape()[0]))
}

fn slide(call: Call, filters: Option<Int>) -> Known<Tensor> {
    let (mut shape, windows) = (image(call)?, windows(call)?);
    shape[1] = filters.unwrap_or(shape[1]);
    for (extent, window) in shape[2..].iter_mut().zip(windows) {
        let slack = if call.flag("ceil_mode") {
            window.stride - 1
        } else {
            0
        };
        let last = (*extent + window.before + window.after - window.span() + slack)
            .div_euclid(window.stride);
        let starts_past_the_end = slack > 0 && last * window.stride >= *extent + window.before;
        if last < 0 {
            return Err(call.fault(&format!(
                "a window of {} doesn't fit an extent of {extent}",
                window.span()
            )));
        }
        *extent = last + 1 - Int::from(starts_past_the_end);
    }
    if is_channels_last(call) {
        shape[1..].rotate_left(1);
    }
    Ok(call
        .input(0)?
        .reshaped(shape)?
        .feature_map(!is_channels_last(call)))
}

fn transposed_convolution(call: Call) -> Known<Tensor> {
    let (mut shape, windows) = (image(call)?, windows(call)?);
    shape[1] = weights(call)?.shape()[1] * call.int("group", 1);
    // `output_shape` may be the spatial extents, or all of them.
    let from_end = |name, at: usize| {
        call.attribute(name)?
            .into_iter()
            .rev()
            .nth(windows.len() - 1 - at)
    };
    for (at, (extent, window)) in shape[2..].iter_mut().zip(&windows).enumerate() {
        let full = window.stride * (*extent - 1) + window.span();
        *extent = match from_end("output_shape", at) {
            Some(given) => given,
            None if call.text("auto_pad").starts_with("SAME") => *extent * window.stride,
            None => {
                full.saturating_add(from_end("output_padding", at).unwrap_or(0))
                    - window.before
                    - window.after
            }
        };
    }
    Ok(call.input(0)?.reshaped(shape)?.feature_map(true))
}

fn resize(call: Call) -> Known<Tensor> {
    let input = call.input(0)?;
    if call.text("coordinate_transformation_mode") == "tf_crop_and_resize"
        || call.text("keep_aspect_ratio_policy").starts_with("not")
    {
        return Err(call.fault("cropping and kept aspect ratios are not followed"));
    }
    let axes = (call.axes(NO_INPUT, input.rank())?).unwrap_or_else(|| (0..input.rank()).collect());
    let sizes = match call.ints("sizes", 3)?.filter(|sizes| !sizes.is_empty()) {
        Some(sizes) => sizes,
        None => {
            let scales = call.floats("scales", if call.node.inputs.len() > 2 { 2 } else { 1 })?;
            (axes.iter().zip(scales.unwrap_or_default()))
                .map(|(&axis, scale)| (input.shape()[axis] as f32 * scale as f32) as Int)
                .collect()
        }
    };
    if sizes.len() != axes.len() {
        return Err(call.fault("it has no size or scale for each axis"));
    }
    let mut shape = input.shape().to_vec();
    axes.iter()
        .zip(sizes)
        .for_each(|(&axis, size)| shape[axis] = size);
    input.reshaped(shape)
}

fn grid_sample(call: Call) -> Known<Tensor> {
    let (input, grid) = (call.input(0)?, call.input(1)?);
    let [batch, spatial @ .., _] = grid.shape() else {
        return Err(call.fault("its grid has too few axes"));
    };
    input.reshaped([&[*batch, input.extent(1)?], spatial].concat())
}

fn regions(call: Call) -> Known<Tensor> {
    let (input, count) = (call.input(0)?, call.input(1)?.extent(0)?);
    input.reshaped(vec![
        count,
        input.extent(1)?,
        call.int("output_height", 1),
        call.int("output_width", 1),
    ])
}
