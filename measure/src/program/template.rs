//! A command with `{name}` placeholders. It is split into words once, so that a value stays in its word.

use kerntune_space::{Schedule, Workload};

use super::error::ProgramError;
use super::secrets::Secrets;
use super::shell;

/// The placeholder for the path of what a build makes.
pub(super) const EXE: &str = "exe";

#[derive(Clone, Debug)]
pub(super) struct Template {
    flag: &'static str,
    words: Vec<String>,
}

/// What goes into the placeholders.
#[derive(Clone, Copy)]
pub(super) struct Filling<'a> {
    pub(super) workload: &'a Workload,
    pub(super) schedule: &'a Schedule,
    pub(super) exe: Option<&'a str>,
}

impl Filling<'_> {
    fn get(&self, name: &str) -> Option<String> {
        let key = || {
            self.workload
                .params()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
        };
        (self.schedule.get(name).map(ToString::to_string))
            .or_else(|| key().map(|(_, value)| value.to_owned()))
            .or_else(|| self.exe.filter(|_| name == EXE).map(String::from))
    }

    /// What one word of a template comes to.
    pub(super) fn fill(&self, word: &str) -> Vec<String> {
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
}

impl Template {
    pub(super) fn parse(flag: &'static str, text: &str) -> Result<Self, ProgramError> {
        let error = |cause: String| ProgramError::Command { flag, cause };
        let words = shell_words::split(text).map_err(|cause| error(cause.to_string()))?;
        if words.is_empty() {
            return Err(error("it is empty".into()));
        }
        if let Some(operator) = shell::operator(text) {
            return Err(error(format!(
                "no shell runs it, so `{operator}` would be a plain argument. Write sh -c '…' \
                 around the command, or quote `{operator}` if it is an argument"
            )));
        }
        Ok(Self { flag, words })
    }

    /// The flag and its words, with one spelling for each way to space and quote them.
    pub(super) fn canonical(&self) -> String {
        format!("{} {}", self.flag, shell_words::join(&self.words))
    }

    pub(super) fn is_build(&self) -> bool {
        self.flag == "--build"
    }

    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(String::as_str)
    }

    pub(super) fn names(&self, name: &str) -> bool {
        self.words().flat_map(placeholders).any(|own| own == name)
    }

    pub(super) fn add_secrets_to(&self, secrets: &mut Secrets) {
        secrets.add_set_by(&self.words, |value| {
            let texts = pieces(value).into_iter().filter_map(|piece| match piece {
                Piece::Text(text) => Some(text),
                Piece::Value(_) | Piece::Words(_) => None,
            });
            texts.collect()
        });
    }

    /// Refuses a placeholder that nothing fills. A shell's `${name}` is none of ours.
    pub(super) fn check(&self, filling: Filling) -> Result<(), ProgramError> {
        let unfilled = self.words().find_map(|word| {
            let is_the_shells = |name| word.contains(&format!("${{{name}}}"));
            placeholders(word).find(|name| filling.get(name).is_none() && !is_the_shells(*name))
        });
        let Some(name) = unfilled else {
            return Ok(());
        };
        let knobs = filling.schedule.iter().map(|(name, _)| name);
        let known: Vec<_> = knobs
            .chain(filling.workload.params().map(|(key, _)| key))
            .collect();
        let advice = match name {
            EXE => "it is the output of --build, and there is none".to_owned(),
            _ => format!(
                "the knobs and keys are: {}. Write {{{{{name}}}}} for the text itself",
                known.join(", ")
            ),
        };
        Err(ProgramError::Command {
            flag: self.flag,
            cause: format!("nothing fills {{{name}}}; {advice}"),
        })
    }

    pub(super) fn fill(&self, filling: Filling) -> Vec<String> {
        self.words().flat_map(|word| filling.fill(word)).collect()
    }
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
        let Some((inside, after)) = word[open + 1..].split_once('}') else {
            break;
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

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(command: &str, value: &str) -> Vec<String> {
        let filling = Filling {
            workload: &Workload::custom("mine N=4").unwrap(),
            schedule: &Schedule::default().with("a", value),
            exe: Some("out"),
        };
        let template = Template::parse("--run", command).unwrap();
        template.check(filling).unwrap();
        template.fill(filling)
    }

    #[test]
    fn placeholders_are_filled_once_and_other_braces_stay() {
        assert_eq!(
            fill(
                "{exe} -D{a}{N} '{{a}} {print $1} ${HOME} {} {\"k\":{n}}'",
                "x {n} 'y'"
            ),
            ["out", "-Dx {n} 'y'4", "{a} {print $1} ${HOME} {} {\"k\":4}"]
        );
    }

    #[test]
    fn dots_give_any_number_of_words() {
        for (command, value, words) in [
            ("cc {a...} k.c", "", &["cc", "k.c"][..]),
            ("cc {a} k.c", "", &["cc", "", "k.c"]),
            ("cc {a...}", "-O2  -g", &["cc", "-O2", "-g"]),
            (
                "cc {a...}",
                "-I 'my headers' {n}",
                &["cc", "-I", "my headers", "{n}"],
            ),
            ("cc {a...}", "it's two", &["cc", "it's", "two"]),
            ("cc x{a...}y", "1 2", &["cc", "x1", "2y"]),
            ("cc {{a...}} {...}", "1", &["cc", "{a...}", "{...}"]),
        ] {
            assert_eq!(fill(command, value), words, "{command} with `{value}`");
        }
    }
}
