//! The workload of a node that a rule covers.

use std::fmt::Display;

use kerntune_space::{Layout, Workload};

use super::call::{Call, Window};
use super::tensor::{Int, Known, Tensor};

/// The node's workload, or why it has none. `None` for an operator that no rule is about.
///
/// `next` is the only node that reads its output, if there is just one.
pub(super) fn workload(call: Call, next: Option<Call>, layout: Layout) -> Option<Known<Workload>> {
    let line = match call.node.op.as_str() {
        "Conv" | "QLinearConv" => depthwise(call, next, layout),
        "MaxPool" => pool("pool_max", call, layout),
        "AveragePool" => pool("pool_avg", call, layout)
            .map(|line| line + &flag(call, "count_include_pad", "count_include_pad")),
        "GlobalMaxPool" => image("adaptive_pool_max", call, layout).map(|line| line + " out=1"),
        "GlobalAveragePool" => image("adaptive_pool_avg", call, layout).map(|line| line + " out=1"),
        "ReduceSum" => reduction("reduce_sum", call, layout),
        "ReduceMean" => reduction("reduce_mean", call, layout),
        _ => return None,
    };
    Some(line.and_then(|line| line.parse().map_err(|error| format!("{error}"))))
}

fn join(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(separator)
}

fn flag(call: Call, attribute: &str, key: &str) -> String {
    format!(" {key}={}", call.int(attribute, 0) != 0)
}

/// The axes of a feature map, which ONNX keeps channels first, in the order of `layout`.
fn order(input: &Tensor, layout: Layout) -> Vec<usize> {
    let mut axes: Vec<usize> = (0..input.rank()).collect();
    if layout == Layout::Nhwc && axes.len() > 2 {
        axes[1..].rotate_left(1);
    }
    axes
}

fn start(rule: &str, input: &Tensor, order: &[usize]) -> Known<String> {
    let shape = join(order.iter().map(|&axis| input.shape()[axis]), "x");
    Ok(format!(
        "{rule} dtype={} shape={shape}",
        input.element.dtype()?
    ))
}

fn image(rule: &str, call: Call, layout: Layout) -> Known<String> {
    let input = call.input(0)?;
    Ok(format!(
        "{} layout={layout}",
        start(rule, input, &order(input, layout))?
    ))
}

fn sliding(rule: &str, call: Call, layout: Layout) -> Known<String> {
    let windows = call.windows()?;
    let each = |part: fn(&Window) -> Int| join(windows.iter().map(part), ",");
    let (kernel, stride, dilation) = (each(|w| w.kernel), each(|w| w.stride), each(|w| w.dilation));
    let (before, after) = (each(|w| w.before), each(|w| w.after));
    Ok(format!(
        "{} kernel={kernel} stride={stride} dilation={dilation} pad={before},{after}",
        image(rule, call, layout)?
    ))
}

fn pool(rule: &str, call: Call, layout: Layout) -> Known<String> {
    if call
        .node
        .outputs
        .get(1)
        .is_some_and(|indices| !indices.is_empty())
    {
        return Err("it also gives the indices of its maxima".into());
    }
    Ok(sliding(rule, call, layout)? + &flag(call, "ceil_mode", "ceil"))
}

fn depthwise(call: Call, next: Option<Call>, layout: Layout) -> Known<String> {
    let (weights, groups) = (call.weights()?.shape(), call.int("group", 1));
    if weights[1] != 1 {
        return Err("not depthwise".into());
    }
    let mut line = sliding("depthwise_conv", call, layout)?;
    let channels = call.input(0)?.shape()[1];
    if groups < 1 || groups != channels || weights[0] % groups != 0 {
        return Err(format!(
            "{groups} groups don't fit {channels} channels and {} filters",
            weights[0]
        ));
    }
    line += &format!(" multiplier={}", weights[0] / groups);
    if call.node.op == "QLinearConv" {
        for (key, at) in [("in_zero", 2), ("out_zero", 7)] {
            line += &format!(" {key}={}", join(call.required_ints(key, at)?, ","));
        }
    } else if let Some((low, high)) = next.and_then(clamp) {
        line += &format!(" clamp={low},{high}");
    }
    Ok(line)
}

/// The bounds of an activation that a convolution can apply itself. One with bounds that vary stays a node of its own.
fn clamp(call: Call) -> Option<(f32, f32)> {
    let bound = |name, at, open: f32| match call.floats(name, at).ok()?.as_deref() {
        None => Some(open),
        // Exporters write an open end as the largest float.
        Some(&[bound]) => Some(if bound.abs() >= f32::MAX.into() {
            open
        } else {
            bound as f32
        }),
        Some(_) => None,
    };
    match call.node.op.as_str() {
        "Relu" => Some((0.0, f32::INFINITY)),
        "Clip" => Some((
            bound("min", 1, f32::NEG_INFINITY)?,
            bound("max", 2, f32::INFINITY)?,
        ))
        .filter(|(low, high)| low <= high),
        _ => None,
    }
}

fn reduction(rule: &str, call: Call, layout: Layout) -> Known<String> {
    let (input, axes) = (call.input(0)?, call.reduced_axes()?);
    if axes.is_empty() {
        return Err("it reduces no axis".into());
    }
    let order = order(
        input,
        if input.is_feature_map {
            layout
        } else {
            Layout::Nchw
        },
    );
    let axes = (0..order.len()).filter(|&at| axes.contains(&order[at]));
    Ok(format!(
        "{} axes={}",
        start(rule, input, &order)?,
        join(axes, ",")
    ))
}
