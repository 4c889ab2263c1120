//! What a database needs of a user's space to export it as C.

use super::Space;
use crate::condition::in_c;
use crate::schedule::Schedule;

/// The default that was asked for, which this shape's conditions may have ruled out.
pub fn intended_default(space: &Space) -> Schedule {
    let given = &space.0.definition.default;
    let first = space
        .knobs()
        .iter()
        .map(|knob| (knob.name(), knob.values()[0].clone()));
    first
        .map(|(name, first)| (name, given.get(name).cloned().unwrap_or(first)))
        .collect()
}

/// The body of a C function of `const double *key` that says whether `schedule` is valid.
///
/// `keys` names the constants that vary, each with its place in `key` if it is a single number.
/// `None` means that a list needs one of them, so that only a new space can tell.
pub fn conditions_in_c(
    space: &Space,
    schedule: &Schedule,
    keys: &[(&str, Option<usize>)],
) -> Option<String> {
    let point = space
        .0
        .point(schedule)
        .ok()
        .filter(|point| space.0.is_listed(point))?;
    in_c(
        space.conditions(),
        space.knobs(),
        &space.0.definition.constants,
        &point,
        keys,
    )
}
