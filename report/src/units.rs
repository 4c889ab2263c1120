//! Figures as people read them.

use kerntune_space::Objective;

/// What a sentence calls an objective's metric.
pub(crate) fn noun(objective: &Objective) -> &str {
    match objective.metric() {
        Objective::TIME => "time",
        other => other,
    }
}

/// A time in microseconds, to three digits and in the unit that suits it.
pub fn micros(us: f64) -> String {
    let (value, unit) = match us {
        ..0.9995 => (us * 1e3, "ns"),
        ..999.5 => (us, "µs"),
        ..999_500.0 => (us / 1e3, "ms"),
        _ => (us / 1e6, "s"),
    };
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}

/// A value of the metric of this name. A whole number keeps all its digits, and any other four.
pub fn metric(name: &str, value: f64) -> String {
    let size = value.abs();
    match () {
        () if name.ends_with("_us") && value > 0.0 => micros(value),
        () if size >= 1e15 || (size < 1e-4 && size > 0.0) => format!("{value:.3e}"),
        () if value.fract() == 0.0 => format!("{value}"),
        () => format!("{value:.*}", (3.0 - size.log10().floor()).max(0.0) as usize),
    }
}

/// An interval of a metric's values.
pub(crate) fn between(name: &str, (low, high): (f64, f64)) -> String {
    match name.ends_with("_us") && low > 0.0 {
        true => micros_between((low, high)),
        false => format!("{} to {}", metric(name, low), metric(name, high)),
    }
}

/// An interval of times, with its unit once where both ends have the same.
fn micros_between((low, high): (f64, f64)) -> String {
    let (low, high) = (micros(low), micros(high));
    let shared = low
        .split_once(' ')
        .filter(|(_, unit)| high.ends_with(&format!(" {unit}")));
    format!("{}–{high}", shared.map_or(&*low, |(number, _)| number))
}

/// A count and its noun, such as `1 record` or `2 records`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::{metric, micros};

    #[test]
    fn a_metric_is_no_time_unless_its_name_says_so() {
        let shown = [13.5123, -0.012345, 150001.0, 0.0, 2.5e-9].map(|value| metric("x", value));
        assert_eq!(shown, ["13.51", "-0.01235", "150001", "0", "2.500e-9"]);
        assert_eq!(metric("cpu_us", 1500.0), "1.50 ms");
    }

    #[test]
    fn times_keep_three_digits_across_units() {
        let shown = [0.0204, 0.9996, 12.34, 99.96, 999.6, 2_500_000.0].map(micros);
        assert_eq!(
            shown,
            [
                "20.4 ns", "1.00 µs", "12.3 µs", "100 µs", "1.00 ms", "2.50 s"
            ]
        );
    }
}
