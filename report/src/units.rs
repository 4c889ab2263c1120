//! Figures as people read them.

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

/// An interval of times, with its unit once where both ends have the same.
pub(crate) fn micros_between((low, high): (f64, f64)) -> String {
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
    use super::micros;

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
