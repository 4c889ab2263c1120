//! Places the tensors between steps in one block of memory.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use kerntune_kernels::PlanError;
use kerntune_kernels::internal::Buffer as Bytes;

use super::memory::Place;
use super::program::{Buffer, Program};

/// The bytes of a cache line, on which each tensor starts.
pub(super) const LINE: usize = 64;

/// Each buffer's place and start, and the bytes of the arena. `stages` has the steps that run
/// together; what only passes between those needs no room here.
///
/// A tensor takes the lowest gap that holds it, so that few addresses are in use and stay in cache.
pub(super) fn place(
    program: &Program,
    stages: &[Range<usize>],
) -> Result<(Vec<(Place, usize)>, usize), PlanError> {
    let start = |buffer: &Buffer| match buffer {
        Buffer::Input(at) => (Place::Input(*at), 0),
        Buffer::Output(at) => (Place::Output(*at), 0),
        Buffer::Constant(values) => (Place::Constant(values.clone()), 0),
        Buffer::Inner(_) => (Place::Arena, 0),
    };
    let (mut starts, users): (Vec<_>, _) =
        (program.buffers.iter().map(start).collect(), program.users());
    // In the order of their addresses, each with its last step.
    let (mut live, mut end): (Vec<(Range<usize>, usize)>, _) = (Vec::new(), 0);
    for steps in stages {
        live.retain(|&(_, last)| last >= steps.start);
        let buffer = program.steps[steps.end - 1].output.buffer;
        let (Buffer::Inner(len), [first, .., last] | [first @ last]) =
            (&program.buffers[buffer], &users[buffer][..])
        else {
            continue;
        };
        if *first < steps.start {
            continue;
        }
        let len = len.next_multiple_of(LINE);
        let end_before = |at: usize| at.checked_sub(1).map_or(0, |before| live[before].0.end);
        let gap = (0..live.len())
            .find(|&at| live[at].0.start - end_before(at) >= len)
            .unwrap_or(live.len());
        let start = end_before(gap);
        end = end.max(start + len);
        if end > isize::MAX as usize / 2 {
            return Err(PlanError::Memory(end));
        }
        starts[buffer].1 = start;
        live.insert(gap, (start..start + len, *last));
    }
    Ok((starts, end))
}

/// The arenas of a model that no run is using. There are as many as there have been runs at once.
#[derive(Default)]
pub(super) struct Arenas(Mutex<Vec<Bytes>>);

impl Arenas {
    pub(super) fn lend(&self, bytes: usize, run: impl FnOnce(&mut [u8])) -> Result<(), PlanError> {
        let free = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let latest = free().pop().filter(|arena| arena.bytes().len() >= bytes);
        let mut arena = latest.map_or_else(|| Bytes::zeroed(bytes), Ok)?;
        run(&mut arena.bytes_mut()[..bytes]);
        free().push(arena);
        Ok(())
    }
}
