//! How a model becomes layers that kerntune can tune.
//!
//! [`read_onnx`] gives a [`Graph`], which knows nothing of the file's format and holds no weights
//! until they are asked for. [`lower`] infers its shapes, fuses each layer with the nodes that its
//! kernel can apply, and gives the workloads.
//!
//! ```no_run
//! use kerntune_graph::{Options, lower, read_onnx};
//!
//! let graph = read_onnx("model.onnx")?;
//! let lowering = lower(&graph, &Options::default().dim("batch", 1));
//! for layer in lowering.layers() {
//!     println!("{} × {}", layer.count(), layer.workload());
//! }
//! eprintln!("{}", lowering.coverage());
//! # Ok::<(), kerntune_graph::ModelError>(())
//! ```

#![forbid(unsafe_code)]

mod claim;
mod constant;
mod element;
mod encoding;
mod error;
mod facts;
mod fuse;
mod graph;
pub mod internal;
mod lower;
mod onnx;
mod options;
mod pointwise;
mod rewrite;
#[cfg(feature = "run")]
mod run;
mod shapes;

pub use claim::{claim, claim_all};
pub use constant::Constant;
pub use error::{ModelError, Warning};
pub use graph::Graph;
pub use lower::{Coverage, Layer, Lowering, lower};
pub use onnx::read_onnx;
pub use options::Options;
#[cfg(feature = "run")]
pub use run::{Model, ModelPlan, Port, RunError, Settings, StepTime};
