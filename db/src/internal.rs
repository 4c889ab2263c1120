//! The upkeep and export of a database, for kerntune's own command line.
//!
//! It is no part of the stable API, and may change in any release.

pub use crate::c_header::c_header;
pub use crate::file::DbFile;
pub use crate::lock::LockWait;
pub use crate::lookup::has_keys_of;
pub use crate::merge::Merged;
pub use crate::prune::Pruned;
