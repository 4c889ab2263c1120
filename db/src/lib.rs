//! The database of schedules that kerntune has tuned.
//!
//! A program opens it once, and asks for the schedule of each workload. There is always an
//! answer, which says how closely it fits and why nothing better was found.
//!
//! ```
//! use kerntune_db::{Db, Match, Reason, Record, Target, Workload};
//!
//! let mut db = Db::default(); // or Db::open("kerntune.ron")?, or include_str!(..).parse()?
//! let target = Target::host();
//! let layer: Workload = "depthwise_conv shape=1x56x56x144 kernel=3 pad=1".parse()?;
//!
//! let found = db.lookup(&layer, &target);
//! assert_eq!((found.kind(), found.reason()), (Match::Default, Some(Reason::NeverTuned)));
//!
//! let schedule = found.schedule().clone();
//! db.store(Record::new(layer.clone(), target.clone(), schedule))?;
//! assert_eq!(db.lookup(&layer, &target).kind(), Match::Exact);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod c_header;
mod db;
mod definition;
mod error;
mod file;
mod format;
mod found;
mod index;
pub mod internal;
mod lazy_definition;
mod lock;
mod lookup;
mod merge;
mod misses;
mod prune;
mod record;
mod rehome;
mod replace;
mod source;

#[doc(no_inline)]
pub use kerntune_space::{
    Cache, Dtype, Isa, Layout, Objective, Schedule, ScheduleError, Space, Target, TensorSpec,
    Value, Workload, WorkloadBuilder, WorkloadError,
};

pub use db::Db;
pub use definition::Definition;
pub use error::{Damage, DbError};
pub use found::{Found, Match, Reason};
pub use record::{Estimate, Metrics, Record};
