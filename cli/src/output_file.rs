//! The file that `--output` names. It replaces only an earlier output of its kind, and all at once.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use kerntune_space::internal::without_bom;
use same_file::{Handle, is_same_file};

use crate::error::{At, Error, Result};

/// As many links in a row as Linux follows.
const MOST_LINKS: usize = 40;

/// What a command writes.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Page,
    Tensor,
    JsonExport,
    CsvExport,
    CHeader,
}

impl Kind {
    /// Its name, and how such a file starts.
    fn signature(self) -> (&'static str, &'static [u8]) {
        match self {
            Self::Page => ("an HTML page", b"<!DOCTYPE html"),
            Self::Tensor => ("a .npy file", b"\x93NUMPY"),
            Self::JsonExport => ("a JSON export", b"{\"workload\":"),
            Self::CsvExport => ("a CSV export", b"workload,schedule,cpu,"),
            Self::CHeader => (
                "an exported header",
                b"/* Schedules from a kerntune database",
            ),
        }
    }
}

pub(crate) struct OutputFile<'a>(&'a Path);

impl<'a> OutputFile<'a> {
    /// Refuses a path that names one of the command's inputs, or a file of another kind.
    pub(crate) fn new(
        path: &'a Path,
        kind: Kind,
        inputs: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Self> {
        // A pipe or a device loses nothing, and opening it may block.
        if !path.is_file() {
            return Ok(Self(path));
        }
        let refuse = |cause: &str| {
            Err(Error::new(format_args!(
                "{} is {cause}; give --output another name",
                path.display()
            )))
        };
        let is_output = |input: &Path| input.is_file() && is_same_file(input, path).unwrap_or(true);
        if inputs.into_iter().any(|input| is_output(input.as_ref())) {
            return refuse("an input of this command");
        }
        let mut start = Vec::new();
        // Renaming over it would succeed even if it is read-only.
        let opened = OpenOptions::new().read(true).write(true).open(path);
        opened
            .and_then(|file| file.take(256).read_to_end(&mut start))
            .at(format_args!("cannot write {}", path.display()))?;
        let (name, signature) = kind.signature();
        let first = without_bom(&start).get(..signature.len());
        if start.is_empty() || first.is_some_and(|first| first.eq_ignore_ascii_case(signature)) {
            Ok(Self(path))
        } else {
            refuse(&format!("not {name}, and would be lost"))
        }
    }

    /// If `fill` or the disk fails, the path holds what it did before.
    pub(crate) fn write(self, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let fill = |file: &File| -> Result<()> {
            let mut writer = BufWriter::new(file);
            fill(&mut writer)?;
            Ok(writer.flush()?)
        };
        let written = if self.is_stream() {
            let file = OpenOptions::new().append(true).open(self.0);
            file.map_err(Error::from).and_then(|file| fill(&file))
        } else {
            replace(&destination(self.0), fill)
        };
        written.at(format_args!("cannot write {}", self.0.display()))
    }

    /// Whether it is a pipe, a device or our own standard output, which no new file can stand for.
    fn is_stream(&self) -> bool {
        let is_stdout = || io::Result::Ok(Handle::from_path(self.0)? == Handle::stdout()?);
        self.0.exists() && (!self.0.is_file() || is_stdout().unwrap_or(false))
    }
}

/// Where a link leads, even to a file that is yet to be made.
fn destination(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let chain = std::iter::successors(Some(path.to_owned()), follow);
    chain.take(MOST_LINKS).last().unwrap_or_default()
}

fn replace(path: &Path, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    // Unlike a plain temporary file, this one gets the permissions of any new file.
    let copy = tempfile::Builder::new()
        .prefix(".kerntune-")
        .make_in(path.parent().unwrap_or(path), |copy| File::create_new(copy))?;
    if let Ok(old) = fs::metadata(path) {
        copy.as_file().set_permissions(old.permissions())?;
    }
    fill(copy.as_file())?;
    copy.as_file().sync_all()?;
    copy.persist(path).map_err(|error| error.error)?;
    Ok(())
}
