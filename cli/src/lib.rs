//! The `kerntune` command line. To use kerntune from Rust, take `kerntune-db` and
//! `kerntune-kernels` to run tuned kernels, `kerntune-measure` to tune them, or `kerntune-tuner` to
//! tune your own.
//!
//! ```sh
//! kerntune tune mobilenet_v2
//! kerntune lookup 'depthwise_conv shape=1x56x56x144 kernel=3 pad=1 clamp=0,6'
//! ```

mod command_line;
mod commands;
mod error;
mod figures;
mod flags;
mod host;
pub mod internal;
mod job;
mod objectives;
mod output;
mod output_file;
mod priors;
mod program;
mod signals;
mod table;
mod worker;
mod workloads;

use std::process::ExitCode;

/// The whole program, so that the end-to-end tests can link their own copy of it. It is not stable.
pub fn main() -> ExitCode {
    internal::main(std::env::args_os()).into()
}
