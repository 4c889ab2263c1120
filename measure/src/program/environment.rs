//! What a command gets besides its words: variables and configuration files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::configs::Config;
use super::error::ProgramError;
use super::placeholders::{CONFIG, Filling};
use super::spec::Spec;

#[derive(Clone, Debug, Default)]
pub(super) struct Environment {
    pub(super) variables: BTreeMap<String, String>,
    pub(super) configs: Vec<Config>,
    /// The file that a run writes its result to.
    pub(super) result: Option<String>,
    /// Where the configuration files go that have no place of their own.
    pub(super) folder: PathBuf,
}

/// Whether a shell would take it for the name of a variable.
pub(super) fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && (name.chars()).all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

impl Environment {
    pub(super) fn new(spec: &Spec) -> Result<Self, ProgramError> {
        let variable = |text: &String| {
            let pair = text
                .split_once('=')
                .filter(|(name, _)| !name.is_empty() && !name.contains(' '));
            // The text is left out, as it may be a secret.
            let cause = "write NAME=TEXT, such as OMP_NUM_THREADS={threads}".into();
            let (name, value) = pair.ok_or(ProgramError::Command {
                flag: "--env",
                cause,
            })?;
            Ok((name.to_owned(), value.to_owned()))
        };
        let configs = spec.configs.iter().map(|text| Config::read(text));
        let configs = configs.collect::<Result<Vec<_>, _>>()?;
        if configs.iter().skip(1).any(|config| config.place.is_none()) {
            let cause = "only the first is {config}; write the others as TEMPLATE=FILE".into();
            return Err(ProgramError::Command {
                flag: "--config",
                cause,
            });
        }
        Ok(Self {
            variables: spec
                .env
                .iter()
                .map(variable)
                .collect::<Result<_, ProgramError>>()?,
            configs,
            result: spec.result.clone(),
            folder: PathBuf::new(),
        })
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &str> {
        self.variables.values().map(String::as_str)
    }

    pub(super) fn assignments(&self) -> Vec<String> {
        self.variables
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect()
    }

    pub(super) fn variables(&self, filling: Filling) -> Vec<(String, String)> {
        self.variables
            .iter()
            .map(|(name, value)| (name.clone(), filling.text(value)))
            .collect()
    }

    /// Those that a command may read, which has `{config}` or not.
    pub(super) fn configs(&self, is_named: bool) -> impl Iterator<Item = &Config> {
        self.configs
            .iter()
            .filter(move |config| is_named || config.place.is_some())
    }

    /// The files of the user's that configurations are written to.
    pub(super) fn places(&self) -> impl Iterator<Item = &PathBuf> {
        self.configs
            .iter()
            .filter_map(|config| config.place.as_ref())
    }

    /// Refuses a placeholder that nothing fills, and gives the filling for a command's own check.
    pub(super) fn check<'a>(&self, filling: Filling<'a>) -> Result<Filling<'a>, ProgramError> {
        let error = |flag| move |cause| ProgramError::Command { flag, cause };
        for config in &self.configs {
            let checked = filling.check(&config.text);
            let in_file = |cause| format!("{}: {cause}", config.template.display());
            checked.map_err(in_file).map_err(error("--config"))?;
        }
        let filling = Filling {
            config: self.configs.first().map(|_| CONFIG),
            ..filling
        };
        self.values()
            .try_for_each(|value| filling.check(value))
            .map_err(error("--env"))?;
        self.result
            .iter()
            .try_for_each(|path| filling.check(path))
            .map_err(error("--result"))?;
        Ok(filling)
    }
}
