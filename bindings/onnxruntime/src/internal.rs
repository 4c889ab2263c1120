//! What kerntune's own crates share. It may change in any release.

pub use crate::error::Error;
pub use crate::session::{Runtime, Session};
pub use crate::value::{Array, Value};
