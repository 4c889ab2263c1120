//! A command with `{name}` gaps. It is split into words once, so that a value stays in its word.

use kerntune_space::{Schedule, Workload};

use crate::error::{Error, Result};
use crate::output;

/// The gap for the path of what a build makes.
pub(super) const EXE: &str = "exe";
const SHELL_OPERATORS: [&str; 8] = ["|", "||", "&", "&&", ";", "<", ">", ">>"];

#[derive(Clone, Debug)]
pub(super) struct Template {
    flag: &'static str,
    words: Vec<String>,
}

/// What goes into the gaps.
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
}

impl Template {
    pub(super) fn parse(flag: &'static str, text: &str) -> Result<Self> {
        let words = shell_words::split(text)
            .map_err(|cause| Error::new(format_args!("{flag}: {cause}")))?;
        if words.is_empty() {
            return Err(Error::new(format_args!("{flag} is empty")));
        }
        if let Some(operator) = words
            .iter()
            .find(|word| SHELL_OPERATORS.contains(&word.as_str()))
        {
            output::warn(format_args!(
                "{flag} passes through no shell, so `{operator}` is a plain argument"
            ));
        }
        Ok(Self { flag, words })
    }

    /// The flag and its words, with one spelling for each way to space and quote them.
    pub(super) fn canonical(&self) -> String {
        format!("{} {}", self.flag, shell_words::join(&self.words))
    }

    pub(super) fn names(&self, name: &str) -> bool {
        self.words
            .iter()
            .any(|word| word.contains(&format!("{{{name}}}")))
    }

    /// Refuses a gap that nothing fills. A shell's `${name}` is none of ours.
    pub(super) fn check(&self, filling: Filling) -> Result<()> {
        let mut gaps = self.words.iter().flat_map(|word| pieces(word));
        let Some((_, Some(name))) = gaps.find(|(before, gap)| {
            !before.ends_with('$') && gap.is_some_and(|name| filling.get(name).is_none())
        }) else {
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
        Err(Error::new(format_args!(
            "{}: nothing fills {{{name}}}; {advice}",
            self.flag
        )))
    }

    pub(super) fn fill(&self, filling: Filling) -> Vec<String> {
        let piece = |(text, gap): (&str, Option<&str>)| match gap {
            Some(name) => {
                text.to_owned() + &filling.get(name).unwrap_or_else(|| format!("{{{name}}}"))
            }
            None => text.to_owned(),
        };
        self.words
            .iter()
            .map(|word| pieces(word).into_iter().map(piece).collect())
            .collect()
    }
}

/// A word as pieces of text, each with the name of the gap after it. Braces around anything but
/// a name are text, and `{{name}}` is the text `{name}`.
fn pieces(word: &str) -> Vec<(&str, Option<&str>)> {
    let is_name = |name: &str| {
        name.starts_with(|first: char| !first.is_ascii_digit())
            && name
                .chars()
                .all(|letter| letter.is_alphanumeric() || letter == '_')
    };
    let mut pieces = Vec::new();
    let mut start = 0;
    for (open, _) in word.match_indices('{') {
        let Some((name, after)) = word[open + 1..]
            .split_once('}')
            .filter(|(name, _)| is_name(name))
        else {
            continue;
        };
        let end = word.len() - after.len();
        if word[start..open].ends_with('{') && after.starts_with('}') {
            pieces.extend([(&word[start..open - 1], None), (&word[open..end], None)]);
            start = end + 1;
        } else {
            pieces.push((&word[start..open], Some(name)));
            start = end;
        }
    }
    pieces.push((&word[start..], None));
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_are_filled_once_and_other_braces_stay() {
        let workload = Workload::custom("mine N=4").unwrap();
        let schedule = Schedule::default().with("a", "x {n} 'y'");
        let filling = Filling {
            workload: &workload,
            schedule: &schedule,
            exe: Some("out"),
        };
        let template = Template::parse(
            "--run",
            "{exe} -D{a}{N} '{{a}} {print $1} ${HOME} {} {\"k\":{n}}'",
        )
        .unwrap();
        template.check(filling).unwrap();
        assert_eq!(
            template.fill(filling),
            ["out", "-Dx {n} 'y'4", "{a} {print $1} ${HOME} {} {\"k\":4}"]
        );
    }
}
