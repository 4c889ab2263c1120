//! The text of a database: a header line, then one RON record a line.

pub(crate) mod header;
pub(crate) mod read;
pub(crate) mod record_line;
pub(crate) mod version;
