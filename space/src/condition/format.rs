//! Which expressions a database of format 1 may hold. Version 0.1 reads fewer than this one.

use super::lex::{Token, tokens};
use super::lists::is_list;

const FUNCTIONS: [&str; 9] = [
    "min",
    "max",
    "abs",
    "range",
    "list",
    "pow2",
    "divisors",
    "splits",
    "permutations",
];

/// Whether version 0.1 surely reads a condition as this one does.
pub fn condition_fits_format_1(text: &str) -> bool {
    let loops = |(_, token): &(usize, Token)| *token == Token::Sign("for");
    fits(text) && tokens(text).is_ok_and(|all| !all.iter().any(loops))
}

/// The same for what follows `NAME=` in a knob.
pub fn values_fit_format_1(text: &str) -> bool {
    !is_list(text) || !text.starts_with('{') && fits(text)
}

fn fits(text: &str) -> bool {
    use Token::{Name, Number, Sign, Text};
    let Ok(all) = tokens(text) else { return false };
    let (places, all): (Vec<_>, Vec<_>) = all.into_iter().unzip();
    places
        .iter()
        .enumerate()
        .all(|(index, &at)| match &all[index..] {
            [Sign("&" | "|" | "^" | "~" | "<<" | ">>" | "."), ..] => false,
            [Number(_), ..] => {
                !matches!(text[at..].get(..2), Some("0b" | "0B" | "0o" | "0O" | "0X"))
            }
            // A word as a sequence, and an index of anything but a name by anything but a number.
            [Name("min" | "max"), Sign("("), Name(_), Sign(")"), ..] => false,
            [Sign("in"), Name(_), next, ..] => *next == Sign("("),
            [Sign("in"), Text(_), ..] | [Sign(")" | "]"), Sign("["), ..] => false,
            [Name(_), Sign("["), next, ..] => matches!(next, Number(_) | Sign("-")),
            [Name(function), Sign("("), ..] => FUNCTIONS.contains(function),
            _ => true,
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_grammar_fits() {
        for old in [
            "a % 0x10 == 0 and o[-1] == 'a|b'",
            "max(a, b) in range(4)",
            "a in {1, 2}",
        ] {
            assert!(condition_fits_format_1(old), "{old}");
        }
        for new in [
            "a & 1",
            "math.inf > a",
            "sum([a])",
            "'k' in o",
            "max(t)",
            "a == 0b1",
            "[1, 2][a]",
        ] {
            assert!(!condition_fits_format_1(new), "{new}");
        }
        assert!(values_fit_format_1("-O2,a|b") && values_fit_format_1("[2**i for i in range(n)]"));
        assert!(
            !values_fit_format_1("[1 << i for i in range(4)]") && !values_fit_format_1("{1, 2}")
        );
    }
}
