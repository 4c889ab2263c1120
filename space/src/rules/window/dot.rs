//! `unroll=dot`: the schedules of an 8-bit depthwise convolution that run on the dense layers' dot products.

use super::op::Window;
use super::schedule::{ALL, Split};
use super::width::{Width, isa_of};
use crate::rules::dense;
use crate::rules::quantised::{Quantised, QuantisedSchedule};
use crate::{Isa, Schedule, Value};

/// The value of the `unroll` knob.
const DOT: &str = "dot";

/// The knobs that have just one value under `unroll=dot`, which is the default. None where the space lacks it.
pub(super) fn fixed_knobs(
    window: &Window,
    widths: &[Width],
    widest: Isa,
) -> Vec<(&'static str, Value)> {
    let is_plain = widths
        .iter()
        .all(|width| width.flat.is_none() && !width.path.stages_input);
    if !is_plain || Quantised::of_depthwise(window, isa_of(widths[0].bits, widest)).is_none() {
        return Vec::new();
    }
    vec![
        ("unroll", DOT.into()),
        ("vector", widths[0].bits.into()),
        ("tile_h", 1.into()),
        ("tile_w", 1.into()),
        ("tile_c", 1.into()),
        ("block_h", ALL.into()),
        ("block_w", ALL.into()),
        ("prefetch", false.into()),
    ]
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
    let strip = size("block_c").unwrap_or(if window.taps() > 9 { 64 } else { 256 });
    let own = QuantisedSchedule::depthwise(strip, size("threads").unwrap_or(1), split);
    Some((Quantised::of_depthwise(window, isa)?, own, isa))
}
