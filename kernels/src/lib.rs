//! The CPU kernels that run kerntune's schedules.
//!
//! A [`Plan`] is made once from a workload, a schedule and the weights, and then run any number of
//! times, from any thread.
//!
//! ```
//! use kerntune_kernels::{Plan, Weights};
//! use kerntune_space::{Target, Workload};
//!
//! let workload = Workload::depthwise_conv(&[1, 8, 8, 16], &[3, 3]).build()?;
//! let target = Target::host();
//! let space = workload.space(&target).expect("a built-in rule");
//! let plan = Plan::new(&workload, space.default_schedule(), &target, Weights::new(&[0.5f32; 9 * 16]))?;
//!
//! let input = vec![2.0f32; plan.input_len()];
//! let mut output = vec![0.0f32; plan.output_len()];
//! let mut scratch = vec![0; plan.scratch_bytes()];
//! plan.run(&input, &mut output, &mut scratch)?;
//! assert_eq!(output, [9.0; 6 * 6 * 16]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The cargo features `dense`, `depthwise`, `pool` and `reduce` each compile a family of operators for
//! `f32`, and `narrow` adds the other types. `dense` has the norms and attention too. All five are on by default.

mod attention;
mod buffer;
mod caches;
mod element;
#[cfg(feature = "dense")]
mod elementwise;
mod epilogue;
mod error;
mod evaluate;
mod families;
mod features;
mod gemm;
pub mod internal;
mod kernel;
mod norm;
#[cfg(feature = "trial")]
mod peak;
mod plan;
mod quantised;
mod reduce;
#[cfg(feature = "trial")]
mod reference;
mod simd;
mod strided;
#[cfg(test)]
mod testing;
mod threads;
mod transpose;
#[cfg(feature = "trial")]
mod trial;
mod weights;
mod window;

pub use half::{bf16, f16};

pub use error::PlanError;
pub use kerntune_space::{Element, View, ViewMut, Weights};
pub use plan::{Plan, PlanBuilder};
pub use threads::{Rayon, Threads};
pub use weights::SharedWeights;
