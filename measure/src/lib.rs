//! Times and checks kerntune's candidates in a process of their own, so that a crash or a hang
//! costs one trial.
//!
//! A [`Worker`] tunes the built-in rules, from any thread of any program.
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
mod npy;
mod os;
mod signals;
mod task;
mod worker;

pub use cancel::Cancel;
pub use error::MeasureError;
pub use task::task;
pub use worker::{Connection, Worker, serve};
