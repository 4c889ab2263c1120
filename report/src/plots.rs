//! The plots. They take their colours from the page's style, and so follow its light or dark scheme.

use kerntune_db::Estimate;
use maud::{Markup, html};

use crate::axis::Axis;
use crate::html::{bar, figure, percent_bar};

const MOST_KNOBS: usize = 10;

/// A gain as a dot within its interval, beside the line of no gain.
pub(crate) fn gain(gain: Estimate, scale: Axis) -> Markup {
    let at = |value| 100.0 * scale.place(value);
    let (low, high) = (
        at(gain.low().unwrap_or(gain.value())),
        at(gain.high().unwrap_or(gain.value())),
    );
    html! {
        span.gain {
            i.one style=(format!("left:{:.1}%", at(1.0))) {}
            @let is_beyond = |end: Option<f64>| end.is_some_and(|end| scale.is_beyond(end));
            i.span.below[is_beyond(gain.low())].above[is_beyond(gain.high())] style=(format!("left:{low:.1}%;width:{:.1}%", high - low)) {}
            i.dot style=(format!("left:{:.1}%", at(gain.value()))) {}
        }
    }
}

/// How many workloads gained how much.
pub(crate) fn gain_counts(gains: &[Estimate]) -> Markup {
    const BINS: [(f64, &str); 6] = [
        (1.02, "under 1.02×"),
        (1.1, "1.02–1.1×"),
        (1.25, "1.1–1.25×"),
        (1.5, "1.25–1.5×"),
        (2.0, "1.5–2×"),
        (f64::INFINITY, "over 2×"),
    ];
    let mut counts = [0_usize; BINS.len()];
    for gain in gains {
        counts[BINS
            .iter()
            .position(|(end, _)| gain.value() < *end)
            .unwrap_or(0)] += 1;
    }
    let bars = html! {
        div.bars {
            @for ((_, label), count) in BINS.iter().zip(counts) {
                span { (label) } (bar(count as f64 / gains.len() as f64, &count.to_string()))
            }
        }
    };
    figure("Workloads by gain", "", bars)
}

/// Knobs with their shares of the variance, the largest first.
pub(crate) fn importance(title: &str, caption: &str, shares: &[(&str, f64)]) -> Markup {
    if shares.is_empty() {
        return Markup::default();
    }
    let bars = html! {
        div.bars {
            @for &(name, share) in shares.iter().take(MOST_KNOBS) {
                span { (name) } (percent_bar(share))
            }
        }
    };
    figure(title, caption, bars)
}
