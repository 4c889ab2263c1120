//! The command line as users run it. One module for each topic, linked once.

mod csv_tables;
mod database;
mod export;
mod fixture;
mod formats;
mod gpu;
mod host;
mod lookup;
mod onnx;
mod output_files;
#[cfg(unix)]
mod program_builds;
mod program_checks;
mod program_records;
mod programs;
mod pytorch;
mod recorded;
mod report;
mod run;
mod search;
mod slips;
mod slurm;
mod t1;
mod terminal;
mod tuning;
mod unrunnable;
mod worker;
mod workloads;
