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
            let (knob, value) = (name.to_owned(), value.to_string());
            typos.push(Typo::Word { knob, value });
        }
        let is_named = commands.measured().any(|command| command.names(name));
        if commands.run.is_some() && knob.values().len() > 1 && !is_named {
            typos.push(Typo::IdleKnob(name.to_owned()));
        }
    }
    let absent = commands.spec.sources.iter().filter(|path| !path.exists());
    typos.extend(absent.cloned().map(Typo::AbsentSource));
    typos
}

/// A word of a plain list that was meant for several values. One in a Python list is meant as it is.
fn misread_value<'k>(commands: &Commands, knob: &'k Knob) -> Option<&'k Value> {
    let mut texts = commands
        .spec
        .knobs
        .iter()
        .filter_map(|text| text.split_once('='));
    let (_, text) = texts.find(|(name, _)| name.trim() == knob.name())?;
    if text.contains(['\'', '"']) {
        return None;
    }
    let values = knob.values();
    // Among words alone, as in `cores=0-3,4-7`, a range is likely a word too.
    let is_among_numbers = || values.iter().any(|value| value.as_float().is_some());
    let word = values
        .iter()
        .find(|value| value.as_str().is_some_and(is_several))?;
    (values.len() == 1 || is_among_numbers()).then_some(word)
}

/// As `1-8`, `1:8`, `1 2 4`, `{1`, `1 to 8` or `divisor(n)` are.
fn is_several(word: &str) -> bool {
    let is_call = word.strip_suffix(')').and_then(|call| call.split_once('('));
    let is_call =
        is_call.is_some_and(|(name, _)| name.chars().all(|c| c.is_alphanumeric() || c == '_'));
    let spaced = word.replace("...", " ").replace(" to ", " ");
    let parts: Vec<&str> = spaced
        .split(|letter: char| letter.is_whitespace() || "-–—…~:;|{}()[]".contains(letter))
        .filter(|part| !part.is_empty())
        .collect();
    let is_number = |part: &&str| part.parse::<f64>().is_ok_and(f64::is_finite);
    let is_from_number = parts.len() == 2 && is_number(&parts[0]) && parts[1].len() == 1;
    let is_list = word.contains([' ', ';', '|']) && !word.starts_with('-');
    is_call || is_from_number || (!parts.is_empty() && parts.iter().all(is_number)) || is_list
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
