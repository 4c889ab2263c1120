//! Which files a command has written, by their sizes and dates.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// The most entries of folders that are looked at. Those nearest the top come first.
const MOST_ENTRIES: usize = 4096;
/// Dates move in steps of the kernel's clock, which are shorter than this.
const DATE_STEP: Duration = Duration::from_millis(12);

#[derive(Clone, Default)]
pub(super) struct Stamps(BTreeMap<PathBuf, (SystemTime, u64)>);

fn stamp(path: &Path) -> Option<(SystemTime, u64)> {
    let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some((file.modified().ok()?, file.len()))
}

impl Stamps {
    /// Of those of the paths that are files.
    pub(super) fn of(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let stamped = paths
            .into_iter()
            .filter_map(|path| stamp(&path).map(|stamp| (path, stamp)));
        Self(stamped.collect())
    }

    /// The files in these folders and below, but for hidden ones. The empty path is the working directory.
    pub(super) fn files_below(folders: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
        let mut folders: VecDeque<PathBuf> = folders.into_iter().collect();
        let (mut files, mut left) = (Vec::new(), MOST_ENTRIES);
        while let Some(folder) = folders.pop_front().filter(|_| left > 0) {
            let entries = fs::read_dir(Path::new(".").join(&folder))
                .into_iter()
                .flatten();
            for entry in entries.flatten().take(left) {
                left -= 1;
                let path = folder.join(entry.file_name());
                match entry.file_type() {
                    _ if entry.file_name().as_encoded_bytes().starts_with(b".") => {}
                    Ok(kind) if kind.is_dir() => folders.push_back(path),
                    _ => files.push(path),
                }
            }
        }
        files
    }

    /// Waits until a file that is written again would get another date.
    pub(super) fn settle(&self) {
        let ages = self.0.values().filter_map(|(date, _)| date.elapsed().ok());
        std::thread::sleep(DATE_STEP.saturating_sub(ages.min().unwrap_or(DATE_STEP)));
    }

    /// Those that are new or different since `before`.
    pub(super) fn since(mut self, before: &Self) -> Self {
        self.0
            .retain(|path, stamp| before.0.get(path) != Some(stamp));
        self
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.keys()
    }

    /// For each file, whether it is still as it was.
    pub(super) fn untouched(&self) -> impl Iterator<Item = bool> {
        self.0
            .iter()
            .map(|(path, known)| stamp(path) == Some(*known))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
