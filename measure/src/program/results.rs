//! Holds the results that a program printed against the right ones.

use super::error::ProgramError;

/// The relative error of a decimal where no tolerance is given.
const DEFAULT_RELATIVE: f64 = 1e-6;
/// A line with this many numbers is an array.
const ARRAY: usize = 8;
/// The rounding noise that an array may have, as a part of its typical number. The worst of many
/// errors is several times the usual one, and `%g` alone rounds by this much.
const ARRAY_NOISE: f64 = 1e-5;

/// How far a result's numbers may be from the expected ones.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerance {
    relative: Option<f64>,
    absolute: Option<f64>,
}

/// What a number's rounding noise is judged by.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    typical: f64,
    is_array: bool,
}

impl Scale {
    /// The median size, which neither a huge checksum nor a sum that cancels can move.
    fn of<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        // `%g` writes a round decimal as an integer of up to six digits. A longer one is a checksum.
        let numbers = words.filter(|word| !is_integer(word) || word.len() <= 7);
        Self::of_numbers(numbers.filter_map(number))
    }

    pub(super) fn of_numbers(numbers: impl Iterator<Item = f64>) -> Self {
        let mut sizes: Vec<f64> = numbers.map(f64::abs).collect();
        let is_array = sizes.len() >= ARRAY;
        sizes.retain(|size| *size > 0.0 && size.is_finite());
        let typical = match sizes.len() {
            0 => 0.0,
            count => {
                *sizes
                    .select_nth_unstable_by((count - 1) / 2, f64::total_cmp)
                    .1
            }
        };
        Self { typical, is_array }
    }
}

impl Tolerance {
    /// A number may be off by `absolute` plus `relative` times the expected one, as in
    /// `numpy.allclose`. `relative` is 1e-6 by default, and 0 between integers. Without `absolute`,
    /// the rounding noise of the result's typical number is allowed.
    pub fn new(relative: Option<f64>, absolute: Option<f64>) -> Result<Self, ProgramError> {
        for (flag, error) in [("--tolerance", relative), ("--atol", absolute)] {
            if error.is_some_and(|error| !(0.0..f64::INFINITY).contains(&error)) {
                return Err(ProgramError::Tolerance(flag));
            }
        }
        Ok(Self { relative, absolute })
    }

    pub(super) fn allowed(self, wanted: f64, are_integers: bool, scale: Scale) -> f64 {
        let relative = (self.relative).unwrap_or(if are_integers { 0.0 } else { DEFAULT_RELATIVE });
        if let Some(absolute) = self.absolute {
            return absolute + relative * wanted.abs();
        }
        let noise = match (self.relative, scale.is_array) {
            _ if are_integers => 0.0,
            (None, true) => ARRAY_NOISE * scale.typical.max(wanted.abs()),
            (_, true) => ARRAY_NOISE.min(relative) * scale.typical,
            (_, false) => DEFAULT_RELATIVE.min(relative) * scale.typical,
        };
        noise.max(relative * if wanted == 0.0 { 1.0 } else { wanted.abs() })
    }

    /// How two words differ: by which error and with which allowed, if they are numbers.
    fn mismatch(self, got: &str, wanted: &str, scale: Scale) -> Option<Option<(f64, f64)>> {
        if got == wanted {
            return None;
        }
        let (Some(ours), Some(theirs)) = (number(got), number(wanted)) else {
            return Some(None);
        };
        if !ours.is_finite() || !theirs.is_finite() {
            return (ours != theirs && !(ours.is_nan() && theirs.is_nan())).then_some(None);
        }
        let are_integers = is_integer(got) && is_integer(wanted);
        let allowed = self.allowed(theirs, are_integers, scale);
        // A checksum has more digits than a float.
        let error = match (got.parse::<i128>(), wanted.parse::<i128>()) {
            (Ok(ours), Ok(theirs)) => ours.abs_diff(theirs) as f64,
            _ if are_integers => (ours - theirs).abs().max(1.0),
            _ => (ours - theirs).abs(),
        };
        (error > allowed).then_some(Some((error, allowed)))
    }

    /// How results differ from the expected ones, if they do.
    pub(super) fn difference(self, results: &str, expected: &str) -> Option<String> {
        if results == expected {
            return None;
        }
        let (count, wanted) = (results.lines().count(), expected.lines().count());
        if count != wanted {
            return Some(format!("it printed {count} result lines, not {wanted}"));
        }
        // An array has a scale of its own. Shorter lines, such as one number each, share one.
        let is_short = |line: &&str| !Scale::of(words(line)).is_array;
        let shared = Scale::of(expected.lines().filter(is_short).flat_map(words));
        let (mut first, mut differing, mut total) = (None, 0, 0);
        for (line, (got, wanted)) in (1..).zip(results.lines().zip(expected.lines())) {
            let place = || {
                if count > 1 {
                    format!("result line {line}")
                } else {
                    "result".to_owned()
                }
            };
            let lengths = [got, wanted].map(|line| words(line).count());
            if lengths[0] != lengths[1] {
                let [got, wanted] = lengths;
                return Some(format!("its {} has {got} values, not {wanted}", place()));
            }
            if !got
                .matches(is_punctuation)
                .eq(wanted.matches(is_punctuation))
            {
                let (got, wanted) = (quoted(got), quoted(wanted));
                return Some(format!("its {} is {got}, not {wanted}", place()));
            }
            let scale = Some(Scale::of(words(wanted))).filter(|own| own.is_array);
            for (index, (got, wanted)) in words(got).zip(words(wanted)).enumerate() {
                let Some(errors) = self.mismatch(got, wanted, scale.unwrap_or(shared)) else {
                    continue;
                };
                differing += 1;
                first.get_or_insert_with(|| {
                    let (place, got, wanted) = (place(), quoted(got), quoted(wanted));
                    let errors = errors.map(|(error, allowed)| match allowed {
                        0.0 => format!(", an error of {error:.2e}"),
                        _ => format!(", an error of {error:.2e} where {allowed:.2e} is allowed"),
                    });
                    let errors = errors.unwrap_or_default();
                    format!(
                        "its {place} has {got} in the place of {wanted} at index {index}{errors}"
                    )
                });
            }
            total += lengths[0];
        }
        first.map(|first| format!("{first}; {differing} of {total} values differ"))
    }
}

/// Whether results have numbers, and every one is a NaN. Such results would agree with each other.
pub(super) fn is_all_nan(results: &str) -> bool {
    let mut numbers = words(results).filter_map(number).peekable();
    numbers.peek().is_some() && numbers.all(f64::is_nan)
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| letter.is_whitespace() || is_punctuation(letter))
        .filter(|word| !word.is_empty())
}

fn is_punctuation(letter: char) -> bool {
    matches!(
        letter,
        ',' | ';' | ':' | '=' | '(' | ')' | '[' | ']' | '{' | '}'
    )
}

/// A hash such as `12e3456` overflows, and is no infinity.
fn number(word: &str) -> Option<f64> {
    let number: f64 = word.parse().ok()?;
    (number.is_finite() || !word.contains(|letter: char| letter.is_ascii_digit())).then_some(number)
}

fn is_integer(word: &str) -> bool {
    let digits = word.trim_start_matches(['+', '-']);
    digits.bytes().all(|digit| digit.is_ascii_digit())
}

/// A long text is left out and not cut, as part of a secret could not be known for one.
fn quoted(text: &str) -> String {
    match text.len() {
        ..=160 => format!("`{text}`"),
        length => format!("a text of {length} bytes"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn difference(
        got: &str,
        wanted: &str,
        relative: Option<f64>,
        absolute: Option<f64>,
    ) -> Option<String> {
        Tolerance { relative, absolute }.difference(got, wanted)
    }

    #[test]
    fn numbers_match_within_the_tolerance_and_text_exactly() {
        for (got, wanted, relative, absolute, matches) in [
            ("[1.0000001, 2] ok", "[1.0, 2.0] ok", None, None, true),
            ("1.000005", "1.0", None, None, false),
            ("1.001", "1.0", Some(0.01), None, true),
            ("2e-9", "1e-9", Some(0.01), None, false),
            ("1e-9", "0", None, None, true),
            (
                "18446744073709551615",
                "18446744073709551614",
                None,
                None,
                false,
            ),
            ("1001", "1000", Some(0.01), None, true),
            ("nan", "1.0", Some(1e9), None, false),
            ("1 -nan inf", "1 NaN Infinity", None, None, true),
            ("1 -inf", "1 inf", None, None, false),
            ("12e3456", "13e3456", None, None, false),
            ("1 OK", "1 ok", None, None, false),
            ("1 2", "1", None, None, false),
            ("[1 2]", "(1 2)", None, None, false),
            (" -0.00   1", "0.00 1", None, None, true),
            ("", "1", None, None, false),
            // Noise goes by the typical number, in a line or over lines.
            (
                "16.2 0.00059223 15.9",
                "16.2 0.00059288 15.9",
                None,
                None,
                true,
            ),
            ("16\n0.00059223\n15", "16\n0.00059288\n15", None, None, true),
            (
                "16.2 0.00059223 15.9",
                "16.2 0.00059288 15.9",
                Some(0.0),
                None,
                false,
            ),
            ("1e12 0.6", "1e12 0.5", None, None, false),
            ("1e12\n0.5 0.26", "1e12\n0.5 0.25", None, None, false),
            (
                "4000000000 5000000000 0.6",
                "4000000000 5000000000 0.5",
                None,
                None,
                false,
            ),
            ("900000 900001 7", "900000 900001 8", None, None, false),
            (
                "1e9 1e9 1e9 1e9 1e9 1e9 1e9 1e9\n0.6",
                "1e9 1e9 1e9 1e9 1e9 1e9 1e9 1e9\n0.5",
                None,
                None,
                false,
            ),
            (
                "16.0001 9 9 9 9 9 9 9",
                "16.0002 9 9 9 9 9 9 9",
                None,
                None,
                true,
            ),
            (
                "16.001 9 9 9 9 9 9 9",
                "16.002 9 9 9 9 9 9 9",
                None,
                None,
                false,
            ),
            // As `numpy.allclose` has it.
            ("101.4", "100.0", Some(0.01), Some(0.5), true),
            ("101.6", "100.0", Some(0.01), Some(0.5), false),
            ("0.005", "0", Some(0.01), Some(0.001), false),
            ("101", "100", None, Some(1.0), true),
            (
                "16.2 0.00059223 15.9",
                "16.2 0.00059288 15.9",
                None,
                Some(0.0),
                false,
            ),
        ] {
            let difference = difference(got, wanted, relative, absolute);
            assert_eq!(
                difference.is_none(),
                matches,
                "{got} against {wanted}: {difference:?}"
            );
        }
    }

    #[test]
    fn a_sum_in_another_order_matches_and_a_lost_term_does_not() {
        let term = |row: u32, k: u32| {
            ((row * 4099 + k).wrapping_mul(2_654_435_761) >> 8) as f32 / 8_388_608.0 - 1.0
        };
        let sums = |order: &[u32]| {
            let sum = |row| order.iter().map(|&k| term(row, k)).sum::<f32>().to_string();
            (0..200).map(sum).collect::<Vec<_>>().join(" ")
        };
        let order: Vec<u32> = (0..256).collect();
        let backwards: Vec<u32> = order.iter().rev().copied().collect();
        assert_ne!(sums(&backwards), sums(&order));
        assert_eq!(
            difference(&sums(&backwards), &sums(&order), None, None),
            None
        );
        assert!(difference(&sums(&order[1..]), &sums(&order), None, None).is_some());
    }

    #[test]
    fn the_message_has_the_index_the_error_and_the_count() {
        assert_eq!(
            difference("1\n1.0 2.5 3.5", "1\n1.0 2.0 3.0", None, None).unwrap(),
            "its result line 2 has `2.5` in the place of `2.0` at index 1, \
             an error of 5.00e-1 where 2.00e-6 is allowed; 2 of 4 values differ"
        );
    }

    #[test]
    fn only_a_result_without_any_other_number_is_all_nan() {
        assert!(is_all_nan("sum [nan, -nan]\nNaN\n"));
        assert!(!is_all_nan("nan 1\n") && !is_all_nan("ok\n"));
    }
}
