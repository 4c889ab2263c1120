//! The `{name}` placeholders of a text, and what fills them.

use std::borrow::Cow;

use kerntune_space::{Schedule, Workload};

/// The path of what a build makes.
pub(super) const EXE: &str = "exe";
/// The path of the first configuration file.
pub(super) const CONFIG: &str = "config";
/// `-DNAME=value` for every knob.
pub(super) const DEFINES: &str = "defines";

/// What goes into the placeholders. A knob comes before a key, and both before the names above.
#[derive(Clone, Copy)]
pub(super) struct Filling<'a> {
    pub(super) workload: &'a Workload,
    pub(super) schedule: &'a Schedule,
    pub(super) exe: Option<&'a str>,
    pub(super) config: Option<&'a str>,
}

/// A value as a shell reads it. A makefile would keep the quotes, so it has them only where it must.
pub fn quoted(value: &str) -> Cow<'_, str> {
    match value
        .chars()
        .all(|letter| letter.is_alphanumeric() || "_-+=.,:/%@".contains(letter))
    {
        true => value.into(),
        false => format!("'{}'", value.replace('\'', r"'\''")).into(),
    }
}

/// Each knob as a compiler's flag, quoted for a shell where its value needs that.
pub fn defines(schedule: &Schedule) -> String {
    let flags = schedule
        .iter()
        .map(|(name, value)| match &*value.to_string() {
            // To C's preprocessor, `true` is an unknown name, and so 0.
            "true" => format!("-D{name}=1"),
            "false" => format!("-D{name}=0"),
            text => format!("-D{name}={}", quoted(text)),
        });
    flags.collect::<Vec<_>>().join(" ")
}

impl<'a> Filling<'a> {
    pub(super) fn new(workload: &'a Workload, schedule: &'a Schedule) -> Self {
        Self {
            workload,
            schedule,
            exe: None,
            config: None,
        }
    }

    /// A knob or a key.
    fn setting(&self, name: &str) -> Option<String> {
        let key = || {
            self.workload
                .params()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
        };
        (self.schedule.get(name).map(ToString::to_string))
            .or_else(|| key().map(|(_, value)| value.to_owned()))
    }

    fn get(&self, name: &str) -> Option<String> {
        self.setting(name).or_else(|| match name {
            EXE => self.exe.map(String::from),
            CONFIG => self.config.map(String::from),
            DEFINES => Some(defines(self.schedule)),
            _ => None,
        })
    }

    /// What a text comes to that is not split into words, such as a variable's value.
    pub(super) fn text(&self, text: &str) -> String {
        let filled = pieces(text).into_iter().map(|piece| match piece {
            Piece::Text(text) => text.to_owned(),
            Piece::Value(name) => self.get(name).unwrap_or_else(|| format!("{{{name}}}")),
            Piece::Words(name) => self.get(name).unwrap_or_else(|| format!("{{{name}...}}")),
        });
        filled.collect()
    }

    /// What one word of a command comes to.
    pub(super) fn words(&self, word: &str) -> Vec<String> {
        if word == "{defines}" && self.setting(DEFINES).is_none() {
            return self.words("{defines...}");
        }
        let mut words = vec![String::new()];
        let mut spreads = false;
        for piece in pieces(word) {
            let parts = match piece {
                Piece::Text(text) => vec![text.to_owned()],
                Piece::Value(name) => vec![self.get(name).unwrap_or_else(|| format!("{{{name}}}"))],
                Piece::Words(name) => {
                    spreads = true;
                    let value = self.get(name).unwrap_or_else(|| format!("{{{name}...}}"));
                    // A lone quote is part of its word.
                    shell_words::split(&value)
                        .unwrap_or_else(|_| value.split_whitespace().map(String::from).collect())
                }
            };
            let mut parts = parts.into_iter();
            words
                .last_mut()
                .into_iter()
                .zip(parts.next())
                .for_each(|(last, part)| *last += &part);
            words.extend(parts);
        }
        if spreads && words == [""] {
            words.clear();
        }
        words
    }

    /// Says which placeholder nothing fills, if there is one. A shell's `${name}` is none of ours.
    pub(super) fn check(&self, text: &str) -> Result<(), String> {
        let pieces = pieces(text);
        let unfilled = pieces.windows(2).find_map(|pair| match *pair {
            [Piece::Text(before), Piece::Value(_)] if before.ends_with('$') => None,
            [_, Piece::Value(name) | Piece::Words(name)] => {
                self.get(name).is_none().then_some(name)
            }
            _ => None,
        });
        let Some(name) = unfilled else {
            return Ok(());
        };
        let knobs = self.schedule.iter().map(|(name, _)| name);
        let known: Vec<_> = knobs
            .chain(self.workload.params().map(|(key, _)| key))
            .collect();
        let advice = match name {
            EXE => "it is the output of --build, and there is none".to_owned(),
            CONFIG => "it is the file that --config makes, and there is none".to_owned(),
            _ => format!(
                "the knobs and keys are: {}. Write {{{{{name}}}}} for the text itself",
                known.join(", ")
            ),
        };
        Err(format!("nothing fills {{{name}}}; {advice}"))
    }
}

/// The parts of a text that no placeholder fills.
pub(super) fn literals(text: &str) -> Vec<&str> {
    let texts = pieces(text).into_iter().filter_map(|piece| match piece {
        Piece::Text(text) => Some(text),
        Piece::Value(_) | Piece::Words(_) => None,
    });
    texts.collect()
}

#[derive(Clone, Copy)]
enum Piece<'a> {
    Text(&'a str),
    /// `{name}`
    Value(&'a str),
    /// `{name...}`
    Words(&'a str),
}

/// The names that a word of a template asks for.
pub(super) fn placeholders(word: &str) -> impl Iterator<Item = &str> {
    pieces(word).into_iter().filter_map(|piece| match piece {
        Piece::Text(_) => None,
        Piece::Value(name) | Piece::Words(name) => Some(name),
    })
}

/// Braces around anything but a name are text, and `{{name}}` is the text `{name}`.
fn pieces(word: &str) -> Vec<Piece<'_>> {
    let is_name = |name: &str| {
        name.starts_with(|first: char| !first.is_ascii_digit())
            && name
                .chars()
                .all(|letter| letter.is_alphanumeric() || letter == '_')
    };
    let mut pieces = Vec::new();
    let mut start = 0;
    for (open, _) in word.match_indices('{') {
        let rest = &word[open + 1..];
        let (inside, after) = rest.split_at(rest.find(['{', '}']).unwrap_or(0));
        let Some(after) = after.strip_prefix('}') else {
            continue;
        };
        let piece = match inside.strip_suffix("...") {
            Some(name) if is_name(name) => Piece::Words(name),
            None if is_name(inside) => Piece::Value(inside),
            _ => continue,
        };
        let end = word.len() - after.len();
        if word[start..open].ends_with('{') && after.starts_with('}') {
            pieces.extend([&word[start..open - 1], &word[open..end]].map(Piece::Text));
            start = end + 1;
        } else {
            pieces.extend([Piece::Text(&word[start..open]), piece]);
            start = end;
        }
    }
    pieces.push(Piece::Text(&word[start..]));
    pieces
}
