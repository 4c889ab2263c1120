//! Opening a file under its lock.
//!
//! A writer may rename a finished copy over the file. Whoever gets the lock therefore checks that
//! the file is still the one that the path names.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

/// Writers take turns for a sync each, which is not worth a word.
const TICK: Duration = Duration::from_millis(250);
/// An interrupted run still stores what it has, unless the lock stays away for this many ticks.
const TICKS_BEFORE_GIVING_UP: u32 = 3;

/// How a program takes part in a long wait for the lock.
#[derive(Clone, Copy, Debug)]
pub struct LockWait {
    /// Called once, with the file's path.
    pub announce: fn(&Path),
    /// Asked now and then. The wait ends with an error once it is true.
    pub is_cancelled: fn() -> bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    /// Every write goes to the end, so that writers spare each other even where there are no locks.
    Append,
    Write,
}

/// An open file. Its lock goes when it is dropped.
pub(crate) struct Held {
    pub(crate) file: File,
    /// Some cluster file systems have no locks.
    pub(crate) lock: io::Result<()>,
}

/// Opens the file, and creates it if it is to be written.
pub(crate) fn open(path: &Path, access: Access, wait: Option<LockWait>) -> io::Result<Held> {
    let mut options = OpenOptions::new();
    options
        .read(true)
        .append(access == Access::Append)
        .write(access == Access::Write)
        .create(access != Access::Read);
    loop {
        // Opening a pipe would block, and a device has no end.
        if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let file = options.open(path)?;
        let tried = match access {
            Access::Read => file.try_lock_shared(),
            Access::Append | Access::Write => file.try_lock(),
        };
        let held = match (tried, wait) {
            (Err(TryLockError::WouldBlock), Some(wait)) => wait.on(file, access, path)?,
            (Err(TryLockError::WouldBlock), None) => block_on(file, access),
            (tried, _) => Held {
                file,
                lock: tried.map_err(io::Error::from),
            },
        };
        if held.lock.is_err() || is_named_by(&held.file, path)? {
            return Ok(held);
        }
    }
}

fn block_on(file: File, access: Access) -> Held {
    loop {
        let lock = match access {
            Access::Read => file.lock_shared(),
            Access::Append | Access::Write => file.lock(),
        };
        if !matches!(&lock, Err(error) if error.kind() == ErrorKind::Interrupted) {
            return Held { file, lock };
        }
    }
}

impl LockWait {
    /// A thread blocks in our place. Polling would lose to every process that blocks.
    fn on(self, file: File, access: Access, path: &Path) -> io::Result<Held> {
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().spawn(move || drop(sender.send(block_on(file, access))))?;
        let mut ticks = 0_u32;
        loop {
            match receiver.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => ticks = ticks.saturating_add(1),
                received => return received.map_err(io::Error::other),
            }
            if ticks == 1 {
                (self.announce)(path);
            }
            if ticks >= TICKS_BEFORE_GIVING_UP && (self.is_cancelled)() {
                let cause = "interrupted while waiting for its lock";
                return Err(io::Error::new(ErrorKind::Interrupted, cause));
            }
        }
    }
}

#[cfg(unix)]
fn is_named_by(file: &File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    let held = file.metadata()?;
    Ok(
        fs::metadata(path)
            .is_ok_and(|named| (named.dev(), named.ino()) == (held.dev(), held.ino())),
    )
}

#[cfg(not(unix))]
fn is_named_by(file: &File, path: &Path) -> io::Result<bool> {
    let held = file.metadata()?;
    Ok(fs::metadata(path).is_ok_and(|named| named.created().ok() == held.created().ok()))
}
