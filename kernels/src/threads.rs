//! Runs the parts of a kernel on the caller's rayon pool.

use std::ops::Range;

/// Calls `work` once for each of `parts`, with an equal share of `scratch`. Allocates nothing.
#[inline]
pub(crate) fn each_part(
    parts: Range<usize>,
    scratch: &mut [u8],
    work: &(impl Fn(usize, &mut [u8]) + Sync),
) {
    if parts.len() == 1 {
        work(parts.start, scratch)
    } else {
        fork(parts, scratch, work)
    }
}

/// The calling thread keeps the first part, so that a part finds its data in the same core's cache next time.
fn fork(parts: Range<usize>, scratch: &mut [u8], work: &(impl Fn(usize, &mut [u8]) + Sync)) {
    let half = parts.len() / 2;
    let (first, second) = scratch.split_at_mut(scratch.len() / parts.len() * half);
    let middle = parts.start + half;
    rayon::join(
        || each_part(parts.start..middle, first, work),
        || each_part(middle..parts.end, second, work),
    );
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
