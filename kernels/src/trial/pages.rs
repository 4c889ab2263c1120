//! Memory between guard pages for trial tensors, and its eviction from the caches.

use std::{ptr, slice};

use region::{Allocation, Protection, page};

/// Zeroed bytes between two pages that fault when they are touched.
pub(super) struct Pages {
    allocation: Allocation,
    page: usize,
}

// SAFETY: the allocation is owned, like a `Vec`'s memory.
unsafe impl Send for Pages {}
// SAFETY: shared references give only shared access.
unsafe impl Sync for Pages {}

impl Pages {
    /// At least `bytes`, in whole pages; `None` where the system refuses them.
    pub(super) fn new(bytes: usize) -> Option<Self> {
        let page = page::size();
        let usable = bytes.max(1).checked_next_multiple_of(page)?;
        let mut allocation =
            region::alloc(usable.checked_add(2 * page)?, Protection::READ_WRITE).ok()?;
        let start = allocation.as_mut_ptr::<u8>();
        // From 4 MiB on a tensor asks for huge pages, as NumPy's arrays do.
        #[cfg(target_os = "linux")]
        if bytes >= 4 << 20 {
            // SAFETY: the range is the allocation, and this advice changes no byte of it.
            unsafe { libc::madvise(start.cast(), allocation.len(), libc::MADV_HUGEPAGE) };
        }
        for guard in [start, start.wrapping_add(page + usable)] {
            // SAFETY: it is the allocation's first or last page, which nothing refers to.
            unsafe { region::protect(guard, page, Protection::NONE) }.ok()?;
        }
        Some(Self { allocation, page })
    }

    fn len(&self) -> usize {
        self.allocation.len() - 2 * self.page
    }

    pub(super) fn bytes(&self) -> &[u8] {
        // SAFETY: the pages between the guards are readable and initialised.
        unsafe { slice::from_raw_parts(self.allocation.as_ptr::<u8>().add(self.page), self.len()) }
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        let (start, len) = (self.allocation.as_mut_ptr::<u8>(), self.len());
        // SAFETY: as in `bytes`. They are writable too, and borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(start.add(self.page), len) }
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_are_zeroed_and_lie_between_two_guards() {
        let mut pages = Pages::new(page::size() + 1).unwrap();
        assert_eq!(pages.bytes_mut(), vec![0; 2 * page::size()]);
        let std::ops::Range { start, end } = pages.bytes().as_ptr_range();
        let is_readable = |byte| region::query(byte).unwrap().is_readable();
        let edges = [start.wrapping_sub(1), start, end.wrapping_sub(1), end];
        assert_eq!(edges.map(is_readable), [false, true, true, false]);
    }
}
