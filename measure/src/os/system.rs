//! Memory and processes where there is no `/proc`.

use sysinfo::System;

pub(crate) fn available_memory() -> u64 {
    let mut system = System::new();
    system.refresh_memory();
    // A system that `sysinfo` doesn't know reports none.
    match system.available_memory() {
        0 => u64::MAX,
        bytes => bytes,
    }
}

/// These systems' schedulers are left to place the threads.
pub(crate) fn current_core() -> Option<usize> {
    None
}

pub(crate) fn move_off(_: &[usize]) {}

/// The number of each process, and that of its parent.
#[cfg(unix)]
pub(super) fn processes() -> Vec<(i32, i32)> {
    use sysinfo::{ProcessRefreshKind, ProcessesToUpdate};

    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing());
    (system.processes().iter())
        .filter_map(|(id, process)| Some((id.as_u32() as i32, process.parent()?.as_u32() as i32)))
        .collect()
}
