//! A command with placeholders. It is split into words once, so that a value stays in its word.

use std::path::PathBuf;
use std::sync::Arc;

use super::environment::{Environment, is_name};
use super::error::ProgramError;
use super::placeholders::{CONFIG, DEFINES, Filling, literals, placeholders};
use super::secrets::Secrets;
use super::shell;

#[derive(Clone, Debug)]
pub(super) struct Template {
    flag: &'static str,
    words: Vec<String>,
    pub(super) environment: Arc<Environment>,
}

/// A command with everything filled in.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Invocation {
    pub(super) words: Vec<String>,
    pub(super) variables: Vec<(String, String)>,
    /// The configuration files to write first, and their texts.
    pub(super) files: Vec<(PathBuf, String)>,
    /// The file that holds its result.
    pub(super) result: Option<PathBuf>,
}

impl Template {
    pub(super) fn parse(
        flag: &'static str,
        text: &str,
        environment: Arc<Environment>,
    ) -> Result<Self, ProgramError> {
        let error = |cause: String| ProgramError::Command { flag, cause };
        let words = shell_words::split(text).map_err(|cause| error(cause.to_string()))?;
        let Some(first) = words.first() else {
            return Err(error("it is empty".into()));
        };
        if let Some((name, _)) = first.split_once('=').filter(|(name, _)| is_name(name)) {
            return Err(error(format!(
                "no shell runs it, so `{name}=…` would be taken for a program. Write --env {name}=… instead"
            )));
        }
        if let Some(operator) = shell::operator(text) {
            return Err(error(format!(
                "no shell runs it, so `{operator}` would be a plain argument. Write sh -c '…' \
                 around the command, or quote `{operator}` if it is an argument"
            )));
        }
        Ok(Self {
            flag,
            words,
            environment,
        })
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

    fn names_config(&self) -> bool {
        let texts = self.words().chain(self.environment.values());
        texts.flat_map(placeholders).any(|name| name == CONFIG)
    }

    /// Those of its words, of its variables, and of the configuration files that it may read.
    pub(super) fn placeholders(&self) -> impl Iterator<Item = &str> {
        let configs = self.environment.configs(self.names_config());
        let texts = self.words().chain(self.environment.values());
        texts
            .chain(configs.map(|config| &*config.text))
            .flat_map(placeholders)
    }

    pub(super) fn names(&self, name: &str) -> bool {
        self.placeholders().any(|own| own == name)
    }

    /// Whether a knob's value reaches it.
    pub(super) fn takes(&self, knob: &str) -> bool {
        self.placeholders().any(|own| own == knob || own == DEFINES)
    }

    pub(super) fn add_secrets_to(&self, secrets: &mut Secrets) {
        secrets.add_set_by(&self.words, literals);
        secrets.add_set_by(&self.environment.assignments(), literals);
    }

    /// Refuses a placeholder that nothing fills.
    pub(super) fn check(&self, filling: Filling) -> Result<(), ProgramError> {
        let filling = self.environment.check(filling)?;
        let checked = self.words().try_for_each(|word| filling.check(word));
        checked.map_err(|cause| ProgramError::Command {
            flag: self.flag,
            cause,
        })
    }

    pub(super) fn fill(&self, filling: Filling) -> Invocation {
        let environment = &self.environment;
        let configs = environment.configs(self.names_config());
        let files: Vec<_> = configs
            .map(|config| config.fill(filling, &environment.folder))
            .collect();
        let config = files.first().map(|(path, _)| path.display().to_string());
        let filling = Filling {
            config: config.as_deref(),
            ..filling
        };
        let result = environment.result.as_ref().filter(|_| !self.is_build());
        Invocation {
            words: self.words().flat_map(|word| filling.words(word)).collect(),
            variables: environment.variables(filling),
            result: result.map(|path| filling.text(path).into()),
            files,
        }
    }
}

#[cfg(test)]
mod tests {
    use kerntune_space::{Schedule, Workload};

    use super::*;

    fn fill(command: &str, value: &str) -> Vec<String> {
        let workload = Workload::custom("mine N=4").unwrap();
        let schedule = Schedule::default().with("a", value).with("on", true);
        let filling = Filling {
            exe: Some("out"),
            ..Filling::new(&workload, &schedule)
        };
        let template = Template::parse("--run", command, Arc::default()).unwrap();
        template.check(filling).unwrap();
        template.fill(filling).words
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
            ("cc {defines}", "x 'y", &["cc", "-Da=x 'y", "-Don=1"]),
            (
                "make CFLAGS={defines}",
                "8",
                &["make", "CFLAGS=-Da=8 -Don=1"],
            ),
            ("cc {{a...}} {...}", "1", &["cc", "{a...}", "{...}"]),
        ] {
            assert_eq!(fill(command, value), words, "{command} with `{value}`");
        }
    }
}
