//! Keeps the values of environment variables out of failures, which end up in logs and reports.

use super::environment::is_name;
use super::results;

/// A shorter value would be found in any text by chance, so it is hidden only after its name.
const SHORTEST: usize = 6;
/// A value of this length is hidden even inside a longer word.
const UNMISTAKABLE: usize = 10;
/// Words after which a command has `name=value`, whatever the case of the name.
const SETTERS: [&str; 5] = ["env", "export", "sudo", "-e", "--env"];
const SECRET_NAMES: [&str; 5] = ["TOKEN", "SECRET", "PASS", "KEY", "CREDENTIAL"];

/// Texts to hide, the longest first, each with what is shown in its place.
#[derive(Clone, Default)]
pub(super) struct Secrets(Vec<(String, String)>);

impl Secrets {
    /// The variables that a program inherits.
    pub(super) fn inherited() -> Self {
        let mut secrets = Self::default();
        for (name, value) in std::env::vars_os() {
            secrets.add(&name.to_string_lossy(), &value.to_string_lossy());
        }
        secrets
    }

    /// Adds the variables that a command sets, as through `env` or in the script of `sh -c`.
    /// `literals` gives the parts of a value that no knob or key fills in.
    pub(super) fn add_set_by(&mut self, words: &[String], literals: fn(&str) -> Vec<&str>) {
        let mut sets = true;
        for word in words {
            let own = assignment(word).filter(|(name, _)| sets || is_upper_case(name));
            // As in `--export=ALL,NAME=value`.
            let listed = word
                .match_indices(['=', ','])
                .filter(|_| word.starts_with("--"));
            let listed = listed.filter_map(|(at, _)| assignment(&word[at + 1..]));
            let listed = listed.filter(|(name, _)| is_upper_case(name));
            let listed =
                listed.map(|(name, value)| (name, value.split(',').next().unwrap_or(value)));
            for (name, value) in own.into_iter().chain(listed) {
                match &literals(value)[..] {
                    [whole] if *whole == value => self.add(name, value),
                    parts => parts.iter().for_each(|part| self.add_value(name, part)),
                }
            }
            if word.contains([' ', '\n', ';']) {
                let script = word
                    .replace([';', '\n'], " export ")
                    .replace("&&", " export ");
                let words = shell_words::split(&script).unwrap_or_default();
                let shorter = |inner: &String| inner.len() < word.len();
                self.add_set_by(
                    &words.into_iter().filter(shorter).collect::<Vec<_>>(),
                    literals,
                );
            }
            let tool = word.rsplit('/').next().unwrap_or(word);
            sets = SETTERS.contains(&tool) || (sets && (own.is_some() || word.starts_with('-')));
        }
    }

    fn add(&mut self, name: &str, value: &str) {
        if !value.is_empty() {
            for quote in ["", "'", "\""] {
                let shown = format!("{name}={quote}${name}");
                self.insert(format!("{name}={quote}{value}"), shown);
            }
        }
        self.add_value(name, value);
    }

    /// A value also shows quoted for a shell, a line at a time, or as the words of a result.
    fn add_value(&mut self, name: &str, value: &str) {
        let quoted = value.replace('\'', r"'\''");
        let shortest = if is_secret_name(name) { 4 } else { SHORTEST };
        let lines = value.split(char::is_control).map(str::trim);
        let wholes = [value, &quoted].into_iter().chain(lines);
        let words = results::words(value).filter(|word| !word.starts_with('/'));
        for text in (wholes.filter(|text| text.len() >= shortest))
            .chain(words.filter(|word| word.len() >= UNMISTAKABLE))
        {
            self.insert(text.to_owned(), format!("${name}"));
        }
    }

    fn insert(&mut self, text: String, shown: String) {
        let place = self.0.partition_point(|(own, _)| own.len() > text.len());
        if !self.0[place..]
            .iter()
            .take_while(|(own, _)| own.len() == text.len())
            .any(|(own, _)| *own == text)
        {
            self.0.insert(place, (text, shown));
        }
    }

    /// Whether `name=NUMBER` in an output may be the echo of a variable.
    pub(super) fn has_variable(&self, name: &str) -> bool {
        let is_its = |(text, _): &(String, String)| {
            text.strip_prefix(name)
                .is_some_and(|rest| rest.starts_with('='))
        };
        self.0.iter().any(is_its) || is_upper_case(name) && is_secret_name(name)
    }

    /// The text with `$NAME` in the place of each value.
    pub(super) fn hide(&self, text: &str) -> String {
        let mut secrets = self.clone();
        // A script may set a variable of its own, and echo it.
        let echoed = text
            .split_whitespace()
            .filter_map(|word| assignment(word.trim_matches(['\'', '"'])));
        for (name, value) in echoed.filter(|(name, _)| is_upper_case(name) && is_secret_name(name))
        {
            secrets.add(name, value.trim_start_matches(['\'', '"']));
        }
        secrets.0.retain(|(secret, _)| text.contains(secret));
        let (mut hidden, mut rest) = (String::new(), text);
        while let Some(letter) = rest.chars().next() {
            let is_inside = text[..text.len() - rest.len()].ends_with(char::is_alphanumeric);
            let found = secrets.0.iter().find_map(|(secret, shown)| {
                let after = rest.strip_prefix(secret)?;
                let is_whole = !is_inside && !after.starts_with(char::is_alphanumeric);
                let is_named = shown.contains('=');
                (is_whole || (!is_named && secret.len() >= UNMISTAKABLE))
                    .then_some((&**shown, after))
            });
            let shown;
            (shown, rest) = found.unwrap_or(rest.split_at(letter.len_utf8()));
            hidden.push_str(shown);
        }
        hidden
    }
}

/// A failure's detail with `$NAME` in the place of the value of each environment variable, be it
/// one of this process or one that the command in it sets. The first release logged them.
pub fn hide_environment(detail: &str) -> String {
    let mut secrets = Secrets::inherited();
    for command in detail.split("\n  $ ").skip(1) {
        let command = command.split("\n  | ").next().unwrap_or(command);
        let words = shell_words::split(command).unwrap_or_default();
        secrets.add_set_by(&words, |value| vec![value]);
    }
    secrets.hide(detail)
}

fn assignment(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once('=')?;
    (is_name(name) && !value.starts_with('$')).then_some((name, value))
}

fn is_upper_case(name: &str) -> bool {
    !name.contains(char::is_lowercase)
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    SECRET_NAMES.iter().any(|part| name.contains(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_hidden_wherever_a_command_sets_it() {
        for command in [
            "env A=zq81xw ./k",
            "/usr/bin/env -i low=zq81xw ./k",
            "env 'A=it'\\''s zq81xw too' ./k",
            "make A=zq81xw",
            "sh -c 'cd k; low=zq81xw ./k'",
            "sh -c 'export A=\"zq81xw b\" && ./k'",
            "sh -c 'A=zq81xw ./k'",
            "docker run --env=A=zq81xw k",
            "srun --export=ALL,A=zq81xw,B=1 ./k",
        ] {
            let hidden = hide_environment(&format!("it failed\n  $ {command}\n  | no such file"));
            assert!(
                !hidden.contains("zq81") && hidden.ends_with("no such file"),
                "{hidden}"
            );
        }
    }

    #[test]
    fn echoes_are_hidden_and_other_words_stay() {
        let detail = "it failed\n  $ env PIN=12 HOST=db7.example ./k n=12\n  | PIN=12, at db7.example:80\n  | + MY_KEY=abcd\n  | abcd abcde";
        assert_eq!(
            hide_environment(detail),
            "it failed\n  $ env PIN=$PIN HOST=$HOST ./k n=12\n  | PIN=$PIN, at $HOST:80\n  | + MY_KEY=$MY_KEY\n  | $MY_KEY abcde"
        );
    }
}
