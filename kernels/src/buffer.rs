//! Memory for packed weights, and for a model's tensors.

use memmap2::MmapMut;

use crate::PlanError;
use crate::element::try_filled;

/// The size of a cache line, to which scratch memory and packed weights are aligned.
pub(crate) const LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

/// Bytes that start on a cache line.
pub struct Buffer {
    memory: Memory,
    start: usize,
    len: usize,
}

enum Memory {
    Heap(Vec<u8>),
    /// Huge pages spare the TLB, and spread evenly over a cache's sets.
    Mapped(MmapMut),
}

impl Buffer {
    /// Fails where there is no memory for it.
    pub fn zeroed(len: usize) -> Result<Self, PlanError> {
        let (memory, start) = if len < HUGE_PAGE / 2 {
            let bytes = try_filled(0, len + LINE).ok_or(PlanError::Memory(len))?;
            let start = bytes.as_ptr().addr().wrapping_neg() % LINE;
            (Memory::Heap(bytes), start)
        } else {
            let map = MmapMut::map_anon(len.saturating_add(2 * HUGE_PAGE))
                .map_err(|_| PlanError::Memory(len))?;
            let start = map.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
            // A last page that would be a quarter empty stays small. Where the advice fails, all do.
            #[cfg(target_os = "linux")]
            let _ = map.advise_range(
                memmap2::Advice::HugePage,
                start,
                (len + HUGE_PAGE / 4) / HUGE_PAGE * HUGE_PAGE,
            );
            (Memory::Mapped(map), start)
        };
        Ok(Self { memory, start, len })
    }

    /// Its contents.
    pub fn bytes(&self) -> &[u8] {
        let all: &[u8] = match &self.memory {
            Memory::Heap(bytes) => bytes,
            Memory::Mapped(map) => map,
        };
        &all[self.start..][..self.len]
    }

    /// Its contents, to change.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let all: &mut [u8] = match &mut self.memory {
            Memory::Heap(bytes) => bytes,
            Memory::Mapped(map) => map,
        };
        &mut all[self.start..][..self.len]
    }
}
