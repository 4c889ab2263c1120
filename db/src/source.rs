//! The source files of a user's rule: how a record names them, and where they are looked for.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

/// A file, and what it held when the rule was tuned.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Source {
    /// From the run's working directory. Only the first release wrote absolute ones.
    pub(crate) path: PathBuf,
    pub(crate) fnv1a: u64,
    /// That directory, from the database's folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    home: Option<PathBuf>,
    /// Whether the file holds the rule itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) spec: bool,
    /// The absolute path that it was given by, if it was.
    #[serde(skip)]
    absolute: Option<PathBuf>,
}

/// What has become of a source.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Change {
    /// It is as it was, or can't be found.
    None,
    /// A file of its name holds something else, but may be another file.
    Likely,
    Certain,
}

impl Source {
    pub(crate) fn read(path: &Path, spec: bool) -> io::Result<Self> {
        let name = name_of(path);
        if name.to_str().is_none() {
            return Err(io::Error::other("its name is not UTF-8"));
        }
        Ok(Self {
            path: name,
            fnv1a: digest(path)?,
            home: None,
            spec,
            absolute: path.is_absolute().then(|| path.to_owned()),
        })
    }

    /// Notes where it is from the database's `folder`. `home` leads from there to the working directory.
    pub(crate) fn anchor(&mut self, folder: &Path, home: Option<&Path>) {
        self.home = home.map(Path::to_owned);
        let name = self
            .absolute
            .take()
            .map(|path| relative_path(&path, folder));
        if let Some(name) = name.filter(|name| home.is_none() && name.to_str().is_some()) {
            (self.path, self.home) = (name, Some(".".into()));
        }
    }

    /// `folder` is the database's.
    pub(crate) fn change(&self, folder: &Path) -> Change {
        let matches = |place: &Path| Some(digest(&place.join(&self.path)).ok()? == self.fnv1a);
        let home = self.home.as_ref().map(|home| folder.join(home));
        let own = match home {
            None if self.path.is_relative() => None,
            home => matches(&home.unwrap_or_default()),
        };
        if own == Some(true) {
            return Change::None;
        }
        // The database may have been merged or moved since, or the sources checked out again.
        match (own, matches(Path::new("")), matches(folder)) {
            (_, Some(true), _) | (None, _, Some(true)) | (None, None, None) => Change::None,
            (Some(_), _, None | Some(false)) => Change::Certain,
            _ => Change::Likely,
        }
    }
}

/// The path by which a record knows a file.
pub(crate) fn name_of(path: &Path) -> PathBuf {
    if path.is_relative() {
        return portable(path.components());
    }
    relative_path(path, Path::new(""))
}

/// The way to the file `path` from `folder`, or its bare name where there is none, as from another drive.
fn relative_path(path: &Path, folder: &Path) -> PathBuf {
    let name = Path::new(path.file_name().unwrap_or_default());
    let way = path.parent().and_then(|parent| way(folder, parent));
    portable(way.unwrap_or_default().0.join(name).components())
}

/// The way from a database's `folder` to a working directory. Where they share only the root,
/// it would spell out the absolute path and hold on no other machine, so there is none.
pub(crate) fn home_from(folder: &Path, directory: &Path) -> Option<PathBuf> {
    let (way, is_near) = way(folder, directory)?;
    let home = Some(portable(way.components())).filter(|home| !home.as_os_str().is_empty());
    let home = home.unwrap_or_else(|| ".".into());
    (is_near && home.to_str().is_some()).then_some(home)
}

/// The way from one folder to another, and whether they share more than the root.
fn way(from: &Path, to: &Path) -> Option<(PathBuf, bool)> {
    let in_full = |folder: &Path| {
        let folder = Path::new(".").join(folder);
        folder
            .canonicalize()
            .or_else(|_| std::path::absolute(&folder))
    };
    let (from, to) = (in_full(from).ok()?, in_full(to).ok()?);
    let shared = from.ancestors().find(|above| to.starts_with(above))?;
    let up = from.strip_prefix(shared).ok()?.components();
    let down = to.strip_prefix(shared).ok()?.components();
    let way = up.map(|_| Component::ParentDir).chain(down).collect();
    Some((way, shared.parent().is_some()))
}

/// Joined with `/`, which every system reads.
fn portable<'a>(parts: impl Iterator<Item = Component<'a>>) -> PathBuf {
    let parts = parts.filter(|part| *part != Component::CurDir);
    let parts: Vec<_> = parts.map(Component::as_os_str).collect();
    parts.join("/".as_ref()).into()
}

/// FNV-1a: the standard library's hashers may change between releases, and a stored digest must not.
fn digest(path: &Path) -> io::Result<u64> {
    // A database from elsewhere may name a device or a pipe, which has no end.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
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
