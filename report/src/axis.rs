//! The axes of the plots, and the frame and the marks that those with a metric share.

use maud::{Markup, html};

use crate::units::metric;

pub(crate) const LEFT: f64 = 62.0;
pub(crate) const WIDTH: f64 = 288.0;
const TOP: f64 = 8.0;
const HEIGHT: f64 = 160.0;
pub(crate) const BOTTOM: f64 = TOP + HEIGHT;
/// More dots than this are thinned out, to keep the page small.
pub(crate) const MOST_DOTS: usize = 300;

/// Places figures between 0 and 1: by their ratios if all are above zero, and else by their differences.
#[derive(Clone, Copy)]
pub(crate) struct Axis {
    has_ratios: bool,
    least: f64,
    most: f64,
}

impl Axis {
    /// An axis that holds the values, with a margin.
    pub(crate) fn around(values: impl Iterator<Item = f64>) -> Self {
        let finite = values.filter(|value| value.is_finite());
        let (least, most) = finite.fold((f64::MAX, f64::MIN), |(least, most), value| {
            (least.min(value), most.max(value))
        });
        let has_ratios = least > 0.0;
        let [least, most] = [least, most].map(|end| if has_ratios { end.ln() } else { end });
        let margin = match 0.05 * (most - least) {
            margin if has_ratios => margin.max(0.02),
            0.0 => 1.0,
            margin => margin,
        };
        Self {
            has_ratios,
            least: least - margin,
            most: most + margin,
        }
    }

    fn unclamped(self, value: f64) -> f64 {
        let value = if self.has_ratios {
            value.max(0.0).ln()
        } else {
            value
        };
        (value - self.least) / (self.most - self.least)
    }

    pub(crate) fn place(self, value: f64) -> f64 {
        self.unclamped(value).clamp(0.0, 1.0)
    }

    pub(crate) fn is_beyond(self, value: f64) -> bool {
        !(0.0..=1.0).contains(&self.unclamped(value))
    }

    pub(crate) fn x(self, value: f64) -> f64 {
        LEFT + WIDTH * self.place(value)
    }

    pub(crate) fn y(self, value: f64) -> f64 {
        BOTTOM - HEIGHT * self.place(value)
    }

    /// The values at these places, each with its label.
    pub(crate) fn ticks(self, name: &str, places: &[f64]) -> Vec<(f64, String)> {
        let tick = |place: &f64| {
            let value = self.least + place * (self.most - self.least);
            let value = if self.has_ratios { value.exp() } else { value };
            let is_long = value.abs() >= 1e7 && !name.ends_with("_us");
            (
                value,
                if is_long {
                    format!("{value:.3e}")
                } else {
                    metric(name, value)
                },
            )
        };
        places.iter().map(tick).collect()
    }

    /// The lines and the labels of an upright axis.
    pub(crate) fn grid(self, name: &str) -> Markup {
        html! {
            @for (value, label) in self.ticks(name, &[0.05, 0.35, 0.65, 0.95]) {
                path.grid d=(format!("M{LEFT} {:.0}h{WIDTH}", self.y(value))) {}
                text x=(LEFT - 6.0) y=((self.y(value) + 4.0).round()) text-anchor="end" { (label) }
            }
        }
    }
}

/// Dots, and triangles at the edge for the points beyond an axis.
#[derive(Default)]
pub(crate) struct Marks {
    dots: String,
    beyond: String,
}

impl Marks {
    pub(crate) fn add(&mut self, (x, y): (f64, f64), is_beyond: bool) {
        let triangle = match () {
            () if !is_beyond => return self.dots += &format!("M{x:.1} {y:.1}h0"),
            () if y <= TOP => "m0-3l3 6h-6z",
            () if y >= BOTTOM => "m0 3l3-6h-6z",
            () if x <= LEFT => "m-3 0l6 3v-6z",
            () => "m3 0l-6 3v-6z",
        };
        self.beyond += &format!("M{x:.0} {y:.0}{triangle}");
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.dots.is_empty() && self.beyond.is_empty()
    }

    /// What a caption adds for them.
    pub(crate) fn note(&self) -> &'static str {
        if self.beyond.is_empty() {
            ""
        } else {
            " A triangle lies beyond the axis."
        }
    }

    pub(crate) fn html(&self) -> Markup {
        html! {
            @if !self.dots.is_empty() { path.dots d=(self.dots) {} }
            @if !self.beyond.is_empty() { path.beyond d=(self.beyond) {} }
        }
    }
}
