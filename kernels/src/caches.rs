//! The size of this CPU's caches.

use std::sync::LazyLock;

/// One core's second cache, or a common size where the machine doesn't tell.
pub fn l2_bytes() -> usize {
    static BYTES: LazyLock<usize> =
        LazyLock::new(|| reported_l2().unwrap_or(1 << 20).clamp(128 << 10, 4 << 20));
    *BYTES
}

#[cfg(target_arch = "x86_64")]
fn reported_l2() -> Option<usize> {
    let cache = raw_cpuid::CpuId::new()
        .get_cache_parameters()?
        .find(|cache| cache.level() == 2)?;
    Some(
        cache.associativity()
            * cache.physical_line_partitions()
            * cache.coherency_line_size()
            * cache.sets(),
    )
}

/// Only Linux shows it.
#[cfg(not(target_arch = "x86_64"))]
fn reported_l2() -> Option<usize> {
    let size = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index2/size").ok()?;
    Some(size.trim().strip_suffix('K')?.parse::<usize>().ok()? << 10)
}
