//! A named rule, and what the spaces of all families share.

use crate::workload::keys::Keys;
use crate::{Dtype, Knob, Space, Target, Value, WorkloadError};

/// A rule whose keys describe an operator of the type `T`.
#[derive(Clone, Copy)]
pub(crate) struct Rule<T> {
    pub(crate) name: &'static str,
    /// Raise it when a stored schedule would run other loops than it was timed with.
    pub(crate) version: u32,
    pub(crate) keys: &'static [&'static str],
    pub(crate) read: fn(&mut Keys<'_>) -> Result<T, WorkloadError>,
}

/// The values of a `threads` knob: the powers of two below the target's count, and that count.
pub(super) fn thread_counts(target: &Target) -> impl Iterator<Item = usize> {
    let most = target.threads();
    std::iter::successors(Some(1), move |&count: &usize| {
        (count < most).then(|| most.min(count.saturating_mul(2)))
    })
}

/// The sizes up to the first that covers `extent`.
pub(super) fn covering(sizes: &[usize], extent: usize) -> &[usize] {
    let last = sizes.iter().position(|&size| size >= extent);
    &sizes[..last.map_or(sizes.len(), |last| last + 1)]
}

/// The most of those that a default starts, for so many cycles of work.
pub(super) fn default_threads(target: &Target, cycles: f64) -> usize {
    /// The fewest cycles for which another thread pays.
    const THREAD_CYCLES: f64 = 15e3;
    let paying = thread_counts(target)
        .take_while(|&threads| threads == 1 || threads as f64 * THREAD_CYCLES <= cycles);
    paying.last().unwrap_or(1)
}

/// Reads the type of a rule that takes only `f32`.
pub(super) fn require_f32(keys: &mut Keys<'_>) -> Result<(), WorkloadError> {
    match keys.dtype()? {
        Dtype::F32 => Ok(()),
        _ => Err(keys.refuse("dtype", "this rule takes only f32")),
    }
}

/// A space whose default has those of these values that it has a knob for.
pub(super) fn space_of(
    knobs: Vec<Knob>,
    conditions: Vec<String>,
    default: impl IntoIterator<Item = (&'static str, Value)>,
) -> Space {
    let default =
        (default.into_iter()).filter(|(name, _)| knobs.iter().any(|knob| knob.name() == *name));
    let space = Space::builder().default_schedule(default.collect());
    let space = knobs
        .into_iter()
        .fold(space, |space, knob| space.knob(knob));
    let space = (conditions.into_iter()).fold(space, |space, text| space.condition(text));
    space.build().expect("the default is valid")
}
