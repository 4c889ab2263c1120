//! Memory for trial tensors, and what else a trial asks of the operating system and the caches.

use std::{ptr, slice};

/// From this size on a tensor asks for huge pages, as NumPy's arrays do.
#[cfg(target_os = "linux")]
const HUGE: usize = 4 << 20;

/// Zeroed bytes between two pages that fault when they are touched.
pub(super) struct Pages {
    mapping: *mut u8,
    mapped: usize,
    page: usize,
}

// SAFETY: the mapping is owned, like a `Vec`'s memory.
unsafe impl Send for Pages {}
// SAFETY: shared references give only shared access.
unsafe impl Sync for Pages {}

impl Pages {
    /// At least `bytes`, in whole pages; `None` where the system refuses them.
    pub(super) fn new(bytes: usize) -> Option<Self> {
        let page = page_size();
        let usable = bytes.max(1).checked_next_multiple_of(page)?;
        let mapped = usable.checked_add(2 * page)?;
        // SAFETY: a new private mapping aliases nothing, and the later calls stay inside it.
        unsafe {
            let mapping = libc::mmap(
                ptr::null_mut(),
                mapped,
                libc::PROT_NONE,
                libc::MAP_PRIVATE | libc::MAP_ANON,
                -1,
                0,
            );
            if mapping == libc::MAP_FAILED {
                return None;
            }
            let pages = Self {
                mapping: mapping.cast(),
                mapped,
                page,
            };
            #[cfg(target_os = "linux")]
            if bytes >= HUGE {
                libc::madvise(mapping, mapped, libc::MADV_HUGEPAGE);
            }
            (libc::mprotect(
                mapping.byte_add(page),
                usable,
                libc::PROT_READ | libc::PROT_WRITE,
            ) == 0)
                .then_some(pages)
        }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        // SAFETY: the pages between the guards are readable and initialised.
        unsafe { slice::from_raw_parts(self.mapping.add(self.page), self.mapped - 2 * self.page) }
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and they are writable.
        unsafe {
            slice::from_raw_parts_mut(self.mapping.add(self.page), self.mapped - 2 * self.page)
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing borrows it any more.
        unsafe { libc::munmap(self.mapping.cast(), self.mapped) };
    }
}

fn page_size() -> usize {
    // SAFETY: it only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The memory that could be had without swapping, within this process's control group.
pub(super) fn available() -> u64 {
    let system = system_available();
    let limit = std::fs::read_to_string("/sys/fs/cgroup/memory.max")
        .ok()
        .and_then(|text| text.trim().parse().ok());
    limit.map_or(system, |limit: u64| limit.min(system))
}

fn system_available() -> u64 {
    let listed = std::fs::read_to_string("/proc/meminfo")
        .ok()
        .and_then(|text| {
            let line = text
                .lines()
                .find_map(|line| line.strip_prefix("MemAvailable:"))?;
            line.trim().strip_suffix(" kB")?.parse::<u64>().ok()
        });
    // SAFETY: it only reads a setting.
    listed.map_or_else(
        || unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as u64 * page_size() as u64,
        |kilobytes| kilobytes << 10,
    )
}

/// Writes `bytes` back to memory and drops them from every cache.
pub(super) fn evict(bytes: &[u8]) {
    let lines = bytes
        .iter()
        .step_by(crate::buffer::LINE)
        .chain(bytes.last())
        .map(ptr::from_ref);
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::{asm, x86_64};
        // The older instruction waits for each line in turn, which takes some fifty times as long.
        static OVERLAPS: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
            x86_64::__cpuid(0).eax >= 7 && x86_64::__cpuid_count(7, 0).ebx >> 23 & 1 == 1
        });
        let overlaps = *OVERLAPS;
        // SAFETY: each address is readable, no value changes, and the CPU has the instruction.
        unsafe {
            for line in lines {
                if overlaps {
                    asm!("clflushopt [{}]", in(reg) line, options(nostack, preserves_flags));
                } else {
                    x86_64::_mm_clflush(line);
                }
            }
            x86_64::_mm_mfence();
        }
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: each address is readable, and no value changes.
    unsafe {
        for line in lines {
            std::arch::asm!("dc civac, {}", in(reg) line, options(nostack, preserves_flags));
        }
        std::arch::asm!("dsb ish", options(nostack, preserves_flags));
    }
}
