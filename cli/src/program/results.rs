//! Holds the results that a program printed against the right ones.

/// The relative difference that decimals may have where no tolerance is given.
const DEFAULT_TOLERANCE: f64 = 1e-6;

/// How results differ from the expected ones, if they do. Without a tolerance, integers must be
/// equal, as they are often checksums.
pub(super) fn difference(results: &str, expected: &str, tolerance: Option<f64>) -> Option<String> {
    let agree = |(got, wanted): (&str, &str)| {
        let whole = |text: &str| text.parse::<i128>().ok();
        if let (None, Some(got), Some(wanted)) = (
            tolerance.filter(|tolerance| *tolerance > 0.0),
            whole(got),
            whole(wanted),
        ) {
            return got == wanted;
        }
        let number = |text: &str| text.parse::<f64>().ok().filter(|number| number.is_finite());
        number(got)
            .zip(number(wanted))
            .map_or(got == wanted, |(got, wanted)| {
                let scale = if wanted == 0.0 { 1.0 } else { wanted.abs() };
                (got - wanted).abs() <= scale * tolerance.unwrap_or(DEFAULT_TOLERANCE)
            })
    };
    let (count, wanted) = (results.lines().count(), expected.lines().count());
    if count != wanted {
        return Some(format!("it printed {count} result lines, not {wanted}"));
    }
    results
        .lines()
        .zip(expected.lines())
        .find_map(|(got, wanted)| {
            if !got.matches(is_separator).eq(wanted.matches(is_separator)) {
                return Some(format!(
                    "it printed `result={got:.80}`, not `result={wanted:.80}`"
                ));
            }
            let (got, wanted) = got
                .split(is_separator)
                .zip(wanted.split(is_separator))
                .find(|pair| !agree(*pair))?;
            Some(format!(
                "its result has `{got:.80}` in the place of `{wanted:.80}`"
            ))
        })
}

fn is_separator(letter: char) -> bool {
    letter.is_whitespace() || ",;:=()[]{}".contains(letter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_match_within_the_tolerance_and_text_exactly() {
        for (got, wanted, tolerance, matches) in [
            ("[1.0000001, 2] ok", "[1.0, 2.0] ok", None, true),
            ("1.001", "1.0", None, false),
            ("1.001", "1.0", Some(0.01), true),
            ("2e-9", "1e-9", Some(0.01), false),
            ("1e-9", "0", None, true),
            ("18446744073709551615", "18446744073709551614", None, false),
            ("1001", "1000", Some(0.01), true),
            ("nan", "1.0", Some(1e9), false),
            ("1 OK", "1 ok", None, false),
            ("1 2", "1", None, false),
            ("", "1", None, false),
        ] {
            assert_eq!(
                difference(got, wanted, tolerance).is_none(),
                matches,
                "{got} against {wanted}"
            );
        }
    }
}
