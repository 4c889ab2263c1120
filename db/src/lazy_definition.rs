//! A record's definition, which stays the text that the file had until it is needed.
//!
//! Building a space costs more time and memory than all else in a line.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::OnceLock;

use kerntune_space::Space;
use ron::value::RawValue;
use serde::{Serialize, Serializer};

use crate::Definition;

#[derive(Debug)]
pub(crate) enum LazyDefinition {
    Given(Box<Definition>),
    Text(Box<str>, OnceLock<Option<Box<Definition>>>),
}

impl LazyDefinition {
    /// The definition, if this release can read it. Nothing is kept, so a pass over all records holds one space at a time.
    pub(crate) fn read(&self) -> Option<Cow<'_, Definition>> {
        match self {
            Self::Text(text, kept) if kept.get().is_none() => parse(text).map(Cow::Owned),
            _ => self.keep().map(Cow::Borrowed),
        }
    }

    /// As [`read`](Self::read), for a caller that needs a reference.
    pub(crate) fn keep(&self) -> Option<&Definition> {
        match self {
            Self::Given(definition) => Some(definition),
            Self::Text(text, kept) => kept.get_or_init(|| ron::from_str(text).ok()).as_deref(),
        }
    }

    /// Why it can't be read.
    pub(crate) fn fault(&self) -> Option<ron::Error> {
        match self {
            Self::Given(_) => None,
            Self::Text(text, _) => Some(ron::from_str::<Definition>(text).err()?.code),
        }
    }

    /// As a file holds it.
    pub(crate) fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Given(definition) => ron::to_string(definition).unwrap_or_default().into(),
            Self::Text(text, _) => Cow::Borrowed(text),
        }
    }
}

/// Spaces share their lists of values while one of them lives. So the last stays for the next to
/// find, or each record of a rule would expand the same `permutations(…)` again.
fn parse(text: &str) -> Option<Definition> {
    thread_local!(static LAST: Cell<Option<Space>> = const { Cell::new(None) });
    let definition: Definition = ron::from_str(text).ok()?;
    _ = LAST.try_with(|last| last.set(Some(definition.space().clone())));
    Some(definition)
}

impl From<Definition> for LazyDefinition {
    fn from(definition: Definition) -> Self {
        Self::Given(Box::new(definition))
    }
}

impl From<&RawValue> for LazyDefinition {
    fn from(text: &RawValue) -> Self {
        text.get_ron().into()
    }
}

impl From<&str> for LazyDefinition {
    fn from(text: &str) -> Self {
        Self::Text(text.into(), OnceLock::new())
    }
}

impl Serialize for LazyDefinition {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.read() {
            Some(definition) => definition.serialize(serializer),
            None => match RawValue::from_ron(&self.text()) {
                Ok(text) => text.serialize(serializer),
                // It must not pass for a record with no rule, which is never stale.
                Err(_) => serializer.serialize_unit(),
            },
        }
    }
}
