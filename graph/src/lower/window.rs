//! The layers of convolutions, poolings and reductions.

use kerntune_space::{Dtype, Layout, Workload, WorkloadBuilder};

use super::draft::{Draft, size, sizes};
use crate::encoding::Encoding;
use crate::fuse::{Effect, Epilogue, Kernel, attached};
use crate::shapes::{Call, Int, Known, Tensor, Window, reduced_axes, weights, windows};

/// The axes of a feature map, which the graph keeps channels first, in the order of `layout`.
fn order(input: &Tensor, layout: Layout) -> Vec<usize> {
    let mut axes: Vec<usize> = (0..input.rank()).collect();
    if layout == Layout::Nhwc && axes.len() > 2 {
        axes[1..].rotate_left(1);
    }
    axes
}

/// Only a feature map follows the layout into a reduction.
pub(crate) fn reduction_order(input: &Tensor, layout: Layout) -> Vec<usize> {
    order(
        input,
        if input.is_feature_map {
            layout
        } else {
            Layout::Nchw
        },
    )
}

pub(super) fn shape(input: &Tensor, layout: Layout) -> Known<Vec<usize>> {
    sizes(order(input, layout).iter().map(|&axis| input.shape()[axis]))
}

/// A workload from `start`, which takes the shape and the kernel, with all else that a window has.
fn sliding(
    start: impl FnOnce(&[usize], &[usize]) -> WorkloadBuilder,
    call: Call,
    layout: Layout,
) -> Known<WorkloadBuilder> {
    let (input, windows) = (call.input(0)?, windows(call)?);
    let each = |part: fn(&Window) -> Int| sizes(windows.iter().map(part));
    Ok(
        start(&shape(input, layout)?, &each(|window| window.kernel)?)
            .dtype(input.element.dtype()?)
            .layout(layout)
            .stride(&each(|window| window.stride)?)
            .dilation(&each(|window| window.dilation)?)
            .pad(&[each(|window| window.before)?, each(|window| window.after)?].concat()),
    )
}

pub(super) fn convolution(call: Call, layout: Layout) -> Known<Draft> {
    let (input, weights, groups) = (call.input(0)?, weights(call)?, call.int("group", 1));
    let (channels, filters, depth) = (input.extent(1)?, weights.shape()[0], weights.shape()[1]);
    if groups < 1 || groups * depth != channels || filters % groups != 0 {
        return Err(
            format!("{groups} groups don't fit {channels} channels and {filters} filters").into(),
        );
    }
    let (dtype, filters, groups) = (input.element.dtype()?, size(filters)?, size(groups)?);
    let quantised = call.quantised_layer();
    // In 8 bits, `depthwise_conv` has one type and no zero points for its weights.
    let suits_depthwise = quantised.is_none_or(|own| {
        own.input(0)
            .is_some_and(|input| input.element == own.element())
            && own.input(1).is_some_and(Encoding::is_symmetric)
            && groups > 1
    });
    let (builder, kernel) = if depth == 1 && suits_depthwise {
        let builder = sliding(Workload::depthwise_conv, call, layout)?;
        (builder.multiplier(filters / groups), Kernel::Depthwise)
    } else if dtype == Dtype::F32 || quantised.is_some() {
        let start = |shape: &[usize], kernel: &[usize]| Workload::conv(shape, filters, kernel);
        (sliding(start, call, layout)?.groups(groups), Kernel::Dense)
    } else {
        return Err(format!("no rule takes a dense convolution in {dtype}").into());
    };
    let epilogue = Epilogue::new(kernel, weights.is_constant);
    let draft = Draft {
        epilogue: Some((epilogue, input.rank() - 1)),
        ..builder.into()
    };
    // `FusedConv` may take a residual as its fourth input.
    let residual = call.has_input(3).then_some(Effect::Residual);
    Ok(draft
        .then(Some(Vec::from_iter(residual)))
        .then(attached(call)))
}

pub(super) fn max_pool(call: Call, layout: Layout) -> Known<Draft> {
    if (call.node.outputs.get(1)).is_some_and(|indices| !indices.is_empty()) {
        return Err("it also gives the indices of its maxima".into());
    }
    Ok(sliding(Workload::pool_max, call, layout)?
        .ceil(call.flag("ceil_mode"))
        .into())
}

pub(super) fn average_pool(call: Call, layout: Layout) -> Known<Draft> {
    let builder = sliding(Workload::pool_avg, call, layout)?.ceil(call.flag("ceil_mode"));
    Ok(builder
        .count_include_pad(call.flag("count_include_pad"))
        .into())
}

pub(super) fn global_pool(
    start: fn(&[usize], &[usize]) -> WorkloadBuilder,
    call: Call,
    layout: Layout,
) -> Known<Draft> {
    let input = call.input(0)?;
    Ok(start(&shape(input, layout)?, &[1])
        .dtype(input.element.dtype()?)
        .layout(layout)
        .into())
}

pub(super) fn reduction(
    start: fn(&[usize], &[isize]) -> WorkloadBuilder,
    call: Call,
    layout: Layout,
) -> Known<Draft> {
    let (input, reduced) = (call.input(0)?, reduced_axes(call)?);
    if reduced.is_empty() {
        return Err("it reduces no axis".into());
    }
    let order = reduction_order(input, layout);
    let axes = (0..).zip(&order).filter(|(_, axis)| reduced.contains(axis));
    let axes: Vec<isize> = axes.map(|(at, _)| at).collect();
    Ok(start(
        &sizes(order.iter().map(|&axis| input.shape()[axis]))?,
        &axes,
    )
    .dtype(input.element.dtype()?)
    .into())
}
