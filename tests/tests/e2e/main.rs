//! The command line as users run it. One module for each topic, linked once.

mod csv_tables;
mod database;
mod export;
mod fixture;
mod formats;
mod gpu;
mod host;
#[cfg(unix)]
mod jobs;
mod lookup;
#[cfg(unix)]
mod metrics;
mod onnx;
mod output_files;
#[cfg(unix)]
mod program_builds;
mod program_checks;
#[cfg(unix)]
mod program_inputs;
mod program_records;
mod programs;
mod pytorch;
#[cfg(unix)]
mod recipes;
mod recorded;
mod report;
mod run;
mod search;
mod slips;
mod slurm;
mod t1;
mod terminal;
#[cfg(unix)]
mod trials;
mod tuning;
mod unrunnable;
mod worker;
mod workloads;
