//! What Linux tells through `/proc` and its control groups.

mod affinity;
mod memory;

use std::path::Path;
use std::{env, fs};

pub(crate) use affinity::{current_core, move_off};

pub(crate) fn available_memory() -> u64 {
    memory::available(Path::new("/"), |name| env::var(name).ok())
}

/// The number of each process, and that of its parent.
pub(super) fn processes() -> Vec<(i32, i32)> {
    let ids = |entry: fs::DirEntry| {
        let process = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name before the bracket may hold anything. The state follows it, and then the parent.
        let parent = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?;
        Some((process, parent.parse().ok()?))
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(ids).collect()
}
