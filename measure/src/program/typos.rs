//! What is valid in a rule, but hardly what its author meant.

use kerntune_space::{Knob, Space, Value, Workload};

use super::commands::Commands;
use super::error::Typo;

pub(super) fn likely_typos(commands: &Commands, workload: &Workload, space: &Space) -> Vec<Typo> {
    let mut typos = Vec::new();
    for knob in space.knobs() {
        let name = knob.name();
        // A command finds a key whatever its case, but a knob first.
        if workload.params().any(|(key, _)| key == name) {
            typos.push(Typo::HiddenKey(name.to_owned()));
        }
        if let Some(value) = misread_value(commands, knob) {
            let knob = name.to_owned();
            typos.push(Typo::Word { knob, value });
        }
        let is_named = commands.measured().any(|command| command.takes(name));
        if commands.run.is_some() && knob.values().len() > 1 && !is_named {
            typos.push(Typo::IdleKnob(name.to_owned()));
        }
    }
    let absent = commands.spec.sources.iter().filter(|path| !path.exists());
    typos.extend(absent.cloned().map(Typo::AbsentSource));
    typos
}

/// A word of a plain list that was meant for several values. One in a Python list is meant as it is.
fn misread_value(commands: &Commands, knob: &Knob) -> Option<String> {
    let mut texts = commands
        .spec
        .knobs
        .iter()
        .filter_map(|text| text.split_once('='));
    let (_, text) = texts.find(|(name, _)| name.trim() == knob.name())?;
    if text.contains(['\'', '"']) {
        return None;
    }
    let words = |is_it: fn(&str) -> bool| {
        (knob.values().iter()).find(|value| value.as_str().is_some_and(is_it))
    };
    let inside = text.trim().strip_prefix('[').unwrap_or_default();
    let is_bracketed_range =
        inside.starts_with(|first: char| first.is_ascii_digit()) && is_range(inside);
    let word = match knob.values() {
        // Python takes `[1-8]` for -7.
        [only] if only.as_int().is_some_and(i64::is_negative) && is_bracketed_range => {
            return Some(text.trim().to_owned());
        }
        [_] => words(is_several),
        // Among words alone, as in `cores=0-3,4-7`, a range is likely a word too.
        values if values.iter().any(|value| value.as_float().is_some()) => words(is_range),
        _ => None,
    };
    word.map(Value::to_string)
}

/// As `divisor(n)` and `a b` are, or a range.
fn is_several(word: &str) -> bool {
    let call = word.strip_suffix(')').and_then(|call| call.split_once('('));
    let is_call =
        call.is_some_and(|(name, _)| name.chars().all(|c| c.is_alphanumeric() || c == '_'));
    is_call || is_range(word) || (word.contains([' ', ';', '|']) && !word.starts_with('-'))
}

/// As `1-8`, `1:8`, `1-n`, `1 2 4` and `1 to 8` are.
fn is_range(word: &str) -> bool {
    let spaced = word.replace("...", " ").replace(" to ", " ");
    let parts: Vec<&str> = spaced
        .split(|letter: char| letter.is_whitespace() || "-–—…~:;|{}()[]".contains(letter))
        .filter(|part| !part.is_empty())
        .collect();
    let is_number = |part: &&str| part.parse::<f64>().is_ok_and(f64::is_finite);
    match parts[..] {
        [] => false,
        [from, to] if to.len() == 1 => is_number(&from),
        _ => parts.iter().all(is_number),
    }
}

#[cfg(test)]
mod tests {
    use super::is_several;

    #[test]
    fn a_range_or_a_list_in_other_words_is_told_from_a_word() {
        for word in [
            "1-8",
            "1–8",
            "1:8:2",
            "1 2 4",
            "1;2",
            "{1",
            "1 to 8",
            "1-n",
            "divisor(n)",
            "a b",
            "a|b",
        ] {
            assert!(is_several(word), "{word}");
        }
        for word in [
            "x86-64", "-O2", "-O2 -g", "cuda:0", "4x8", "auto", "gcc-13", "",
        ] {
            assert!(!is_several(word), "{word}");
        }
    }
}
