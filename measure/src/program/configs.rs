//! Configuration files, made from templates.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};

use kerntune_space::internal::read_text;

use super::error::ProgramError;
use super::placeholders::Filling;

const MOST_BYTES: u64 = 1 << 20;
/// What a template's name may have after that of its file.
const TEMPLATE_EXTENSIONS: [&str; 4] = ["in", "tmpl", "tpl", "template"];

#[derive(Clone, Debug)]
pub(super) struct Config {
    pub(super) template: PathBuf,
    pub(super) text: String,
    /// Where the program looks for it, unless it is told through `{config}`.
    pub(super) place: Option<PathBuf>,
}

fn error(path: &Path, cause: impl std::fmt::Display) -> ProgramError {
    let cause = format!("{}: {cause}", path.display());
    ProgramError::Command {
        flag: "--config",
        cause,
    }
}

impl Config {
    /// `flag` is `TEMPLATE` or `TEMPLATE=FILE`.
    pub(super) fn read(flag: &str) -> Result<Self, ProgramError> {
        let (template, place) = match flag.rsplit_once('=') {
            Some((template, place)) if !Path::new(flag).exists() => {
                (Path::new(template), Some(Path::new(place)))
            }
            _ => (Path::new(flag), None),
        };
        let file = File::open(template).map_err(|cause| error(template, cause))?;
        let text = read_text(file, MOST_BYTES).map_err(|cause| error(template, cause))?;
        if place.is_some_and(|place| place.canonicalize().ok() == template.canonicalize().ok()) {
            return Err(error(
                template,
                "it can't be both the template and the file to make",
            ));
        }
        Ok(Self {
            template: template.to_owned(),
            text,
            place: place.map(Path::to_owned),
        })
    }

    /// The file and its text. In `folder` each text has a file of its own, with the template's kind of name.
    pub(super) fn fill(&self, filling: Filling, folder: &Path) -> (PathBuf, String) {
        let text = filling.text(&self.text);
        let path = self.place.clone().unwrap_or_else(|| {
            let mut hasher = DefaultHasher::new();
            text.hash(&mut hasher);
            let extension = self.template.extension().unwrap_or_default();
            let name = match TEMPLATE_EXTENSIONS.iter().any(|own| extension == *own) {
                true => self.template.file_stem(),
                false => self.template.file_name(),
            };
            folder.join(format!(
                "{:016x}-{}",
                hasher.finish(),
                name.unwrap_or_default().display()
            ))
        });
        (path, text)
    }
}

/// A file that holds the text already keeps its date, so that make has no more to do.
pub(super) fn write(path: &Path, text: &str) -> io::Result<()> {
    match fs::read(path) {
        Ok(held) if held == text.as_bytes() => Ok(()),
        _ => fs::write(path, text),
    }
}

/// Puts a file back as it was, when dropped. Until then a copy lies beside it, which the next
/// run takes up if this one is killed.
pub(super) struct Saved {
    path: PathBuf,
    copy: PathBuf,
}

impl Saved {
    pub(super) fn new(place: &Path) -> Result<Self, ProgramError> {
        let save = || {
            let path = std::path::absolute(place)?;
            let copy = path.with_added_extension("kerntune-saved");
            if path.exists() && !copy.exists() {
                fs::copy(&path, &copy)?;
            }
            Ok(Self { path, copy })
        };
        save().map_err(|cause: io::Error| error(place, cause))
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        // It gets a new date, so that make builds from it again. If this fails, the copy stays.
        let _ = match fs::read(&self.copy) {
            Ok(bytes) => fs::write(&self.path, bytes).and_then(|()| fs::remove_file(&self.copy)),
            Err(_) => fs::remove_file(&self.path),
        };
    }
}
