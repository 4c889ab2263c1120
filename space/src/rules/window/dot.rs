//! `unroll=dot`: the schedules of an 8-bit depthwise convolution that run on the dense layers' dot products.

use super::flat::Lanes;
use super::op::Window;
use super::schedule::{ALL, Split};
use super::width::{Width, isa_of};
use crate::rules::dense;
use crate::rules::quantised::{Quantised, QuantisedSchedule};
use crate::{Isa, Layout, Schedule, Value};

/// The value of the `unroll` knob.
const DOT: &str = "dot";

/// With fewer channels than this, planes of bytes are transposed one byte at a time.
const FEWEST_PLANES: usize = 16;

/// Its loops have the channels last, so planes are transposed around them.
fn layer(window: &Window, isa: Isa) -> Option<Quantised> {
    let channels_last = Window {
        layout: Layout::Nhwc,
        ..window.clone()
    };
    let mut layer = Quantised::of_depthwise(&channels_last, isa)?;
    layer.dense.layout = window.layout;
    Some(layer)
}

/// The knobs that have just one value under `unroll=dot`, which is the default. None where the space lacks it.
///
/// A knob with no value here keeps the default that it would have had.
pub(super) fn fixed_knobs(
    window: &Window,
    widths: &[Width],
    widest: Isa,
) -> Vec<(&'static str, Option<Value>)> {
    let is_planar = window.layout == Layout::Nchw;
    let is_plain = |width: &Width| width.flat.is_none() && !width.path.stages_input;
    let suits = match is_planar {
        true => window.channels >= FEWEST_PLANES,
        false => widths.iter().all(is_plain),
    };
    if !suits || layer(window, isa_of(widths[0].bits, widest)).is_none() {
        return Vec::new();
    }
    let whole = (!is_planar).then(|| ALL.into());
    let mut knobs = vec![
        ("lanes", Some(Lanes::Channels.name().into())),
        ("unroll", Some(DOT.into())),
        ("vector", Some(widths[0].bits.into())),
        ("tile_h", Some(1.into())),
        ("tile_w", Some(1.into())),
        ("tile_c", Some(1.into())),
        ("block_h", whole.clone()),
        ("block_w", whole),
        ("prefetch", Some(false.into())),
    ];
    if is_planar {
        knobs.extend([("block_c", None), ("order", None)]);
    }
    knobs
}

/// The layer, its schedule and the instruction set, if `schedule` is one of these.
pub fn dot_schedule(
    window: &Window,
    schedule: &Schedule,
    widest: Isa,
) -> Option<(Quantised, QuantisedSchedule, Isa)> {
    let word = |knob| schedule.get(knob).and_then(Value::as_str);
    let size = |knob| usize::try_from(schedule.get(knob)?.as_int()?).ok();
    word("unroll").filter(|&unroll| unroll == DOT)?;
    let isa = isa_of(size("vector")?, widest);
    let split = match word("split") == Some(Split::Channels.name()) {
        true => dense::Split::N,
        false => dense::Split::M,
    };
    // Whatever `block_c` leaves whole, a strip's weights must stay in the first cache.
    let strip = size("block_c")
        .filter(|_| window.layout == Layout::Nhwc)
        .unwrap_or(if window.taps() > 9 { 64 } else { 256 });
    let own = QuantisedSchedule::depthwise(strip, size("threads").unwrap_or(1), split);
    Some((layer(window, isa)?, own, isa))
}
