//! What a user's own rule consists of, kept so that a change to it can be noticed.

use std::path::{Path, PathBuf};

use kerntune_space::{Space, Workload};
use serde::{Deserialize, Serialize};

use crate::DbError;
use crate::source::{self, Change, Source};

/// A user's rule as it was tuned: its space, and digests of its commands and source files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Definition {
    space: Space,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    commands: Vec<CommandDigest>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    sources: Vec<Source>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    requirements: Vec<String>,
    /// Whether its sources were read by this process, and so from its working directory.
    #[serde(skip)]
    is_local: bool,
    /// Whether a change to the spec file is known to be accounted for.
    #[serde(skip)]
    ignores_spec: bool,
}

/// A command may hold a secret, and is only ever compared.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
struct CommandDigest(String);

impl CommandDigest {
    const PREFIX: &str = "sha256:";

    fn of(command: &str) -> Self {
        let bytes = hmac_sha256::Hash::hash(command.as_bytes());
        let digits: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        Self(format!("{}{digits}", Self::PREFIX))
    }
}

impl<'de> Deserialize<'de> for CommandDigest {
    /// The first release wrote the command itself.
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let is_digest = text.strip_prefix(Self::PREFIX).is_some_and(|digits| {
            digits.len() == 64 && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
        });
        Ok(if is_digest {
            Self(text)
        } else {
            Self::of(&text)
        })
    }
}

impl Definition {
    /// A rule with this space, and no command or source file.
    pub fn new(space: Space) -> Self {
        Self {
            space,
            commands: Vec::new(),
            sources: Vec::new(),
            requirements: Vec::new(),
            is_local: false,
            ignores_spec: false,
        }
    }

    /// Adds a command's template, or any other text whose change should make records stale.
    /// Only its SHA-256 digest is kept.
    #[must_use]
    pub fn with_command(mut self, command: impl Into<String>) -> Self {
        self.commands.push(CommandDigest::of(&command.into()));
        self
    }

    /// Sets the conditions on metrics that a winner must meet. A record that was tuned under
    /// others is stale, unless there are none.
    #[must_use]
    pub fn with_requirements(self, requirements: &[String]) -> Self {
        let mut requirements: Vec<_> = requirements
            .iter()
            .map(|text| text.trim().to_owned())
            .collect();
        requirements.sort_unstable();
        Self {
            requirements,
            ..self
        }
    }

    /// Adds a source file, with a digest of what it holds now. Its path is kept as a relative one.
    pub fn with_source(self, path: impl AsRef<Path>) -> Result<Self, DbError> {
        self.with_file(path.as_ref(), false)
    }

    /// Adds the file that the space and the commands were read from, as a source.
    pub fn with_spec(self, path: impl AsRef<Path>) -> Result<Self, DbError> {
        self.with_file(path.as_ref(), true)
    }

    fn with_file(mut self, path: &Path, spec: bool) -> Result<Self, DbError> {
        let source = Source::read(path, spec).map_err(DbError::reading(path))?;
        self.sources.push(source);
        self.is_local = true;
        Ok(self)
    }

    /// Takes the sources of another definition in the place of its own, and reads no file.
    #[must_use]
    pub fn with_sources_of(self, other: &Self) -> Self {
        Self {
            sources: other.sources.clone(),
            is_local: other.is_local,
            ..self
        }
    }

    /// Leaves out these sources, which turned out to be made by the commands.
    #[must_use]
    pub fn without_sources(mut self, paths: &[PathBuf]) -> Self {
        let names: Vec<_> = paths.iter().map(|path| source::name_of(path)).collect();
        self.sources.retain(|source| !names.contains(&source.path));
        self
    }

    /// The same commands and sources with another space. Held against a record, it passes over an
    /// edit of the spec file, which is where a space is changed.
    #[must_use]
    pub fn with_space(self, space: Space) -> Self {
        Self {
            space,
            ignores_spec: true,
            ..self
        }
    }

    /// Notes where the sources are as seen from this database file, so that they are found from
    /// any working directory. A definition that was read from a file stays as it is.
    #[must_use]
    pub fn beside(mut self, database: Option<&Path>) -> Self {
        if let Some(folder) = database.and_then(Path::parent).filter(|_| self.is_local) {
            let home = source::home_from(folder, Path::new(""));
            for source in &mut self.sources {
                source.anchor(folder, home.as_deref());
            }
            self.is_local = false;
        }
        self
    }

    /// The knobs and conditions.
    pub fn space(&self) -> &Space {
        &self.space
    }

    /// The same knobs and conditions for another shape, if they leave it any schedule. A range counts as its least shape.
    pub(crate) fn space_for(&self, workload: &Workload) -> Option<Space> {
        let least: Vec<u64> = workload
            .extents()
            .iter()
            .map(|extent| *extent.start())
            .collect();
        self.space
            .with_constants(workload.with_extents(&least).ok()?.params())
            .ok()
    }

    /// Whether `current`, which is for `workload`, has other knobs, conditions or commands.
    /// If it has no command, those go unchecked.
    pub(crate) fn differs_from(&self, current: &Self, workload: &Workload) -> bool {
        // A knob's values may be a formula of the workload's keys.
        let has_same_knobs = |space: &Space| space.knobs() == current.space.knobs();
        !(has_same_knobs(&self.space)
            || self
                .space_for(workload)
                .as_ref()
                .is_some_and(has_same_knobs))
            || self.space.conditions() != current.space.conditions()
            || (!current.commands.is_empty() && self.commands != current.commands)
            || (!current.requirements.is_empty() && self.requirements != current.requirements)
    }

    /// What the rule was, wherever it was tuned. Records of one form compete in a merge.
    pub(crate) fn form(&self) -> String {
        let mut sources: Vec<_> = self.sources.iter().map(|source| source.fnv1a).collect();
        sources.sort_unstable();
        ron::to_string(&(&self.space, &self.commands, sources, &self.requirements))
            .unwrap_or_default()
    }

    /// Whether a source file now holds something else. `folder` is the database's. A file that
    /// `current` names too is the one that is meant, and one that is nowhere goes unchecked.
    pub(crate) fn source_changed(&self, current: Option<&Self>, folder: &Path) -> bool {
        let ignores_spec = current.is_some_and(|current| current.ignores_spec);
        let mut sources = self.sources.iter();
        sources.any(|source| {
            let mut named = current.iter().flat_map(|current| &current.sources);
            match named.find(|named| named.path == source.path) {
                _ if source.spec && ignores_spec => false,
                Some(named) => named.fnv1a != source.fnv1a,
                None => source.change(folder) > Change::None,
            }
        })
    }

    /// Whether a source file has changed where it was tuned. One in the working directory may only share its name.
    pub(crate) fn source_surely_changed(&self, folder: &Path) -> bool {
        let mut sources = self.sources.iter();
        sources.any(|source| source.change(folder) == Change::Certain)
    }
}
