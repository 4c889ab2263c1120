//! One module for each command, with its `Args` and its `run`.

pub(crate) mod bench;
pub(crate) mod check;
pub(crate) mod compare;
pub(crate) mod completions;
pub(crate) mod db;
pub(crate) mod list_workloads;
pub(crate) mod lookup;
pub(crate) mod replay;
pub(crate) mod report;
pub(crate) mod run;
mod setting;
pub(crate) mod simulate;
pub(crate) mod space;
pub(crate) mod trials;
pub(crate) mod tune;
