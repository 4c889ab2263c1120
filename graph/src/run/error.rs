//! Why a model can't be planned or run.

use std::io;
use std::path::PathBuf;
use std::rc::Rc;

use kerntune_db::Reason;
use kerntune_kernels::PlanError;
use kerntune_space::Workload;

use crate::error::{ModelError, printable};

/// Why a model can't be planned or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// A node does not fit its inputs, or is not one that [`claim_all`](crate::claim_all) takes.
    #[error("{}", printable(.0))]
    Node(String),
    /// The caller's tensors are not the model's.
    #[error("{}", printable(.0))]
    Tensors(String),
    /// The settings are strict, and a layer was not tuned.
    #[error("`{workload}` has no tuned schedule ({reason}); run `kerntune tune` on the model")]
    #[non_exhaustive]
    Untuned {
        /// The first such layer.
        workload: Workload,
        /// Why no record serves it.
        reason: Reason,
    },
    /// The file of misses can't be written.
    #[error("{}: {cause}", printable(&path.to_string_lossy()))]
    #[non_exhaustive]
    Misses {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A constant can't be read.
    #[error(transparent)]
    Constant(#[from] ModelError),
    /// A kernel can't be built.
    #[error(transparent)]
    Kernel(#[from] PlanError),
}

impl From<Rc<str>> for RunError {
    fn from(reason: Rc<str>) -> Self {
        Self::Node(reason.to_string())
    }
}
