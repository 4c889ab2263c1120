//! Runs the parts of a kernel on the threads that the caller lends.

use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicU64, Ordering};

/// Threads that a caller lends to a plan, such as a runtime's own pool.
///
/// ```
/// struct Scoped;
///
/// impl kerntune_kernels::Threads for Scoped {
///     fn run(&self, parts: usize, work: &(dyn Fn(usize) + Sync)) {
///         std::thread::scope(|scope| {
///             for part in 1..parts {
///                 scope.spawn(move || work(part));
///             }
///             work(0);
///         });
///     }
/// }
/// ```
pub trait Threads {
    /// Calls `work` once for each number below `parts`, side by side, and returns when all are done.
    ///
    /// No part waits for another, so any number of threads will do. A part is fastest on the thread
    /// that ran it last.
    fn run(&self, parts: usize, work: &(dyn Fn(usize) + Sync));
}

/// The rayon pool that the caller is in, or else the global one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rayon;

impl Threads for Rayon {
    fn run(&self, parts: usize, work: &(dyn Fn(usize) + Sync)) {
        fork(0..parts, work);
    }
}

/// The calling thread keeps the first part, so that a part finds its data in the same core's cache next time.
fn fork(parts: Range<usize>, work: &(dyn Fn(usize) + Sync)) {
    if parts.len() <= 1 {
        return parts.for_each(work);
    }
    let middle = parts.start + parts.len() / 2;
    rayon::join(
        || fork(parts.start..middle, work),
        || fork(middle..parts.end, work),
    );
}

/// Calls `work` exactly once for each of `parts`, with an equal share of `scratch`. Allocates nothing.
#[inline]
pub(crate) fn each_part(
    threads: &dyn Threads,
    parts: usize,
    scratch: &mut [u8],
    work: &(impl Fn(usize, &mut [u8]) + Sync),
) {
    if parts == 1 {
        work(0, scratch)
    } else {
        share_out(threads, parts, scratch, work)
    }
}

fn share_out(
    threads: &dyn Threads,
    parts: usize,
    scratch: &mut [u8],
    work: &(dyn Fn(usize, &mut [u8]) + Sync),
) {
    const WORDS: usize = 16;
    let (share, scratch) = (scratch.len() / parts, SharedOutput::new(scratch));
    for first in (0..parts).step_by(64 * WORDS) {
        let count = (parts - first).min(64 * WORDS);
        // `Threads` is a safe trait, so a part that it repeats or forgets must do no harm.
        let taken = [const { AtomicU64::new(0) }; WORDS];
        let once = |at: usize| {
            let bit = 1 << (at % 64);
            if at < count && taken[at / 64].fetch_or(bit, Ordering::Relaxed) & bit == 0 {
                let part = first + at;
                // SAFETY: the share is within the scratch memory, and its bit lets one call have it.
                work(part, unsafe {
                    slice::from_raw_parts_mut(scratch.as_ptr().add(part * share), share)
                });
            }
        };
        threads.run(count, &once);
        let is_left = |at: &usize| taken[at / 64].load(Ordering::Relaxed) >> (at % 64) & 1 == 0;
        (0..count).filter(is_left).for_each(once);
    }
}

/// An output whose parts are written by several threads, each to elements of its own.
#[derive(Clone, Copy)]
pub(crate) struct SharedOutput(*mut u8);

// SAFETY: it only carries an address. Whoever writes through it shows that the parts are disjoint.
unsafe impl Sync for SharedOutput {}

impl SharedOutput {
    pub(crate) fn new(output: &mut [u8]) -> Self {
        Self(output.as_mut_ptr())
    }

    pub(crate) fn as_ptr(self) -> *mut u8 {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_runs_once_whatever_the_threads_do() {
        struct Careless;
        impl Threads for Careless {
            fn run(&self, parts: usize, work: &(dyn Fn(usize) + Sync)) {
                [0, 0, parts, 2, usize::MAX].into_iter().for_each(work);
            }
        }
        for (threads, parts) in [
            (&Careless as &dyn Threads, 5),
            (&Careless, 1500),
            (&Rayon, 1500),
        ] {
            let mut scratch = vec![0; 2 * parts];
            each_part(threads, parts, &mut scratch, &|part, share| {
                share[0] += 1;
                share[1] = part as u8;
            });
            assert!(
                scratch
                    .into_iter()
                    .eq((0..parts).flat_map(|part| [1, part as u8]))
            );
        }
    }
}
