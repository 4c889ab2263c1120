//! The search, statistics and log of kerntune.
//!
//! A [`Tuner`] tunes a closure, given as a [`Kernel`], and stores the winner in a database.
//!
//! ```
//! use kerntune_db::{Db, Match};
//! use kerntune_space::{Knob, Space, Target, Workload};
//! use kerntune_tuner::{Kernel, Tuner};
//!
//! let numbers: Vec<u32> = (0..1000).collect();
//! let kernel = Kernel::new((), |schedule| {
//!     let (numbers, chunk) = (&numbers, schedule.size("chunk"));
//!     move |_: &mut ()| numbers.chunks(chunk).map(|part| part.iter().sum::<u32>()).sum::<u32>()
//! })
//! .with_check(|_, sum| *sum == 499_500);
//! let space = Space::builder().knob(Knob::powers_of_two("chunk", 1..=4096)).condition("chunk <= n");
//!
//! let (workload, mut db) = (Workload::custom("sum n=1000")?, Db::default());
//! let tuner = Tuner::new(Target::host()).with_trials(4);
//! let outcome = tuner.tune_kernel(&workload, space, kernel, Some(&mut db))?;
//! assert_eq!((outcome.trials(), outcome.failed()), (4, 0));
//! assert_eq!(db.lookup(&workload, &Target::host()).kind(), Match::Exact);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! To time anything else, such as a kernel on another device, implement [`Measurer`] and call
//! [`Tuner::tune`]. [`Replay`] reads a run back from its log.

mod batch;
mod compare;
mod error;
mod history;
pub mod internal;
mod kernel;
mod log;
mod measurer;
mod outcome;
mod readings;
mod recorded;
mod rehearsed;
mod replay;
mod run;
mod search;
mod session;
mod sheet;
mod standing;
mod statistics;
mod strategy;
mod task;
mod tuner;

pub use error::TuneError;
pub use kernel::Kernel;
#[doc(no_inline)]
pub use kerntune_db::{Metrics, Objective};
pub use measurer::{Cause, Failure, Measurer, Remarks, Review, TimedBy};
pub use outcome::Outcome;
pub use recorded::{Recording, RecordingError};
pub use replay::Replay;
pub use run::Progress;
pub use strategy::{Prior, UnknownStrategy};
pub use task::Task;
pub use tuner::Tuner;
