//! What kerntune's other crates need from this one. It is not stable: any release may change it.

// For every reader of users' files.
pub use crate::text::{TextError, read_text, without_bom};
