//! The GPU kernels that run kerntune's schedules, through [`wgpu`].
//!
//! A [`Plan`] is compiled once, for the caller's device. Bound to the caller's buffers it is a
//! [`Call`], which goes into the caller's command encoder any number of times.
//!
//! ```
//! use kerntune_db::Db;
//! use kerntune_gpu::{Plan, Weights, wgpu};
//! use kerntune_space::Workload;
//!
//! // Or a device of your own.
//! let Ok((device, queue)) = kerntune_gpu::open() else {
//!     return Ok(());
//! };
//! let buffer = |size| {
//!     device.create_buffer(&wgpu::BufferDescriptor {
//!         label: None,
//!         size,
//!         usage: wgpu::BufferUsages::STORAGE,
//!         mapped_at_creation: false,
//!     })
//! };
//! let (input, output) = (buffer(4 * 1000 * 1000), buffer(4 * 1000));
//!
//! let workload = Workload::reduce_sum(&[1000, 1000], &[0]).build()?;
//! let db = Db::open("kerntune.ron")?;
//! let found = db.lookup(&workload, &kerntune_gpu::target(&device));
//! let plan = Plan::new(&device, &workload, found.schedule(), Weights::none())?;
//! let call = plan.bind(&[input.slice(..)], &[output.slice(..)])?;
//!
//! let mut encoder = device.create_command_encoder(&Default::default());
//! call.encode(&mut encoder);
//! queue.submit([encoder.finish()]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod call;
mod device;
mod error;
mod fixture;
pub mod internal;
mod parts;
mod plan;
mod reduce;
mod step;
mod weights;
mod wgsl;
mod window;

pub use wgpu;

pub use call::Call;
pub use device::{device_descriptor, open, target};
pub use error::GpuError;
pub use kerntune_space::Weights;
pub use plan::Plan;
