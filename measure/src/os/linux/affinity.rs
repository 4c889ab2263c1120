//! Which core a thread runs on.

use std::mem;

pub(crate) fn current_core() -> Option<usize> {
    // SAFETY: `sched_getcpu` takes nothing and touches no memory.
    unsafe { libc::sched_getcpu() }.try_into().ok()
}

/// Moves this thread to a core that it may use and that isn't `taken`, if there is one. It stays free to move on.
pub(crate) fn move_off(taken: &[usize]) {
    let size = size_of::<libc::cpu_set_t>();
    // SAFETY: a set holds only integers, each call gets a live one with its size, and only cores within it are cleared.
    unsafe {
        let mut allowed: libc::cpu_set_t = mem::zeroed();
        if libc::sched_getaffinity(0, size, &mut allowed) != 0 {
            return;
        }
        let mut free = allowed;
        for &core in taken.iter().filter(|&&core| core < 8 * size) {
            libc::CPU_CLR(core, &mut free);
        }
        // An empty set is refused. With any other, the thread has moved when the call returns.
        if libc::sched_setaffinity(0, size, &free) == 0 {
            libc::sched_setaffinity(0, size, &allowed);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_thread_that_was_moved_may_use_the_same_cores() {
        let allowed = || {
            let status = fs::read_to_string("/proc/thread-self/status").unwrap();
            let line = status
                .lines()
                .find(|line| line.starts_with("Cpus_allowed:"));
            line.unwrap().to_owned()
        };
        let before = allowed();
        for taken in [vec![current_core().unwrap()], (0..5000).collect()] {
            move_off(&taken);
            assert_eq!(allowed(), before);
        }
    }
}
