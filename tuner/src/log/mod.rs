//! The tuning log: a header, then one event a line.

pub(crate) mod format;
mod read;
mod write;

pub(crate) use read::{Entries, Log};
pub(crate) use write::Writer;
