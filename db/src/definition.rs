//! What a user's own rule consists of, kept so that a change to it can be noticed.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use kerntune_space::{Space, Workload};
use serde::{Deserialize, Serialize};

use crate::DbError;

/// A user's rule as it was tuned: its space, its commands and the digests of its source files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Definition {
    space: Space,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    commands: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    sources: Vec<Source>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Source {
    path: PathBuf,
    fnv1a: u64,
}

impl Definition {
    /// A rule with this space, and no command or source file.
    pub fn new(space: Space) -> Self {
        Self {
            space,
            commands: Vec::new(),
            sources: Vec::new(),
        }
    }

    /// Adds a command's template, or any other text whose change should make records stale.
    #[must_use]
    pub fn with_command(mut self, command: impl Into<String>) -> Self {
        self.commands.push(command.into());
        self
    }

    /// Adds a source file, with a digest of what it holds now.
    pub fn with_source(mut self, path: impl AsRef<Path>) -> Result<Self, DbError> {
        let path = path.as_ref();
        if path.to_str().is_none() {
            return Err(DbError::reading(path)(io::Error::other(
                "its name is not UTF-8",
            )));
        }
        let fnv1a = digest(path).map_err(DbError::reading(path))?;
        self.sources.push(Source {
            path: path.to_owned(),
            fnv1a,
        });
        Ok(self)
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
    }

    /// Whether a source file now holds something else. A relative path is tried from the working
    /// directory and then from `folder`, and a file that is in neither goes unchecked.
    pub(crate) fn source_changed(&self, folder: &Path) -> bool {
        self.sources
            .iter()
            .any(|source| source.matches(folder).next() == Some(false))
    }

    /// Whether a source file has changed in both places. The one in the working directory may only share its name.
    pub(crate) fn source_surely_changed(&self, folder: &Path) -> bool {
        self.sources
            .iter()
            .any(|source| source.matches(folder).max() == Some(false))
    }
}

impl Source {
    /// For each place that has the file, whether it is as it was.
    fn matches(&self, folder: &Path) -> impl Iterator<Item = bool> {
        let places = [self.path.clone(), folder.join(&self.path)];
        places
            .into_iter()
            .filter_map(|path| Some(digest(&path).ok()? == self.fnv1a))
    }
}

/// A record's definition, which may still be the text that the file had.
#[derive(Debug)]
pub(crate) struct Kept {
    text: Box<str>,
    read: OnceLock<Option<Box<Definition>>>,
}

impl Kept {
    pub(crate) fn unread(text: &str) -> Self {
        Self {
            text: text.into(),
            read: OnceLock::new(),
        }
    }

    pub(crate) fn get(&self) -> Option<&Definition> {
        self.read
            .get_or_init(|| ron::from_str(&self.text).ok())
            .as_deref()
    }
}

impl From<Definition> for Kept {
    fn from(definition: Definition) -> Self {
        Self {
            text: Box::default(),
            read: Some(Box::new(definition)).into(),
        }
    }
}

/// FNV-1a: the standard library's hashers may change between releases, and a stored digest must not.
fn digest(path: &Path) -> io::Result<u64> {
    let mut reader = BufReader::new(File::open(path)?);
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    loop {
        let bytes = reader.fill_buf()?;
        let length = bytes.len();
        if length == 0 {
            return Ok(hash);
        }
        for &byte in bytes {
            hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
        reader.consume(length);
    }
}
