//! Gives a locked file other contents, all at once, and leaves it its owner, mode and links.

use std::fs::{self, File, Metadata};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

/// Writes a copy, and renames it over `file`. Where a copy could not pass for the file, it serves
/// as a backup while the file itself is overwritten.
pub(crate) fn replace(file: &File, path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A link stays a link. The copy's name is fixed, so a killed writer leaves one at most.
    let path = fs::canonicalize(path)?;
    let mut copy = path.clone().into_os_string();
    copy.push(".kerntune-new");
    let copy = PathBuf::from(copy);
    let _ = fs::remove_file(&copy);
    let replaced = File::create_new(&copy).and_then(|mut new| {
        let old = file.metadata()?;
        let passes_for_old = take_owner(&new, &old);
        new.set_permissions(old.permissions())?;
        new.write_all(bytes)?;
        new.sync_all()?;
        if passes_for_old {
            fs::rename(&copy, &path).map(|()| sync_folder(&path))
        } else {
            overwrite(file, old.len(), bytes)
        }
    });
    let _ = fs::remove_file(&copy);
    replaced
}

/// Whether the copy can now stand for the file. Only root may give a file to another user.
#[cfg(unix)]
fn take_owner(copy: &File, old: &Metadata) -> bool {
    use std::os::unix::fs::{MetadataExt, fchown};
    let owner = |file: &Metadata| (file.uid(), file.gid());
    let has_owner = copy.metadata().is_ok_and(|new| owner(&new) == owner(old))
        || fchown(copy, Some(old.uid()), Some(old.gid())).is_ok();
    has_owner && old.nlink() == 1
}

#[cfg(not(unix))]
fn take_owner(_: &File, _: &Metadata) -> bool {
    true
}

fn overwrite(mut file: &File, old_length: u64, bytes: &[u8]) -> io::Result<()> {
    let blank = |length: u64| vec![b'\n'; length as usize];
    let length = bytes.len() as u64;
    // The room is taken first, so that a full disk changes nothing.
    file.seek(SeekFrom::End(0))?;
    let grown = file.write_all(&blank(length.saturating_sub(old_length)));
    grown.inspect_err(|_| drop(file.set_len(old_length)))?;
    // One write covers all the old lines, so that none outlives a kill before the file is cut.
    file.rewind()?;
    file.write_all(&[bytes, &blank(old_length.saturating_sub(length))].concat())?;
    file.set_len(length)?;
    file.sync_all()
}

/// Makes a new name last through a power cut, where the system allows a folder to be synced.
pub(crate) fn sync_folder(path: &Path) {
    if let Some(folder) = path.parent().and_then(|folder| File::open(folder).ok()) {
        let _ = folder.sync_all();
    }
}
