//! The keys of layers in 8 bits.

use kerntune_space::{Dtype, Layout, Workload};

use super::draft::Draft;
use super::window::{average_pool, shape};
use crate::element::ElementType;
use crate::encoding::Encoding;
use crate::shapes::{Call, Known, windows};

/// The head of a quantised layer that no rewrite has taken.
pub(super) fn unknown(_: Call, _: Layout) -> Known<Draft> {
    Err("its weights, scales or zero points are no constants of a kind that a rule takes".into())
}

/// Gives a quantised convolution or product its types and zero points.
pub(super) fn encoded(floats: Draft, call: Call) -> Known<Draft> {
    let Some(quantised) = call.quantised_layer() else {
        return Ok(floats);
    };
    let mut builder = floats.builder;
    let Some(input) = quantised.input(0) else {
        let builder = builder.dtype(Dtype::U8).key("dynamic", true);
        return Ok(Draft { builder, ..floats });
    };
    let output = quantised.output.as_ref();
    builder = (builder.dtype(input.element.dtype()?))
        .zero_points(input.zero(), output.map_or(0, Encoding::zero));
    builder = match quantised.element() {
        same if same == input.element => builder,
        ElementType::I32 => builder.key("output", Dtype::I32),
        other => builder.key("output", other.dtype()?),
    };
    if let Some((low, high)) = quantised.clamp {
        builder = builder.clamp(low as f32, high as f32);
    }
    // Only an output in floats has room for more.
    let epilogue = floats.epilogue.filter(|_| output.is_none());
    Ok(Draft {
        builder,
        epilogue,
        ..floats
    })
}

/// An average of bytes is rounded to bytes and counts padding as 0, so any other is taken in floats.
pub(super) fn average(call: Call, layout: Layout) -> Known<Draft> {
    let quantised = call.node.quantised.as_deref();
    let (input, output) = quantised.map_or((None, None), |own| (own.input(0), own.output.as_ref()));
    let is_padded = windows(call)?
        .iter()
        .any(|window| window.before + window.after > 0);
    let counts_padding = is_padded && call.flag("count_include_pad");
    let builder = average_pool(call, layout)?.builder;
    Ok(match input == output && (!counts_padding || input.is_some_and(|input| input.zero() == 0)) {
        true => builder,
        false => builder.dtype(Dtype::F32),
    }
    .into())
}

/// The mean of bytes is in floats, and so is not rounded twice.
pub(super) fn global_average(call: Call, layout: Layout) -> Known<Draft> {
    let (input, first) = (call.input(0)?, if layout == Layout::Nhwc { 1 } else { 2 });
    let axes = Vec::from_iter(first..first + input.rank() as isize - 2);
    Ok(Workload::reduce_mean(&shape(input, layout)?, &axes)
        .dtype(input.element.dtype()?)
        .into())
}
