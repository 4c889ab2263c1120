//! Times and checks kerntune's candidates in a process of their own, so that a crash or a hang
//! costs one trial.
//!
//! A [`Worker`] tunes the built-in rules, from any thread of any program.
//!
//! ```standalone_crate
//! use kerntune_db::{Db, Match, Target, Workload};
//! use kerntune_measure::Worker;
//! use kerntune_tuner::Tuner;
//!
//! # if std::env::args().len() > 1 {
//! #     return Ok(kerntune_measure::serve()?);
//! # }
//! let layers: [Workload; 1] = ["pool_max shape=1x8x8x16 kernel=3".parse()?];
//! let (tuner, mut db) = (Tuner::new(Target::host()).with_trials(4), Db::default());
//! let worker = Worker::new(); // runs the `kerntune` program
//! # let worker = Worker::command(std::env::current_exe()?, ["worker"]);
//! let outcomes = worker.tune(&tuner, &layers, Some(&mut db))?;
//! assert_eq!((outcomes[0].trials(), outcomes[0].failed()), (4, 0));
//! assert_eq!(db.lookup(&layers[0], &Target::host()).kind(), Match::Exact);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Cancel`] stops one run from another thread. A program that calls [`serve`] is its own
//! worker, and needs no `kerntune` beside it.

mod bandwidth;
mod bench;
mod cancel;
mod check;
mod cores;
mod device;
mod error;
mod execute;
pub mod internal;
mod memory;
#[cfg(feature = "onnxruntime")]
mod model;
mod npy;
mod os;
pub mod program;
mod rehearse;
mod run;
mod signals;
mod task;
mod worker;
mod workloads;

pub use cancel::Cancel;
pub use error::MeasureError;
pub use task::task;
pub use worker::{Connection, Worker, serve};
