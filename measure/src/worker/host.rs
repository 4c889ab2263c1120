//! What a host program sets up: which command is the worker, and how a run is cancelled.

use std::ffi::OsString;
use std::time::Instant;

use kerntune_db::Db;
use kerntune_space::{Target, Workload};
use kerntune_tuner::{Outcome, Tuner};

use super::connection::Connection;
use super::process::Launch;
use crate::cancel::Cancel;
use crate::error::MeasureError;
use crate::task::task;

/// The command in whose process built-in kernels are timed. The [crate's front page](crate) has an example.
///
/// Each run starts a process of its own, which ends with the run, or with this program however that ends.
#[derive(Clone, Debug)]
pub struct Worker(Launch);

impl Worker {
    /// The program that `$KERNTUNE` names, or else `kerntune` on the path. It must be of this crate's version.
    pub fn new() -> Self {
        let named = std::env::var_os("KERNTUNE").filter(|name| !name.is_empty());
        Self::command(named.unwrap_or_else(|| "kerntune".into()), ["worker"])
    }

    /// Any command that runs `kerntune worker`, or calls [`serve`](crate::serve).
    pub fn command(
        program: impl Into<OsString>,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        Self(Launch {
            program: program.into(),
            args: args.into_iter().map(Into::into).collect(),
            cancel: Cancel::new(),
        })
    }

    /// Sets the token that stops its runs.
    #[must_use]
    pub fn with_cancel(mut self, cancel: Cancel) -> Self {
        self.0.cancel = cancel;
        self
    }

    /// Tunes each workload for the tuner's target, stores the winners, and gives the outcomes in order.
    ///
    /// A workload that the target can't run, or has no memory for, fails alone: its outcome says why.
    pub fn tune(
        &self,
        tuner: &Tuner,
        workloads: &[Workload],
        db: Option<&mut Db>,
    ) -> Result<Vec<Outcome>, MeasureError> {
        let (began, target) = (Instant::now(), tuner.target());
        let tasks = workloads.iter().map(|workload| task(workload, target));
        let tasks = tasks.collect::<Result<_, _>>()?;
        Ok(tuner.tune(tasks, &mut self.connect(target, began)?, db, &mut |_| {})?)
    }

    /// Starts the process, for one call of [`Tuner::tune`] whose budget counts from `began`.
    pub fn connect(&self, target: &Target, began: Instant) -> Result<Connection, MeasureError> {
        Connection::new(self.0.clone(), target.clone(), began)
    }
}

impl Default for Worker {
    fn default() -> Self {
        Self::new()
    }
}
