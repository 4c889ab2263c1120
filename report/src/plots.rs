//! The plots. They take their colours from the page's style, and so follow its light or dark scheme.

use kerntune_db::Estimate;
use kerntune_tuner::internal::TaskHistory;
use maud::{Markup, html};

use crate::html::{bar, figure, percent_bar};
use crate::units::micros;

/// More dots than this are thinned out, to keep the page small.
const MOST_DOTS: usize = 300;
const MOST_KNOBS: usize = 10;

/// Places positive figures between 0 and 1 by their ratios.
#[derive(Clone, Copy)]
pub(crate) struct LogScale {
    least: f64,
    most: f64,
}

impl LogScale {
    /// A scale that holds the values, with a margin.
    pub(crate) fn around(values: impl Iterator<Item = f64>) -> Self {
        let positive = values.filter(|value| *value > 0.0 && value.is_finite());
        let (least, most) = positive.fold((f64::MAX, 0.0), |(least, most): (f64, f64), v| {
            (least.min(v), most.max(v))
        });
        let margin = (most / least).powf(0.05).max(1.02);
        Self {
            least: least / margin,
            most: most * margin,
        }
    }

    fn place(self, value: f64) -> f64 {
        ((value / self.least).ln() / (self.most / self.least).ln()).clamp(0.0, 1.0)
    }

    fn value(self, place: f64) -> f64 {
        self.least * (self.most / self.least).powf(place)
    }
}

/// A gain as a dot within its interval, beside the line of no gain.
pub(crate) fn gain(gain: Estimate, scale: LogScale) -> Markup {
    let at = |value| 100.0 * scale.place(value);
    let (low, high) = (
        at(gain.low().unwrap_or(gain.value())),
        at(gain.high().unwrap_or(gain.value())),
    );
    html! {
        span.gain {
            i.one style=(format!("left:{:.1}%", at(1.0))) {}
            i.span style=(format!("left:{low:.1}%;width:{:.1}%", high - low)) {}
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

/// Each trial's time as a dot, and the best so far as a line.
pub(crate) fn progress(task: &TaskHistory) -> Markup {
    const LEFT: f64 = 58.0;
    const WIDTH: f64 = 292.0;
    const TOP: f64 = 8.0;
    const HEIGHT: f64 = 160.0;
    let times = || task.trials.iter().filter_map(|trial| trial.value);
    let Some(fastest) = times().reduce(f64::min) else {
        return Markup::default();
    };
    // A few very slow trials would flatten the rest, so they sit at the top edge.
    let ceiling = (4.0 * fastest).max(times().next().unwrap_or(fastest));
    let scale = LogScale::around(times().map(|us| us.min(ceiling)));
    let count = task.trials.len();
    let x = |trial: usize| LEFT + WIDTH * (trial as f64 + 0.5) / count as f64;
    let y = |us| TOP + HEIGHT * (1.0 - scale.place(us));

    let (mut dots, mut failures, mut line, mut best) =
        (String::new(), String::new(), String::new(), f64::INFINITY);
    for (number, trial) in task.trials.iter().enumerate() {
        let (x, is_shown) = (x(number), number % count.div_ceil(MOST_DOTS) == 0);
        match trial.value {
            Some(us) if us < best => {
                best = us;
                line += &format!(
                    "{}{x:.1}{}{:.1}",
                    if line.is_empty() { 'M' } else { 'H' },
                    if line.is_empty() { ' ' } else { 'V' },
                    y(us)
                );
                dots += &format!("M{x:.1} {:.1}h0", y(us));
            }
            Some(us) if is_shown => dots += &format!("M{x:.0} {:.0}h0", y(us)),
            None if is_shown => failures += &format!("M{x:.0} {}v6", TOP + HEIGHT),
            _ => {}
        }
    }
    let caption = if failures.is_empty() {
        "Each dot is a trial."
    } else {
        "Each dot is a trial, and each red tick a failure."
    };
    let label = format!(
        "The best time falls to {} over {count} trials",
        micros(fastest)
    );
    let plot = html! {
        svg viewBox="0 0 356 194" role="img" aria-label=(label) {
            @for us in [0.05, 0.35, 0.65, 0.95].map(|place| scale.value(place)) {
                path.grid d=(format!("M{LEFT} {:.0}h{WIDTH}", y(us))) {}
                text x="52" y=((y(us) + 4.0).round()) text-anchor="end" { (micros(us)) }
            }
            path.dots d=(dots) {}
            path.failures d=(failures) {}
            path.best d={ (line) "H" (LEFT + WIDTH) } {}
            text x=(LEFT) y="188" { "trial 1" }
            text x=(LEFT + WIDTH) y="188" text-anchor="end" { (count) }
        }
    };
    figure("Best time against trials", caption, plot)
}
