//! What a database needs of a user's space to export it as C.

use super::Space;
use crate::condition::in_c;
use crate::schedule::Schedule;

impl Space {
    /// The default that was asked for, which this shape's conditions may have ruled out.
    #[doc(hidden)]
    pub fn intended_default(&self) -> Schedule {
        let given = &self.0.definition.default;
        let first = self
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
    #[doc(hidden)]
    pub fn conditions_in_c(
        &self,
        schedule: &Schedule,
        keys: &[(&str, Option<usize>)],
    ) -> Option<String> {
        let point = self
            .0
            .point(schedule)
            .ok()
            .filter(|point| self.0.is_listed(point))?;
        in_c(
            self.conditions(),
            self.knobs(),
            &self.0.definition.constants,
            &point,
            keys,
        )
    }
}
