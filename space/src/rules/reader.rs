//! Reads a validated schedule into a typed value.

use crate::{Schedule, Value};

/// The knobs of a schedule that have yet to be read.
///
/// A rule reads its own space's schedules, so a mismatch is its bug, and panics. That includes a knob
/// that is never read, which is how a mistyped name of an optional one shows.
pub(crate) struct Reader<'a>(Vec<(&'a str, &'a Value)>);

impl<'a> Reader<'a> {
    /// What `read` makes of `schedule`, of which it must read every knob.
    pub(crate) fn all<T>(schedule: &'a Schedule, read: impl FnOnce(&mut Self) -> T) -> T {
        let mut reader = Self(schedule.iter().collect());
        let typed = read(&mut reader);
        assert!(reader.0.is_empty(), "knobs left unread: {:?}", reader.0);
        typed
    }

    /// Whether the space has this knob, and it is unread.
    pub(crate) fn has(&self, knob: &str) -> bool {
        self.0.iter().any(|(name, _)| *name == knob)
    }

    /// A knob that is a count.
    #[track_caller]
    pub(crate) fn size(&mut self, knob: &str) -> usize {
        self.read(knob, |value| value.as_int()?.try_into().ok())
    }

    /// The knob `threads`, which a target of one thread lacks.
    pub(crate) fn threads(&mut self) -> usize {
        if self.has("threads") {
            self.size("threads")
        } else {
            1
        }
    }

    /// A knob that is a count, or else `word`.
    #[track_caller]
    pub(crate) fn size_or(&mut self, knob: &str, word: &str) -> Option<usize> {
        self.read(knob, |value| match value.as_str() == Some(word) {
            true => Some(None),
            false => value.as_int()?.try_into().ok().map(Some),
        })
    }

    /// A knob that is `true` or `false`.
    #[track_caller]
    pub(crate) fn flag(&mut self, knob: &str) -> bool {
        self.read(knob, |value| {
            [false, true]
                .into_iter()
                .find(|&flag| *value == flag.into())
        })
    }

    /// A knob whose values are the `name`s of `choices`.
    #[track_caller]
    pub(crate) fn choice<T: Copy>(
        &mut self,
        knob: &str,
        choices: &[T],
        name: fn(T) -> &'static str,
    ) -> T {
        self.read(knob, |value| {
            let mut choices = choices.iter().copied();
            choices.find(|&choice| value.as_str() == Some(name(choice)))
        })
    }

    /// A knob of any other kind.
    #[track_caller]
    pub(crate) fn read<T>(&mut self, knob: &str, convert: impl FnOnce(&Value) -> Option<T>) -> T {
        let at = self.0.iter().position(|(name, _)| *name == knob);
        match at.and_then(|at| convert(self.0.swap_remove(at).1)) {
            Some(typed) => typed,
            None => panic!("the knob `{knob}` is missing, or has a value of another kind"),
        }
    }
}
